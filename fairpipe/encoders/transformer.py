"""Any Hugging Face encoder, frozen, with its last layer pooled into one vector."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from fairpipe.encoders.base import (
    Encoder,
    FrozenEncoderParams,
    Precision,
    require_finite,
    resolve_precision,
)
from fairpipe.encoders.hub import HubModelParams
from fairpipe.encoders.pretrained import TRIAL_TEXT, count_truncated, load_pretrained, tokenise
from fairpipe.encoders.recipe import (
    declared_recipe,
    default_prompt,
    load_sentence_transformer,
    module_folders,
)
from fairpipe.errors import FairpipeError
from fairpipe.hardware import device_name
from fairpipe.storage import digest, sha256_of

if TYPE_CHECKING:
    from torch import Tensor


class TransformerParams(HubModelParams, FrozenEncoderParams):
    kind: Literal["transformer"] = "transformer"
    pooling: Literal["cls", "mean", "declared"] = "mean"  # declared: see recipe.py
    max_tokens: int = Field(default=256, ge=3)  # the model's own limit applies if it is lower
    prompt: str | None = None  # goes before every text; by default the recipe's, or none
    precision: Precision = "float32"

    @property
    def label(self) -> str:
        return f"{self.short_name} (frozen, {self.pooling.replace('cls', 'CLS')})"

    def with_model_defaults(self) -> Self:
        """A copy with the model's token limit, and its declared pooling and prompt if any."""
        declared = declared_recipe(self)
        tokeniser, _ = load_pretrained(self, (declared or self).max_tokens, frozen=True)
        changes = {"max_tokens": tokeniser.model_max_length}
        if declared:
            changes |= {"pooling": "declared", "prompt": declared.prompt or None}
        return self.model_copy(update=changes)

    def fetch(self) -> None:
        super().fetch()
        if self.pooling == "declared":
            module_folders(self)

    def weights_key(self) -> str:
        if self.pooling != "declared" or not self.is_local:
            return super().weights_key()
        files = [file for path in module_folders(self) for file in sorted(path.glob("*"))]
        hashes = [sha256_of(file) for file in files if file.is_file()]
        return digest(super().weights_key(), digest(hashes))

    def cache_key(self, device: str) -> str:
        options = self.pooling, self.max_tokens, self.prompt
        precision = resolve_precision(self.precision, device)
        return digest(self.kind, self.weights_key(), *options, precision)

    def load(self, device: str = "auto") -> Encoder:
        return _FrozenTransformer(self, device_name(device))


class _FrozenTransformer(Encoder):
    def __init__(self, params: TransformerParams, device: str) -> None:
        self._tokeniser, self._network = load_pretrained(params, params.max_tokens, frozen=True)
        self._limit = self._tokeniser.model_max_length
        self._pooling, self._device = params.pooling, device
        self._prompt = params.prompt or ""
        if params.pooling == "declared":
            self._follow_recipe(params)

        import torch

        from fairpipe.encoders.onednn import use_onednn

        dtype = getattr(torch, resolve_precision(params.precision, device))
        use_onednn(self._network.to(device=device, dtype=dtype))

    def _follow_recipe(self, params: TransformerParams) -> None:
        """Replace the network with the `SentenceTransformer`, which pools as declared."""
        self._network = model = load_sentence_transformer(params)
        self._tokeniser = model.tokenizer
        self._tokeniser.pad_token_id = self._tokeniser.pad_token_id or 0
        self._limit = model.max_seq_length = min(self._limit, model.max_seq_length)
        if params.prompt is None:
            self._prompt = default_prompt(params, model)
        trial = model.preprocess([TRIAL_TEXT], prompt=self._prompt)
        self._prompt_length = trial.get("prompt_length", 0)  # some recipes do not pool the prompt
        if trial["input_ids"].tolist() != self._tokenise([TRIAL_TEXT]):
            raise FairpipeError(
                f"{params.model} changes a text before it is tokenised, perhaps with a chat "
                "template, which is not supported. Choose another encoder."
            )

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        from fairpipe.encoders.batching import encode_in_batches

        return require_finite(encode_in_batches(self._forward, self._tokenise(texts), self._device))

    def count_truncated(self, texts: Sequence[str]) -> int:
        prompted = [self._prompt + text for text in texts]
        return count_truncated(self._tokeniser, prompted, self._limit)

    def _tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return list(tokenise(self._tokeniser, [self._prompt + text for text in texts], self._limit))

    def _forward(self, ids: "Tensor", mask: "Tensor") -> "Tensor":
        inputs = {"input_ids": ids, "attention_mask": mask.long()}
        if self._pooling == "declared":
            outputs = self._network(inputs | {"prompt_length": self._prompt_length})
            return outputs["sentence_embedding"][:, : self._network.truncate_dim]
        states = self._network(**inputs).last_hidden_state
        if self._pooling == "cls":
            return states[:, 0]
        weights = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
        return (weights[:, None] @ states.float())[:, 0]
