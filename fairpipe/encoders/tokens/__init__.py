"""Encoders that train on tokens. Importing this package does not import torch."""

from typing import Annotated

from pydantic import Field

from fairpipe.encoders.tokens.params import (
    BiRNNParams,
    DeepMojiParams,
    ScratchDeepMojiParams,
    TrainableTransformerParams,
)

# Every member has `label`, `downloads()`, `fetch()` and `load(texts)`.
TokenEncoderParams = Annotated[
    TrainableTransformerParams | DeepMojiParams | ScratchDeepMojiParams | BiRNNParams,
    Field(discriminator="kind"),
]

__all__ = ["TokenEncoderParams"]
