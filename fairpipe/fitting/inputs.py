"""Adding an encoder's vectors to a model's inputs, for fitting and for predicting alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.encoders import Encoder, encode
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.transformer import TransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.fitting.request import DEFAULT_METHOD
from fairpipe.fitting.source import TextEncoder
from fairpipe.progress import duration, say


def text_encoder(name: str, method: str) -> TextEncoder | None:
    """`name` is "hashing", a local folder, or a Hugging Face model as name[@revision]."""
    if name == "hashing":  # the default method hashes words itself, and keeps them sparse
        return None if method == DEFAULT_METHOD else TextEncoder(params=HashingParams())
    is_local = Path(name).is_dir()
    model, _, revision = (name, "", "") if is_local else name.partition("@")
    try:
        params = TransformerParams(model=model, revision=revision or None).pinned().as_declared()
    except FairpipeError as error:
        raise FairpipeError(f"{error} `--encoder hashing` needs no download.") from None
    if params.pooling == "mean":
        say(f"Found no pooling declared for {model}, so a text's vector is the mean of its tokens'")
    return TextEncoder(params=params, weights=params.weights_key() if is_local else None)


def encode_for_fitting(
    inputs: Inputs, source: TextEncoder | None, device: str = "auto"
) -> tuple[Inputs, list[str]]:
    """Through the feature cache. Also notes on the texts."""
    if source is None or inputs.texts is None:
        return inputs, []
    encoder, distinct = _loaded(source, device), list(dict.fromkeys(inputs.texts.flat))
    seconds = encoder.estimate_seconds(distinct)
    say(
        f"Encoding {len(distinct):,} texts with {source.params.label}: "
        f"about {duration(seconds)}, less for any that are cached"
    )
    encoded = with_vectors(inputs, lambda texts: encode(texts, source.params, device=device))
    return encoded, truncation_notes(encoder.count_truncated(list(inputs.texts.flat)))


def with_vectors(inputs: Inputs, vectors_of: Callable[[list[str]], np.ndarray]) -> Inputs:
    """Each text column's, side by side."""
    assert inputs.texts is not None
    vectors = [vectors_of(column.tolist()) for column in inputs.texts.T]
    return replace(inputs, vectors=vectors[0] if len(vectors) == 1 else np.hstack(vectors))


def load_saved_encoder(source: TextEncoder, device: str = "auto") -> Encoder:
    params = source.params
    if (
        isinstance(params, TransformerParams)
        and source.weights is not None
        and not (Path(params.model).is_dir() and params.weights_key() == source.weights)
    ):
        raise FairpipeError(
            f"the encoder in {params.model} is gone, or has changed since the model was "
            "fitted. Restore it, correct its path in model.json, or fit again."
        )
    return _loaded(source, device)


@lru_cache(maxsize=1)
def _loaded(source: TextEncoder, device: str) -> Encoder:
    return source.params.load(device)


def truncation_notes(truncated: int) -> list[str]:
    note = f"{truncated:,} text(s) are longer than the encoder reads, and were truncated"
    return [note] if truncated else []
