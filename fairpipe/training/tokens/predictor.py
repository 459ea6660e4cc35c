"""A fine-tuned encoder with its task head, as a predictor on texts."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from pydantic import TypeAdapter

from fairpipe.encoders.tokens import TokenEncoderParams
from fairpipe.encoders.tokens.interface import TokenEncoder
from fairpipe.training.network import Layer
from fairpipe.training.predictor import Arrays, Predictor, json_from_array, json_to_array
from fairpipe.training.tokens.batches import Batcher, TokenCorpus
from fairpipe.training.tokens.model import ACTIVATIONS, to_device

DESCRIPTION = "description"
_BATCH_ROWS = 128


@dataclass(frozen=True)
class TokenPredictor(Predictor):
    """The base class of fine-tuned models. It applies the task head to sentence vectors."""

    params: Any  # the encoder's parameters
    encoder: Arrays
    task_head: Arrays

    @abstractmethod
    def sentence_vectors(self, texts: Sequence[str], device: str = "cpu") -> np.ndarray:
        """Encode the texts into the task head's inputs: [texts, width]."""

    def hidden(self, vectors: np.ndarray) -> np.ndarray:
        """Apply the task head's hidden layer, if it has one, to sentence vectors."""
        if "hidden.0.weight" not in self.task_head:
            return vectors
        activation = ACTIVATIONS[getattr(self.params, "head_activation", "tanh")]()
        return activation(torch.from_numpy(self._layer("hidden.0")(vectors))).numpy()

    def with_output(self, layer: Layer) -> Self:
        output = {"output.weight": layer.weight, "output.bias": layer.bias}
        return replace(self, task_head=self.task_head | output)

    def logits(self, inputs: Sequence[str], device: str = "cpu") -> np.ndarray:
        return self.block_logits([self], inputs, device)[0]

    @classmethod
    def block_logits(
        cls, predictors: Sequence[Self], inputs: Sequence[str], device: str = "cpu"
    ) -> list[np.ndarray]:
        """Encode the texts once per encoder, which several predictors may share, as INLP's do."""
        vectors: dict[int, np.ndarray] = {}
        for model in predictors:
            if id(model.encoder) not in vectors:
                vectors[id(model.encoder)] = model.sentence_vectors(inputs, device)
        return [m._layer("output")(m.hidden(vectors[id(m.encoder)])) for m in predictors]

    def _layer(self, name: str) -> Layer:
        return Layer(self.task_head[f"{name}.weight"], self.task_head[f"{name}.bias"])

    def _weights(self) -> Arrays:
        parts = {"encoder": self.encoder, "task_head": self.task_head}
        return {f"{part}.{name}": parts[part][name] for part in parts for name in parts[part]}


@dataclass(frozen=True)
class RecurrentPredictor(TokenPredictor):
    """DeepMoji or a BiRNN. A word that training never saw gets the untrained encoder's vector."""

    kind = "tokens"
    vocabulary: list[Any]  # the token of each row of the embedding table

    def sentence_vectors(self, texts: Sequence[str], device: str = "cpu") -> np.ndarray:
        tokens, encoder = self.params.load(list(texts))
        load_trained(encoder, tokens.vocabulary, self.encoder, self.vocabulary)
        unknown = np.zeros(len(texts), np.int64)
        corpus = TokenCorpus(tokens, unknown, unknown, (1, 1), encoder)
        batcher = Batcher(corpus, _BATCH_ROWS, torch.device(device))
        return batcher.apply(to_device(device, encoder.eval()), np.arange(len(texts))).cpu().numpy()

    def to_arrays(self) -> Arrays:
        description = [self.params.model_dump(mode="json"), self.vocabulary]
        return self._weights() | {DESCRIPTION: json_to_array(description)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        values, vocabulary = json_from_array(arrays[DESCRIPTION])
        params: Any = TypeAdapter(TokenEncoderParams).validate_python(values)
        return cls(
            params, strip_prefix("encoder", arrays), strip_prefix("task_head", arrays), vocabulary
        )


def strip_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Select the arrays named `prefix.NAME`, and key them by NAME."""
    start = f"{prefix}."
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def load_trained(
    encoder: TokenEncoder, vocabulary: list[Any], weights: Arrays, trained_vocabulary: list[Any]
) -> None:
    """Load weights that were trained with another vocabulary. New tokens keep their vectors."""
    state = {name: torch.tensor(array) for name, array in weights.items()}
    trained_rows = {token: row for row, token in enumerate(trained_vocabulary)}
    rows = torch.tensor([trained_rows.get(token, -1) for token in vocabulary])
    for name, table in encoder.named_parameters(remove_duplicate=False):
        if table is encoder.table.weight:
            state[name] = torch.where((rows >= 0)[:, None], state[name][rows], table.detach())
    encoder.load_state_dict(state)
