"""The sum or mean of static word vectors: FastText's, or a transformer's input embeddings."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fairpipe.downloads import Download, DownloadableParams
from fairpipe.encoders.base import Encoder, FrozenEncoderParams
from fairpipe.encoders.hub import HubModelParams
from fairpipe.encoders.pretrained import load_pretrained
from fairpipe.errors import as_user_error
from fairpipe.progress import progress_bar
from fairpipe.storage import digest, sha256_of

_UNKNOWN = "unk"  # Ravfogel et al. use this ordinary word's vector for out-of-vocabulary words
_DAMAGED_ARCHIVE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)


class FastTextParams(DownloadableParams, FrozenEncoderParams):
    """The vectors of Mikolov et al. (2018), over a text's cased words."""

    kind: Literal["fasttext"] = "fasttext"
    width: PositiveInt = 300
    pooling: Literal["sum", "mean"] = "sum"

    @property
    def label(self) -> str:
        return f"FastText ({self.pooling})"

    def published_files(self) -> dict[str, Download]:
        url = "https://dl.fbaipublicfiles.com/fasttext/vectors-english/crawl-300d-2M.vec.zip"
        return {"vectors": Download(url=url, size=1_530_000_000)}

    def cache_key(self, device: str) -> str:
        return digest(self.kind, sha256_of(self.path("vectors")), self.width, self.pooling)

    def load(self, device: str = "auto") -> Encoder:
        return _FastText(self)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """The words' vectors, float32 [words, width], read in one pass over the archive."""
        archive = self.path("vectors")
        problem = f"{archive} is not an archive of {self.width}-d FastText vectors"
        with as_user_error(problem, "Replace it with the published file.", *_DAMAGED_ARCHIVE):
            found = _read_fasttext(archive, {*words, _UNKNOWN}, self.width)
        unknown = found.get(_UNKNOWN, np.zeros(self.width))
        return np.array([found.get(word, unknown) for word in words], dtype=np.float32)


class InputEmbeddingsParams(HubModelParams, FrozenEncoderParams):
    """A transformer's input embeddings, as a substitute for FastText and its large download."""

    kind: Literal["input_embeddings"] = "input_embeddings"
    pooling: Literal["sum", "mean"] = "sum"

    @property
    def label(self) -> str:
        return f"{self.short_name} input embeddings ({self.pooling}; a stand-in for FastText)"

    def cache_key(self, device: str) -> str:
        return digest(self.kind, self.weights_key(), self.pooling)

    def load(self, device: str = "auto") -> Encoder:
        return _InputEmbeddings(self)


class _FastText(Encoder):
    """Loads only the vectors of the words seen so far: all two million would take 2.4 GB."""

    def __init__(self, params: FastTextParams) -> None:
        self._params = params
        self._ids: dict[str, int] = {}
        self._table = np.empty((0, params.width), dtype=np.float32)

    def prepare(self, texts: Sequence[str]) -> None:
        if new := list({word for text in texts for word in text.split() if word not in self._ids}):
            self._table = np.concatenate([self._table, self._params.word_vectors(new)])
            self._ids |= {word: index for index, word in enumerate(new, start=len(self._ids))}

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        self.prepare(texts)
        token_ids = [[self._ids[word] for word in text.split()] for text in texts]
        return _pool(self._table, token_ids, self._params.pooling)


class _InputEmbeddings(Encoder):
    def __init__(self, params: InputEmbeddingsParams) -> None:
        self._tokeniser, network = load_pretrained(params, frozen=True)
        self._table = network.get_input_embeddings().weight.detach().numpy()
        self._pooling = params.pooling

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        token_ids = [self._tokeniser.encode(text, add_special_tokens=False) for text in texts]
        return _pool(self._table, token_ids, self._pooling)


def _pool(table: np.ndarray, token_ids: list[list[int]], pooling: str) -> np.ndarray:
    """The sum or mean of each text's rows of `table`; zero for a text without tokens."""
    vectors = np.zeros((len(token_ids), table.shape[1]), dtype=np.float32)
    for vector, ids in zip(vectors, token_ids, strict=True):
        vector[:] = table[ids].sum(axis=0) / (max(1, len(ids)) if pooling == "mean" else 1)
    return vectors


def _read_fasttext(archive: Path, words: set[str], width: int) -> dict[str, np.ndarray]:
    wanted = {word.encode(errors="surrogatepass"): word for word in words}
    found = {}
    with zipfile.ZipFile(archive) as files:
        [member] = [name for name in files.namelist() if name.endswith(".vec")]
        with files.open(member) as lines:
            count, stated_width = map(int, lines.readline().split())
            if stated_width != width:
                raise ValueError(f"its vectors are {stated_width}-d")
            with progress_bar("Reading FastText", count, "word") as bar:
                for line, _number in zip(lines, range(count), strict=True):  # detects truncation
                    word, _, numbers = line.partition(b" ")
                    if word in wanted:
                        found[wanted[word]] = np.array(numbers.split(), np.float32).reshape(width)
                    bar.update()
    return found
