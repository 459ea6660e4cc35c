"""What every frozen encoder offers: its params, and the loaded encoder that they make."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from fairpipe.downloads import Download, fetch_all
from fairpipe.schema import Params

_TRIAL_TEXTS = 32


class Encoder(ABC):
    """Loaded once and called on any number of batches. It never touches the feature cache."""

    width: int
    max_tokens: int | None = None  # how much of a text it reads; None is all of it

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, width]"""

    def prepare(self, texts: Sequence[str]) -> None:  # noqa: B027
        """Called first with all the texts, so that word vectors can be loaded once."""

    def count_truncated(self, texts: Sequence[str]) -> int:
        """How many of the texts are longer than the encoder reads."""
        return 0

    def estimate_seconds(self, texts: Sequence[str]) -> float:
        """How long encoding all the texts would take, from a trial on a few."""
        if not texts:
            return 0.0
        trial = texts[:: max(1, len(texts) // _TRIAL_TEXTS)]
        self.encode(trial[:1])  # the first call pays for setting up
        start = time.perf_counter()
        self.encode(trial)
        return (time.perf_counter() - start) * len(texts) / len(trial)


class BaseEncoderParams(Params):
    """What the params of frozen and of trainable encoders share."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The encoder's name in captions."""

    def downloads(self) -> list[Download]:
        """Files from outside the Hugging Face hub, which keeps its own cache."""
        return []

    def fetch(self) -> None:
        """Store whatever `load` needs, so that it then works offline. Computes nothing."""
        fetch_all(self.downloads())


class FrozenEncoderParams(BaseEncoderParams):
    @abstractmethod
    def load(self, device: str = "auto") -> Encoder: ...

    def cache_key(self, device: str) -> str | None:
        """A hash of everything but the text that affects a vector. None turns caching off."""
        return None
