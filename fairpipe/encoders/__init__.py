"""Frozen encoders, which turn texts into vectors, and the cache of their results."""

from typing import Annotated

from pydantic import Field

from fairpipe.encoders.base import Encoder
from fairpipe.encoders.cache import encode
from fairpipe.encoders.deepmoji import FrozenDeepMojiParams
from fairpipe.encoders.fasttext import FastTextParams
from fairpipe.encoders.given import GivenParams
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.input_embeddings import InputEmbeddingsParams
from fairpipe.encoders.transformer import TransformerParams

# Every member has `label`, `downloads()`, `fetch()` and `load(device)`.
EncoderParams = Annotated[
    HashingParams
    | TransformerParams
    | InputEmbeddingsParams
    | FastTextParams
    | FrozenDeepMojiParams
    | GivenParams,
    Field(discriminator="kind"),
]

__all__ = ["Encoder", "EncoderParams", "encode"]
