"""A saved model's frozen text encoder. Importing this module may import torch."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fairpipe.encoders import Encoder
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.progress import say
from fairpipe.schema import Params


class TextEncoder(Params):
    params: Annotated[HashingParams | TransformerParams, Field(discriminator="kind")]
    weights: str | None = None  # a hash, to detect that a local encoder has changed since fitting

    def load(self, device: str) -> Encoder:
        params = self.params
        if (
            isinstance(params, TransformerParams)
            and self.weights is not None
            and not (Path(params.model).is_dir() and params.weights_key() == self.weights)
        ):
            raise FairpipeError(
                f"the encoder in {params.model} is gone, or has changed since the model was "
                "fitted. Restore it, correct its path in model.json, or fit again."
            )
        return _load_cached(self, device)


def text_encoder(name: str) -> TextEncoder:
    """Resolve `name`: "hashing", a local folder, or a Hugging Face model as name[@revision]."""
    if name == "hashing":
        return TextEncoder(params=HashingParams())
    try:
        params = TransformerParams.named(name).with_model_defaults()
    except FairpipeError as error:
        raise FairpipeError(f"{error} `--encoder hashing` needs no download.") from None
    if params.pooling == "mean":
        say(f"Found no pooling declared for {name}, so a text's vector is the mean of its tokens'")
    return TextEncoder(params=params, weights=params.weights_key() if Path(name).is_dir() else None)


@lru_cache(maxsize=1)
def _load_cached(encoder: TextEncoder, device: str) -> Encoder:
    return encoder.params.load(device)
