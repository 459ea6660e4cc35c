"""Frozen encoders, which turn texts into vectors, and the cache of their results."""

from typing import Annotated

from pydantic import Field

from fairpipe.encoders.base import Encoder
from fairpipe.encoders.cache import encode
from fairpipe.encoders.deepmoji import FrozenDeepMojiParams
from fairpipe.encoders.given import PrecomputedParams
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.encoders.word_vectors import FastTextParams, InputEmbeddingsParams

EncoderParams = Annotated[
    HashingParams
    | TransformerParams
    | InputEmbeddingsParams
    | FastTextParams
    | FrozenDeepMojiParams
    | PrecomputedParams,
    Field(discriminator="kind"),
]

__all__ = ["Encoder", "EncoderParams", "encode"]
