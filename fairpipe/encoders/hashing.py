"""A built-in encoder that needs no download: signed, hashed counts of words."""

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from fairpipe.encoders.base import Encoder, FrozenEncoderParams

# Thai, Lao, kana and Han put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# `\w` leaves out combining accents and the vowel signs of Indic scripts.
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S")


def words_of(text: str) -> list[str]:
    """Case-folded words and punctuation marks, in any script."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


class HashingParams(FrozenEncoderParams, Encoder):
    """Both the params and the encoder, since there is nothing to load."""

    kind: Literal["hashing"] = "hashing"
    width: PositiveInt = 2048
    ngrams: int = Field(default=1, ge=1, le=3)  # the longest word n-gram that is counted

    @property
    def label(self) -> str:
        return f"hashed words ({self.width}-d)"

    def load(self, device: str = "auto") -> Encoder:
        return self

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), self.width), dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for term, count in self._count_terms(text).items():
                column, is_negative = divmod(_hash(term) % (2 * self.width), 2)
                vector[column] += (1 + math.log(count)) * (-1 if is_negative else 1)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.divide(vectors, lengths, out=vectors, where=lengths > 0)

    def _count_terms(self, text: str) -> Counter[str]:
        words = words_of(text)
        return Counter(
            " ".join(words[start : start + length])
            for length in range(1, self.ngrams + 1)
            for start in range(len(words) - length + 1)
        )


@lru_cache(maxsize=1 << 17)
def _hash(term: str) -> int:
    # Python's own hash() differs from one process to the next.
    return int.from_bytes(hashlib.blake2b(term.encode(errors="replace"), digest_size=8).digest())
