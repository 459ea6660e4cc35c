"""Groups for the training rows that have none.

Treating those rows as one more group would leave their bias in, for the model to learn. Drawing
each group from P(group | features, label) gives rows that are tied to their groups as the known
ones are, which a method can then correct. The likeliest group would overstate that tie.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from fairpipe.corpora.splitting import shuffled
from fairpipe.methods.linear import fit_logistic
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_LABEL_SCALE = 3.0  # beside features of unit length, so that the penalty spares the label
_MOST_ROWS = 20_000
_CHUNK_ROWS = 8192


def imputed_groups(rows: Rows, shape: tuple[int, int], seed: int) -> np.ndarray:
    hidden = np.flatnonzero(rows.groups == MISSING)
    if not len(hidden):
        return rows.groups
    known = shuffled(np.flatnonzero(rows.groups != MISSING), seed)[:_MOST_ROWS]
    centre = rows.features[known].mean(axis=0)
    length = float(np.sqrt(rows.features[known].var(axis=0).sum())) or 1.0
    label_columns = _LABEL_SCALE * np.eye(shape[0], dtype=np.float32)

    def inputs(some: np.ndarray) -> np.ndarray:
        return np.hstack(
            [(rows.features[some] - centre) / length, label_columns[rows.labels[some]]]
        )

    def fitted(some: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
        return fit_logistic(inputs(some), rows.groups[some], shape[1], c=c)

    held, rest = np.split(known, [len(known) // 4])

    def held_out_likelihood(c: float) -> float:
        weight, bias = fitted(rest, c)
        log_chances = log_softmax(inputs(held) @ weight.T + bias, axis=1)
        # The floor keeps a group that `rest` lacks from drowning the comparison.
        return float(log_chances[np.arange(len(held)), rows.groups[held]].clip(min=-20).sum())

    weight, bias = fitted(known, max(_INVERSE_PENALTIES, key=held_out_likelihood))
    groups, rng = rows.groups.copy(), np.random.default_rng(seed)
    for start in range(0, len(hidden), _CHUNK_ROWS):
        chunk = hidden[start : start + _CHUNK_ROWS]
        chances = softmax((inputs(chunk) @ weight.T + bias).astype(np.float64), axis=1)
        groups[chunk] = rng.multinomial(1, chances).argmax(axis=1)
    return groups
