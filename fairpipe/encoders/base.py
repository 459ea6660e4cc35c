"""The base classes of encoders and of their params."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fairpipe.downloads import Download, fetch_all
from fairpipe.errors import FairpipeError
from fairpipe.hardware import device_name
from fairpipe.schema import Params

Precision = Literal["auto", "float32", "float16", "bfloat16"]


class Encoder(ABC):
    """A loaded frozen encoder. It does not use the feature cache; `encoders.encode` does."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The texts' vectors: float32 [texts, width]."""

    def prepare(self, texts: Sequence[str]) -> None:  # noqa: B027
        """Preload what these texts need, such as word vectors, before encoding them in chunks."""

    def count_truncated(self, texts: Sequence[str]) -> int:
        """How many of the texts exceed the encoder's token limit."""
        return 0


class BaseEncoderParams(Params):
    """What the params of frozen and of trainable encoders share."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The encoder's name in captions."""

    def downloads(self) -> list[Download]:
        """The files to download, apart from Hugging Face models, which have their own cache."""
        return []

    def fetch(self) -> None:
        """Download whatever `load` needs, so that it then works offline."""
        fetch_all(self.downloads())


class FrozenEncoderParams(BaseEncoderParams):
    @abstractmethod
    def load(self, device: str = "auto") -> Encoder: ...

    def cache_key(self, device: str) -> str | None:
        """A hash of everything but the text that affects a vector. None turns caching off."""
        return None


def resolve_precision(precision: Precision, device: str) -> str:
    """`auto` is float16 on a GPU, and float32 on a CPU, where half precision is usually slower."""
    if precision != "auto":
        return precision
    return "float32" if device_name(device) == "cpu" else "float16"


def require_finite(vectors: np.ndarray) -> np.ndarray:
    if not np.isfinite(vectors).all():
        raise FairpipeError("the encoder's vectors are not finite. Set its precision to float32.")
    return vectors
