"""Groups for the train and dev rows that have none. Test rows never get one.

Treating those rows as one more group would leave their bias in, for the model to learn. Drawing
each group from P(group | features, label) gives rows that are tied to their groups as the known
ones are, which a method can then correct. The likeliest group would overstate that tie.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, softmax

from fairpipe.data.splitting import shuffled
from fairpipe.methods.linear import fit_logistic
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_LABEL_SCALE = 3.0  # beside features of unit length, so that the penalty spares the label
_MOST_ROWS = 20_000
_CHUNK_ROWS = 8192


def with_drawn_groups(train: Rows, shape: tuple[int, int], seed: int) -> Rows:
    """With a group for every row."""
    groups, rng = train.groups.copy(), np.random.default_rng(seed)
    guesser = _GroupGuesser(train, shape, seed)
    for chunk in _hidden_chunks(train):
        groups[chunk] = rng.multinomial(1, guesser.chances(train.take(chunk))).argmax(axis=1)
    return replace(train, groups=groups)


def group_chances(train: Rows, dev: Rows, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Each dev row's chance of each group: a choice on its few known rows would be left to luck."""
    chances = np.eye(shape[1], dtype=np.float32)[dev.groups]
    if MISSING in dev.groups:
        guesser = _GroupGuesser(train, shape, seed)
        for chunk in _hidden_chunks(dev):
            chances[chunk] = guesser.chances(dev.take(chunk))
    return chances


def _hidden_chunks(rows: Rows) -> list[np.ndarray]:
    hidden = np.flatnonzero(rows.groups == MISSING)
    return [hidden[start : start + _CHUNK_ROWS] for start in range(0, len(hidden), _CHUNK_ROWS)]


class _GroupGuesser:
    """A logistic model of P(group | features, label), with its penalty chosen on held-out rows."""

    def __init__(self, train: Rows, shape: tuple[int, int], seed: int) -> None:
        known = train.take(shuffled(np.flatnonzero(train.groups != MISSING), seed)[:_MOST_ROWS])
        self._centre = known.features.mean(axis=0)
        self._length = float(np.sqrt(known.features.var(axis=0).sum())) or 1.0
        self._label_columns = _LABEL_SCALE * np.eye(shape[0], dtype=np.float32)
        inputs, held = self._inputs(known), len(known) // 4

        def held_out_likelihood(c: float) -> float:
            weight, bias = fit_logistic(inputs[held:], known.groups[held:], shape[1], c=c)
            log_chances = log_softmax(inputs[:held] @ weight.T + bias, axis=1)
            # The floor keeps a group that only held-out rows have from drowning the comparison.
            return float(log_chances[np.arange(held), known.groups[:held]].clip(min=-20).sum())

        c = max(_INVERSE_PENALTIES, key=held_out_likelihood)
        self._layer = fit_logistic(inputs, known.groups, shape[1], c=c)

    def chances(self, rows: Rows) -> np.ndarray:
        logits = self._inputs(rows) @ self._layer.weight.T + self._layer.bias
        return softmax(logits.astype(np.float64), axis=1)

    def _inputs(self, rows: Rows) -> np.ndarray:
        scaled = (rows.features - self._centre) / self._length
        return np.hstack([scaled, self._label_columns[rows.labels]])
