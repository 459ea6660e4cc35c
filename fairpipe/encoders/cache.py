"""Encoding many texts through the feature cache.

Each cache file holds the vectors of one chunk of texts, and those texts' hashes, so a later job
can reuse the vector of any one text.
"""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fairpipe.downloads.locking import locked
from fairpipe.encoders.base import FrozenEncoderParams
from fairpipe.progress import progress_bar
from fairpipe.storage import atomic_file, cache_folder, digest

_MEAN_CHUNK_TEXTS = 512
_DAMAGED_FILE = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile)


def encode(
    texts: Sequence[str], params: FrozenEncoderParams, *, device: str = "auto"
) -> np.ndarray:
    """The texts' vectors, float32 [texts, width]. Loads the encoder only on a cache miss."""
    key = params.cache_key(device)
    if key is None or not len(texts):
        return params.load(device).encode(texts)
    folder = cache_folder("features", key)
    hashes = {text: digest(text).encode() for text in sorted(set(texts))}
    with locked(folder / digest(np.array(list(hashes.values()))), "encoding the same texts"):
        vectors = _read_cached(folder, set(hashes.values()))
        if missing := [text for text in hashes if hashes[text] not in vectors]:
            for chunk, chunk_vectors in _encode_chunks(missing, params, device):
                chunk_hashes = [hashes[text] for text in chunk]
                with atomic_file(folder / f"{digest(chunk)}.npz") as scratch:
                    np.savez(scratch, hashes=chunk_hashes, vectors=chunk_vectors)
                vectors.update(zip(chunk_hashes, chunk_vectors, strict=True))
    return np.array([vectors[hashes[text]] for text in texts], dtype=np.float32)


def _read_cached(folder: Path, wanted: set[bytes]) -> dict[bytes, np.ndarray]:
    """The vectors that the folder has, by hash. Files that fail their checksums are skipped."""
    vectors: dict[bytes, np.ndarray] = {}
    for file in sorted(folder.glob("[!.]*.npz")):  # a dot starts an unfinished file's name
        with suppress(*_DAMAGED_FILE), file.open("rb") as handle, np.load(handle) as archive:
            hashes = archive["hashes"]
            new = [key in wanted and key not in vectors for key in hashes.tolist()]
            if any(new):
                vectors.update(zip(hashes[new].tolist(), archive["vectors"][new], strict=True))
    return vectors


def _encode_chunks(
    texts: list[str], params: FrozenEncoderParams, device: str
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield chunks of texts of similar length, each with its vectors."""
    encoder = params.load(device)
    encoder.prepare(texts)
    texts = sorted(texts, key=lambda text: (-len(text), text))
    chunk = []
    # Progress counts characters, because long texts take longer.
    with progress_bar(f"Encoding with {params.label}", sum(map(len, texts)), "char") as bar:
        for text in texts:
            chunk.append(text)
            # Rounding errors depend on the batch. Choosing chunk boundaries by the text's hash
            # makes a resumed job form the same batches, and so compute identical vectors.
            is_last = zlib.crc32(text.encode(errors="replace")) % _MEAN_CHUNK_TEXTS == 0
            if is_last or text == texts[-1]:
                yield chunk, encoder.encode(chunk)
                bar.update(sum(map(len, chunk)))
                chunk = []
