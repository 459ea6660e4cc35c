"""A self-contained fine-tuned transformer, saved with its tokeniser and whole vocabulary."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from fairpipe.encoders.batching import encode_in_batches
from fairpipe.encoders.pretrained import count_truncated, tokenise
from fairpipe.encoders.tokens.params import TrainableTransformerParams
from fairpipe.encoders.tokens.transformer import Transformer, prune_embeddings
from fairpipe.errors import FairpipeError, first_line
from fairpipe.training.predictor import Arrays, json_from_array, json_to_array
from fairpipe.training.tokens.model import to_device
from fairpipe.training.tokens.predictor import (
    DESCRIPTION,
    TokenPredictor,
    load_trained,
    strip_prefix,
)


@dataclass(frozen=True)
class TransformerPredictor(TokenPredictor):
    kind = "transformer"
    params: TrainableTransformerParams  # `params.model` is only a name, and is never loaded
    files: Arrays  # the bytes of config.json and the tokeniser's files

    @classmethod
    def of(
        cls, params: TrainableTransformerParams, encoder: Arrays, head: Arrays, tokens: list[int]
    ) -> Self:
        """Build from weights trained on `tokens` alone, restoring the rest of the vocabulary."""
        tokeniser, network = params.load_full_vocabulary()
        vocabulary, whole = prune_embeddings(network), Transformer(network)
        load_trained(whole, vocabulary, encoder, tokens)
        network.config.architectures = [type(network).__name__]
        with tempfile.TemporaryDirectory() as folder:
            tokeniser.save_pretrained(folder)
            network.config.save_pretrained(folder)
            paths = sorted(path for path in Path(folder).iterdir() if path.is_file())
            files = {path.name: np.fromfile(path, np.uint8) for path in paths}
        name = _without_path(params.model)
        params = params.model_copy(update={"model": name, "max_tokens": tokeniser.model_max_length})
        weights = {name: weight.numpy() for name, weight in whole.state_dict().items()}
        return cls(params, weights, head, files)

    def sentence_vectors(self, texts: Sequence[str], device: str = "cpu") -> np.ndarray:
        tokeniser, encoder = self.modules
        token_ids = list(tokenise(tokeniser, texts, self.params.max_tokens))
        vectors = encode_in_batches(to_device(device, encoder), token_ids, device)
        return np.nan_to_num(vectors, neginf=0)  # a text with no tokens has no vector

    def count_truncated(self, texts: Sequence[str]) -> int:
        return count_truncated(self.modules[0], texts, self.params.max_tokens)

    @cached_property
    def modules(self) -> tuple[Any, Transformer]:
        """The tokeniser and the encoder."""
        try:
            with torch.random.fork_rng(devices=[]):  # leave the user's random state unchanged
                return self._build()
        except Exception as error:  # transformers and its tokenisers share no base class
            raise FairpipeError(
                f"cannot rebuild the fine-tuned {self.params.short_name}: {first_line(error)}. "
                "Install the version of transformers that its config.json names, or fit it again."
            ) from error

    def _build(self) -> tuple[Any, Transformer]:
        import transformers

        transformers.logging.set_verbosity_error()
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.files.items():
                content.tofile(Path(folder, Path(name).name))
            tokeniser = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        # The saved config is untrusted: it may name only a model class of transformers.
        architecture = getattr(transformers, config.architectures[0])
        if not issubclass(architecture, transformers.PreTrainedModel):
            raise TypeError(f"{config.architectures[0]} is no network")
        prune_embeddings(network := architecture(config))
        encoder = Transformer(network, self.params.pooling).eval()
        encoder.load_state_dict({name: torch.tensor(array) for name, array in self.encoder.items()})
        return tokeniser, encoder

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached `modules`, which may be on a GPU."""
        return {name: value for name, value in vars(self).items() if name != "modules"}

    def to_arrays(self) -> Arrays:
        files = {f"files.{name}": content for name, content in self.files.items()}
        description = json_to_array(self.params.model_dump(mode="json"))
        return self._weights() | files | {DESCRIPTION: description}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        params = TrainableTransformerParams.model_validate(json_from_array(arrays[DESCRIPTION]))
        params = params.model_copy(update={"model": _without_path(params.model)})
        return cls(
            params, *(strip_prefix(part, arrays) for part in ("encoder", "task_head", "files"))
        )


def _without_path(model: str) -> str:
    return Path(model).name if Path(model).is_absolute() or Path(model).is_dir() else model
