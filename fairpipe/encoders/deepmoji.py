"""DeepMoji (Felbo et al. 2017) with its published weights, frozen."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fairpipe.downloads import Download, Sourced, fetch_all
from fairpipe.encoders.base import Encoder, FrozenEncoderParams
from fairpipe.encoders.batching import (
    Precision,
    batches_by_length,
    padded,
    require_finite,
    resolve_precision,
)
from fairpipe.encoders.tokens.deepmoji_words import split_words
from fairpipe.encoders.tokens.params import DeepMojiParams
from fairpipe.hardware import device_name
from fairpipe.storage import digest


class FrozenDeepMojiParams(Sourced, FrozenEncoderParams):
    kind: Literal["deepmoji"] = "deepmoji"
    max_tokens: PositiveInt = DeepMojiParams().max_tokens
    precision: Precision = "float32"

    @property
    def label(self) -> str:
        return "DeepMoji (frozen)"

    def published_files(self) -> dict[str, Download]:
        return DeepMojiParams().published_files()

    def cache_key(self, device: str) -> str:
        hashes = list(fetch_all(self.downloads()).values())
        return digest(self.kind, hashes, self.max_tokens, resolve_precision(self.precision, device))

    def load(self, device: str = "auto") -> Encoder:
        return _FrozenDeepMoji(self, device_name(device))


class _FrozenDeepMoji(Encoder):
    """Holds the word vectors of known texts only, so it reloads the network for new texts."""

    def __init__(self, params: FrozenDeepMojiParams, device: str) -> None:
        self._params, self._device = params, device
        self._load(["any"])
        self.width, self.max_tokens = self._network.width, params.max_tokens

    def prepare(self, texts: Sequence[str]) -> None:
        if any(text not in self._token_ids for text in texts):
            self._load(texts)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        import torch

        self.prepare(texts)
        token_ids = [self._token_ids[text] for text in texts]
        vectors = np.empty((len(texts), self.width), dtype=np.float32)
        with torch.inference_mode():
            for rows in batches_by_length([len(ids) for ids in token_ids], self._device):
                ids, mask = padded([token_ids[row] for row in rows], 0, self._device)
                vectors[rows] = self._network(ids, mask).float().cpu().numpy()
        return require_finite(vectors, self._params.label)

    def count_truncated(self, texts: Sequence[str]) -> int:
        return sum(len(split_words(text)) > self._params.max_tokens for text in texts)

    def _load(self, texts: Sequence[str]) -> None:
        import torch

        params = self._params
        trainable = DeepMojiParams(files=params.files, max_tokens=params.max_tokens)
        tokens, network = trainable.load(texts)
        dtype = getattr(torch, resolve_precision(params.precision, self._device))
        self._network = network.to(device=self._device, dtype=dtype).eval()
        ids = np.split(tokens.ids, np.cumsum(tokens.lengths)[:-1])
        self._token_ids = dict(zip(texts, ids, strict=True))
