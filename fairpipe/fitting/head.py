"""From features to calibrated probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from fairpipe.training.network import Network

_CHUNK_VALUES = 2**21
_LOG_TEMPERATURES = (-6.0, 6.0)


def _chunks(features: np.ndarray) -> list[np.ndarray]:
    """Views of so few rows that a float64 copy of one is small."""
    return np.array_split(features, 1 + features.size // _CHUNK_VALUES)


@dataclass(frozen=True)
class Scaling:
    """Users' numbers come in any unit; the trainer expects them near 1."""

    centre: np.ndarray  # float32 [width]
    spread: np.ndarray

    @classmethod
    def standardising(cls, features: np.ndarray) -> Self:
        centre = features.mean(axis=0, dtype=np.float64)
        squares = sum(((chunk - centre) ** 2).sum(axis=0) for chunk in _chunks(features))
        spread = np.sqrt(squares / len(features)).astype(np.float32)
        return cls(centre.astype(np.float32), np.where(spread > 0, spread, 1))

    @classmethod
    def identity(cls, width: int) -> Self:
        return cls(np.zeros(width, np.float32), np.ones(width, np.float32))

    def apply_in_place(self, features: np.ndarray) -> np.ndarray:
        features -= self.centre
        features /= self.spread
        return features


@dataclass(frozen=True)
class Head:
    network: Network
    temperature: float = 1.0

    def logits(self, features: np.ndarray) -> np.ndarray:
        """In float64, so that rounding does not make a row's result depend on its neighbours."""
        return np.concatenate(
            [self.network.logits(chunk.astype(np.float64)).numpy() for chunk in _chunks(features)]
        )

    def predictions(self, features: np.ndarray) -> np.ndarray:
        return self.logits(features).argmax(axis=1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.logits(features) / self.temperature, axis=1)

    def calibrated(self, features: np.ndarray, labels: np.ndarray) -> "Head":
        """With the temperature that fits these rows best, which changes no prediction."""
        logits = self.logits(features)
        # Platt's doubt of one row: a model that gets all of dev right must not become certain.
        doubt = 1 / (len(labels) + 2)

        def cross_entropy(log_temperature: float) -> float:
            log_chances = log_softmax(logits / np.exp(log_temperature), axis=1)
            likelihood = log_chances[np.arange(len(labels)), labels].mean()
            return -(1 - doubt) * likelihood - doubt * log_chances.mean()

        best = minimize_scalar(cross_entropy, bounds=_LOG_TEMPERATURES, method="bounded")
        return Head(self.network, float(np.exp(best.x)))
