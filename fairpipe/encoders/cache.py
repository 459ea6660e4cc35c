"""Encoding many texts through the feature cache.

Texts are encoded in chunks. Each cache file holds one chunk's vectors and the hashes of its texts,
so a later job can take single rows from it. A vector's rounding depends on the batch it was in, so
chunk boundaries are set by the texts' hashes: a resumed job forms the same chunks, and gets the
same bits as one that was never interrupted.
"""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np

from fairpipe.downloads.locking import locked
from fairpipe.encoders.base import FrozenEncoderParams
from fairpipe.progress import progress_bar
from fairpipe.storage import atomic_file, cache_folder, digest

MEAN_CHUNK_TEXTS = 512

_Chunk = tuple[list[str], np.ndarray]  # distinct texts, and their vectors


def encode(
    texts: Sequence[str], params: FrozenEncoderParams, *, device: str = "auto"
) -> np.ndarray:
    """float32 [texts, width]"""
    rows_of = defaultdict(list)
    for row, text in enumerate(texts):
        rows_of[text].append(row)
    distinct, key = sorted(rows_of), params.cache_key(device)
    if key is None:
        chunks = _encoded(distinct, params, device)
    else:
        chunks = _through_cache(distinct, params, device, cache_folder("features", key))
    vectors = None
    for chunk, block in chunks:
        if vectors is None:
            vectors = np.empty((len(texts), block.shape[1]), dtype=np.float32)
        for text, vector in zip(chunk, block, strict=True):
            vectors[rows_of[text]] = vector
    return params.load(device).encode([]) if vectors is None else vectors


def _through_cache(
    texts: list[str], params: FrozenEncoderParams, device: str, folder: Path
) -> Iterator[_Chunk]:
    missing = {_hash(text): text for text in texts}
    with locked(folder / digest(np.array(list(missing))), "encoding the same texts"):
        for file in sorted(folder.glob("[!.]*.npz")):  # a dot starts an unfinished file's name
            if not missing:
                break
            if found := _read(file, missing):
                hashes, vectors = found
                yield [missing.pop(text_hash) for text_hash in hashes], vectors
        for chunk, vectors in _encoded(list(missing.values()), params, device):
            with atomic_file(folder / f"{digest(chunk)}.npz") as scratch:
                np.savez(scratch, hashes=[_hash(text) for text in chunk], vectors=vectors)
            yield chunk, vectors


def _encoded(texts: list[str], params: FrozenEncoderParams, device: str) -> Iterator[_Chunk]:
    """The encoder is loaded only if there is something to encode."""
    if not texts:
        return
    encoder = params.load(device)
    encoder.prepare(texts)
    # Progress counts characters: by texts, the short ones would make the projection far too low.
    with progress_bar(f"Encoding with {params.label}", sum(map(len, texts)), "char") as bar:
        for chunk in _chunks(texts):
            yield chunk, encoder.encode(chunk)
            bar.update(sum(map(len, chunk)))


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    """Texts of similar length. A text's own hash ends a chunk."""
    chunk = []
    for text in sorted(texts, key=lambda text: (-len(text), text)):
        chunk.append(text)
        if zlib.crc32(text.encode(errors="replace")) % MEAN_CHUNK_TEXTS == 0:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _hash(text: str) -> bytes:
    return digest(text).encode()


def _read(file: Path, wanted: Container[bytes]) -> tuple[list[bytes], np.ndarray] | None:
    """The wanted hashes that the file has, and their vectors.

    None if it has none, or is damaged, which the archive's checksums show.
    """
    try:
        with file.open("rb") as handle, np.load(handle) as archive:
            hashes = archive["hashes"]
            rows = [row for row, text_hash in enumerate(hashes.tolist()) if text_hash in wanted]
            return (hashes[rows].tolist(), archive["vectors"][rows]) if rows else None
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
        return None
