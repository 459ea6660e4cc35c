"""Any Hugging Face encoder, frozen, with its last layer pooled into one vector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from fairpipe.downloads import sha256_of
from fairpipe.encoders.base import Encoder, FrozenEncoderParams
from fairpipe.encoders.batching import (
    Precision,
    batches_by_length,
    map_batches,
    padded,
    require_finite,
    resolve_precision,
)
from fairpipe.encoders.hub import HubModelParams, first_line, load_pretrained
from fairpipe.encoders.recipe import (
    declared_modules,
    declared_recipe,
    default_prompt,
    load_sentence_transformer,
)
from fairpipe.errors import FairpipeError
from fairpipe.hardware import device_name
from fairpipe.progress import say
from fairpipe.storage import digest

_TEXTS_AT_ONCE = 2048  # bounds the tokeniser's memory
_TRIAL_TEXT = "a text"


class TransformerParams(HubModelParams, FrozenEncoderParams):
    kind: Literal["transformer"] = "transformer"
    pooling: Literal["cls", "mean", "declared"] = "mean"  # `declared` follows the model's recipe
    max_tokens: int = Field(default=256, ge=3)  # the model's own limit applies if it is lower
    prompt: str | None = None  # goes before every text; by default the recipe's, or none
    precision: Precision = "float32"

    @property
    def label(self) -> str:
        return f"{self.short_name} (frozen, {'CLS' if self.pooling == 'cls' else self.pooling})"

    def as_declared(self) -> Self:
        """A copy that follows the model's recipe, if any. Its fields are what is really used."""
        recipe = declared_recipe(self.model, self.revision)
        if recipe is None:
            *_, limit = load_pretrained(self.model, self.revision, self.max_tokens, frozen=True)
            return self.model_copy(update={"max_tokens": limit})
        if not recipe.prompt and Path(self.model).is_dir():
            say(
                f"{self.model} declares no prompt. If it needs one, as E5 does, set `prompts` and "
                "`default_prompt_name` in its config_sentence_transformers.json."
            )
        fields = {"pooling": "declared", "max_tokens": recipe.max_tokens}
        return self.model_copy(update=fields | {"prompt": recipe.prompt or None})

    def fetch(self) -> None:
        super().fetch()
        if self.pooling == "declared":
            declared_modules(self.model, self.revision)

    def weights_key(self) -> str:
        if self.pooling != "declared" or not Path(self.model).is_dir():
            return super().weights_key()
        folders = declared_modules(self.model, self.revision)
        files = [file for folder in folders for file in sorted(folder.glob("*")) if file.is_file()]
        return digest(super().weights_key(), digest([sha256_of(file) for file in files]))

    def cache_key(self, device: str) -> str:
        options = self.pooling, self.max_tokens, self.prompt
        precision = resolve_precision(self.precision, device)
        return digest(self.kind, self.weights_key(), *options, precision)

    def load(self, device: str = "auto") -> Encoder:
        return _TransformerEncoder(self, device_name(device))


class _TransformerEncoder(Encoder):
    """Batches texts itself: `SentenceTransformer.encode` pads more, and is up to 60% slower."""

    max_tokens: int

    def __init__(self, params: TransformerParams, device: str) -> None:
        import torch

        from fairpipe.encoders.onednn import use_onednn

        self._params, self._device, self._prompt = params, device, params.prompt or ""
        self._tokeniser, self._network, self.max_tokens = load_pretrained(
            params.model, params.revision, params.max_tokens, frozen=True
        )
        if params.pooling == "declared":
            self._follow_recipe(load_sentence_transformer(params.model, params.revision))
        dtype = getattr(torch, resolve_precision(params.precision, device))
        use_onednn(self._network.to(device=device, dtype=dtype))
        try:
            self.width = self._pool(self._tokenise([_TRIAL_TEXT], self.max_tokens)).shape[1]
        except (AttributeError, TypeError, ValueError) as error:  # it needs images or sound
            raise FairpipeError(
                f"{params.model} gives no vector from a text alone: {first_line(error)}. "
                "Choose a text encoder such as BERT."
            ) from error

    def _follow_recipe(self, modules: Any) -> None:
        self._tokeniser, self._network = modules.tokenizer, modules
        self.max_tokens = modules.max_seq_length = min(self.max_tokens, modules.max_seq_length)
        if self._params.prompt is None:
            self._prompt = default_prompt(self._params.model, modules)
        self._tokeniser.pad_token_id = self._tokeniser.pad_token_id or 0
        trial = modules.preprocess([_TRIAL_TEXT], prompt=self._prompt)
        self._prompt_length = trial.get("prompt_length", 0)  # some recipes do not pool the prompt
        if trial["input_ids"].tolist() != self._tokenise([_TRIAL_TEXT], self.max_tokens):
            raise FairpipeError(
                f"{self._params.model} changes a text before it is tokenised, perhaps with a chat "
                "template, which is not supported. Choose another encoder."
            )

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.empty((len(texts), self.width), dtype=np.float32)
        token_ids = self._tokenise(texts, self.max_tokens)
        batches = list(batches_by_length([len(ids) for ids in token_ids], self._device))
        pooled = map_batches(
            lambda rows: self._pool([token_ids[row] for row in rows]), batches, self._device
        )
        for rows, block in zip(batches, pooled, strict=True):
            vectors[rows] = block
        return require_finite(vectors, self._params.label)

    def count_truncated(self, texts: Sequence[str]) -> int:
        return sum(
            len(ids) > self.max_tokens
            for start in range(0, len(texts), _TEXTS_AT_ONCE)
            for ids in self._tokenise(texts[start : start + _TEXTS_AT_ONCE], self.max_tokens + 1)
        )

    def _tokenise(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        if not len(texts):
            return []
        prompted = [self._prompt + text for text in texts]
        return self._tokeniser(prompted, truncation=True, max_length=limit)["input_ids"]

    def _pool(self, token_ids: list[list[int]]) -> np.ndarray:
        import torch

        ids, mask = padded(token_ids, self._tokeniser.pad_token_id or 0, self._device)
        inputs = {"input_ids": ids, "attention_mask": mask.long()}
        with torch.inference_mode():
            if self._params.pooling == "declared":
                outputs = self._network(inputs | {"prompt_length": self._prompt_length})
                vectors = outputs["sentence_embedding"][:, : self._network.truncate_dim]
            elif self._params.pooling == "cls":
                vectors = self._network(**inputs).last_hidden_state[:, 0]
            else:
                states = self._network(**inputs).last_hidden_state.float()
                weights = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
                vectors = (weights[:, None] @ states)[:, 0]
            return vectors.float().cpu().numpy()
