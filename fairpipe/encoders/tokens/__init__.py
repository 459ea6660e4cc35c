"""Encoders that can be fine-tuned. Importing this package does not import torch."""

from typing import Annotated

from pydantic import Field

from fairpipe.encoders.tokens.params import (
    BiRNNParams,
    DeepMojiParams,
    ScratchDeepMojiParams,
    TrainableTransformerParams,
)

TokenEncoderParams = Annotated[
    TrainableTransformerParams | DeepMojiParams | ScratchDeepMojiParams | BiRNNParams,
    Field(discriminator="kind"),
]

__all__ = ["TokenEncoderParams"]
