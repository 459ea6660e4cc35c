"""No encoder: the corpus comes with its own features."""

from typing import Literal, NoReturn

from fairpipe.encoders.base import FrozenEncoderParams
from fairpipe.errors import FairpipeError


class PrecomputedParams(FrozenEncoderParams):
    kind: Literal["given"] = "given"
    name: str = "the corpus's own features"

    @property
    def label(self) -> str:
        return self.name

    def load(self, device: str = "auto") -> NoReturn:
        raise FairpipeError(
            "the encoder `given` uses a corpus's own features and cannot encode text. "
            "Choose another kind of encoder for this corpus."
        )
