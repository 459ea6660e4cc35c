"""The saved model of every method but `auto`: input scaling, a predictor, and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from scipy.special import log_softmax, softmax

from fairpipe.data.inputs import Inputs
from fairpipe.data.scaling import Scaling
from fairpipe.errors import FairpipeError
from fairpipe.training.predictor import Arrays, Predictor

if TYPE_CHECKING:
    from fairpipe.training.tokens.transformer import TransformerPredictor

_CHUNK_ROWS = 2048
_MAX_DENSE_VALUES = 10**9
_LOG_TEMPERATURES = (-6.0, 6.0)


@dataclass(frozen=True)
class Format1Scaling:
    """The standardisation used by models saved in format 1."""

    centre: np.ndarray
    spread: np.ndarray

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return (table.astype(np.float32) - self.centre) / self.spread


@dataclass(frozen=True)
class CalibratedModel:
    scaling: Scaling | Format1Scaling | None  # for tabular features, not for embeddings
    predictor: Predictor
    temperature: float
    bias: np.ndarray  # [classes], added to logits / temperature

    @property
    def finetuned(self) -> "TransformerPredictor | None":
        """The predictor, if it is a fine-tuned transformer. Avoids importing torch to check."""
        is_transformer = self.predictor.kind == "transformer"
        return cast("TransformerPredictor", self.predictor) if is_transformer else None

    def decide(self, inputs: Inputs, device: str = "cpu") -> tuple[np.ndarray, np.ndarray]:
        """Return logits, whose argmax is the prediction, and probabilities: each [row, class]."""
        parts = [np.zeros((0, len(self.bias)))]
        for start in range(0, len(inputs), _CHUNK_ROWS):
            parts.append(self._logits(inputs[start : start + _CHUNK_ROWS], device))
        logits = np.concatenate(parts)
        return logits, softmax(logits / self.temperature + self.bias, axis=1)

    def _logits(self, inputs: Inputs, device: str) -> np.ndarray:
        if self.finetuned:
            return self.finetuned.logits(joined_texts(inputs), device)
        # Double precision keeps a row's result independent of the other rows in its batch.
        return self.predictor.logits(dense_features(inputs, self.scaling).astype(np.float64))

    def packed(self) -> Arrays:
        scaling = vars(self.scaling) if self.scaling else {}
        arrays = {f"scaling.{name}": array for name, array in scaling.items()}
        return self.predictor.packed() | arrays | {"calibration.bias": self.bias}

    @classmethod
    def unpacked(
        cls, arrays: Mapping[str, np.ndarray], temperature: float, reads_table: bool
    ) -> Self:
        predictor = Predictor.unpacked(arrays)
        scaling: Scaling | Format1Scaling | None = None
        if "scaling.centre" in arrays:
            scaling = Format1Scaling(arrays["scaling.centre"], arrays["scaling.spread"])
        elif reads_table:
            scaling = Scaling(*(arrays[f"scaling.{k}"] for k in ("knots", "levels", "has_gaps")))
        bias = arrays.get("calibration.bias")
        bias = np.zeros_like(arrays["output.bias"]) if bias is None else bias
        return cls(scaling if reads_table else None, predictor, temperature, bias)


def joined_texts(inputs: Inputs) -> list[str]:
    """Join each row's text columns into the single text that a fine-tuned encoder reads."""
    assert inputs.texts is not None
    return ["\n".join(row) for row in inputs.texts]


def dense_table(inputs: Inputs) -> np.ndarray | None:
    if inputs.sparse is None:
        return inputs.table
    if np.prod(inputs.sparse.shape, dtype=float) > _MAX_DENSE_VALUES:
        raise FairpipeError(
            f"this method needs dense features, and a {inputs.sparse.shape} matrix is too large "
            "for that. Use the default method, which keeps it sparse, or keep fewer columns."
        )
    return inputs.sparse.astype(np.float32).toarray()


def dense_features(inputs: Inputs, scaling: Scaling | Format1Scaling | None) -> np.ndarray:
    """Concatenate the scaled tabular features and the encoder's vectors."""
    table = dense_table(inputs)
    parts = [scaling(table)] if scaling and table is not None else []
    parts += [] if inputs.vectors is None else [inputs.vectors]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def fit_calibration(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Fit a temperature, and a bias for each class that undoes any class balancing in training."""
    from scipy.optimize import minimize  # imported here, as prediction does not need it

    classes, shares = logits.shape[1], np.ones(len(labels)) if weights is None else weights
    # Label smoothing of 1/(n+2): a model that gets all of dev right must not become certain.
    smoothing = 1 / (len(labels) + 2)
    targets = (1 - smoothing) * np.eye(classes)[labels] + smoothing / classes
    shares = (shares / shares.sum())[:, None]

    def cross_entropy(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = logits / np.exp(parameters[0])
        log_probabilities = log_softmax(scaled + parameters[1:], axis=1)
        error = shares * (np.exp(log_probabilities) - targets)
        gradient = np.append(-(error * scaled).sum(), error.sum(axis=0))
        return -(shares * targets * log_probabilities).sum(), gradient

    bounds = [_LOG_TEMPERATURES, *[(None, None)] * classes]
    best = minimize(cross_entropy, np.zeros(1 + classes), jac=True, bounds=bounds).x
    return float(np.exp(best[0])), best[1:]
