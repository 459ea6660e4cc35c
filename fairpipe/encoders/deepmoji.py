"""DeepMoji (Felbo et al. 2017) with its published weights, frozen."""

from collections.abc import Sequence

import numpy as np

from fairpipe.downloads import fetch_all
from fairpipe.encoders.base import (
    Encoder,
    FrozenEncoderParams,
    Precision,
    require_finite,
    resolve_precision,
)
from fairpipe.encoders.tokens.deepmoji_words import read_vocabulary, word_ids
from fairpipe.encoders.tokens.params import PublishedDeepMoji
from fairpipe.hardware import device_name
from fairpipe.storage import digest


class FrozenDeepMojiParams(PublishedDeepMoji, FrozenEncoderParams):
    precision: Precision = "float32"

    @property
    def label(self) -> str:
        return "DeepMoji (frozen)"

    def cache_key(self, device: str) -> str:
        hashes = list(fetch_all(self.downloads()).values())
        return digest(self.kind, hashes, self.max_tokens, resolve_precision(self.precision, device))

    def load(self, device: str = "auto") -> Encoder:
        return _FrozenDeepMoji(self, device_name(device))


class _FrozenDeepMoji(Encoder):
    def __init__(self, params: FrozenDeepMojiParams, device: str) -> None:
        import torch

        from fairpipe.encoders.tokens.recurrent import read_deepmoji

        self._max_tokens, self._device = params.max_tokens, device
        self._vocabulary = read_vocabulary(params.path("vocabulary"))
        network = read_deepmoji(params.path("weights"), len(self._vocabulary))
        dtype = getattr(torch, resolve_precision(params.precision, device))
        self._network = network.to(device=device, dtype=dtype).eval()

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        from fairpipe.encoders.batching import encode_in_batches
        from fairpipe.encoders.tokens.interface import require_tokens

        token_ids = [word_ids(text, self._vocabulary)[: self._max_tokens] for text in texts]
        require_tokens([len(ids) for ids in token_ids])
        return require_finite(encode_in_batches(self._network, token_ids, self._device))
