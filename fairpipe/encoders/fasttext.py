"""FastText's word vectors (Mikolov et al. 2018), summed over a text's cased words."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fairpipe.downloads import Download, Sourced, fetch, sha256_of
from fairpipe.encoders.base import Encoder, FrozenEncoderParams
from fairpipe.encoders.input_embeddings import StaticPooling, pool_rows
from fairpipe.errors import FairpipeError
from fairpipe.progress import progress_bar
from fairpipe.storage import digest

UNKNOWN = "unk"  # an ordinary word, whose vector Ravfogel et al. give to words that have none


class FastTextParams(Sourced, FrozenEncoderParams):
    kind: Literal["fasttext"] = "fasttext"
    width: PositiveInt = 300
    pooling: StaticPooling = "sum"

    @property
    def label(self) -> str:
        return f"FastText ({self.pooling})"

    def published_files(self) -> dict[str, Download]:
        url = "https://dl.fbaipublicfiles.com/fasttext/vectors-english/crawl-300d-2M.vec.zip"
        return {"vectors": Download(url=url, size=1_530_000_000)}

    def cache_key(self, device: str) -> str:
        return digest(self.kind, sha256_of(fetch(self.source("vectors"))), self.width, self.pooling)

    def load(self, device: str = "auto") -> Encoder:
        return _FastText(self)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """float32 [words, width], from one pass over the archive that keeps nothing else."""
        archive = fetch(self.source("vectors"))
        try:
            found = _read_vectors(archive, [*words, UNKNOWN], self.width)
        except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise FairpipeError(
                f"{archive} is not an archive of {self.width}-d FastText vectors: {error}. "
                "Replace it with the published file."
            ) from error
        unknown = found.get(UNKNOWN, np.zeros(self.width, dtype=np.float32))
        vectors = [found.get(word, unknown) for word in words]
        return np.array(vectors, dtype=np.float32).reshape(len(words), self.width)


class _FastText(Encoder):
    def __init__(self, params: FastTextParams) -> None:
        self._params = params
        self.width = params.width
        self._ids: dict[str, int] = {}
        self._table = np.empty((0, self.width), dtype=np.float32)

    def prepare(self, texts: Sequence[str]) -> None:
        if new := list({word for text in texts for word in text.split() if word not in self._ids}):
            self._table = np.concatenate([self._table, self._params.word_vectors(new)])
            self._ids |= {word: index for index, word in enumerate(new, start=len(self._ids))}

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        self.prepare(texts)
        token_ids = [[self._ids[word] for word in text.split()] for text in texts]
        return pool_rows(self._table, token_ids, self._params.pooling)


def _read_vectors(archive: Path, words: Iterable[str], width: int) -> dict[str, np.ndarray]:
    wanted = {word.encode(errors="surrogatepass"): word for word in words}
    found = {}
    with zipfile.ZipFile(archive) as files:
        members = [name for name in files.namelist() if name.endswith(".vec")]
        if len(members) != 1:
            raise ValueError(f"it has {len(members)} .vec files")
        with files.open(members[0]) as lines:
            count, stated_width = map(int, lines.readline().split())
            if stated_width != width:
                raise ValueError(f"its vectors are {stated_width}-d")
            seen = 0
            with progress_bar("Reading FastText", count, "word") as bar:
                for line in lines:
                    word, _, numbers = line.partition(b" ")
                    if word in wanted:
                        vector = np.array(numbers.split(), dtype=np.float32)
                        found[wanted[word]] = vector.reshape(width)
                    seen += 1
                    bar.update()
    if seen != count:
        raise ValueError(f"it has {seen:,} of its {count:,} words")
    return found
