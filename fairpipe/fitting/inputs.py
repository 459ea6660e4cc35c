"""Turning a user's texts into features, for fitting and for predicting alike."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairpipe.encoders import Encoder, encode
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.fitting.model import TextInput
from fairpipe.progress import say


def text_input(column: str, encoder: str) -> TextInput:
    """`encoder` is "hashing", a local folder, or a Hugging Face model as name[@revision]."""
    if encoder == "hashing":
        return TextInput(column=column, encoder=HashingParams(), encoder_weights=None)
    is_local = Path(encoder).is_dir()
    model, _, revision = (encoder, "", "") if is_local else encoder.partition("@")
    try:
        params = TransformerParams(model=model, revision=revision or None).pinned()
    except FairpipeError as error:
        raise FairpipeError(f"{error} `--encoder hashing` needs no download.") from None
    weights = params.weights_key() if is_local else None
    return TextInput(column=column, encoder=params, encoder_weights=weights)


def encode_for_fitting(texts: Sequence[str], source: TextInput) -> tuple[np.ndarray, list[str]]:
    """The features, and notes on them."""
    encoder, distinct = source.encoder.load(), list(dict.fromkeys(texts))
    seconds = encoder.estimate_seconds(distinct)
    duration = f"{math.ceil(seconds)} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    say(
        f"Encoding {len(distinct):,} texts with {source.encoder.label}: "
        f"about {duration}, less for any that are cached"
    )
    return encode(texts, source.encoder), truncation_notes(encoder.count_truncated(texts))


def load_saved_encoder(source: TextInput) -> Encoder:
    params = source.encoder
    if (
        isinstance(params, TransformerParams)
        and source.encoder_weights is not None
        and not (Path(params.model).is_dir() and params.weights_key() == source.encoder_weights)
    ):
        raise FairpipeError(
            f"the encoder in {params.model} is gone, or has changed since the model was "
            "fitted. Restore it, correct its path in model.json, or fit again."
        )
    return params.load()


def truncation_notes(truncated: int) -> list[str]:
    note = f"{truncated:,} text(s) are longer than the encoder reads, and were truncated"
    return [note] if truncated else []
