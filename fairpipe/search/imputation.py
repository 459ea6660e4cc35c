"""Imputing the missing groups of train and dev rows. Test rows are never imputed.

Treating those rows as one more group would leave their bias in, for the model to learn. Sampling
each group from P(group | features, label) keeps the association seen in the rows with a known
group, which a method can then correct. Taking the likeliest group would overstate it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, softmax

from fairpipe.data.splitting import shuffled
from fairpipe.methods.logistic import fit_logistic
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_LABEL_SCALE = 3.0  # large beside unit-length features, so that the label is penalised less
_MAX_ROWS = 20_000
_CHUNK_ROWS = 8192


def impute_groups(train: Rows, shape: tuple[int, int], seed: int) -> Rows:
    groups, unknown = train.groups.copy(), train.groups == MISSING
    probabilities = _predict_missing_groups(train, train, shape, seed)
    groups[unknown] = np.random.default_rng(seed).multinomial(1, probabilities).argmax(axis=1)
    return replace(train, groups=groups)


def group_probabilities(train: Rows, dev: Rows, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Return P(group) [dev row, group], one-hot where known. Known rows alone can be too few."""
    probabilities = np.eye(shape[1], dtype=np.float32)[dev.groups]
    if MISSING in dev.groups:
        probabilities[dev.groups == MISSING] = _predict_missing_groups(train, dev, shape, seed)
    return probabilities


def _predict_missing_groups(
    train: Rows, rows: Rows, shape: tuple[int, int], seed: int
) -> np.ndarray:
    """Estimate P(group | features, label) for the `rows` with no group, by logistic regression."""
    known = train.take(shuffled(np.flatnonzero(train.groups != MISSING), seed)[:_MAX_ROWS])
    centre = known.features.mean(axis=0)
    length = float(np.sqrt(known.features.var(axis=0).sum())) or 1.0
    label_columns = _LABEL_SCALE * np.eye(shape[0], dtype=np.float32)

    def inputs_of(part: Rows) -> np.ndarray:
        return np.hstack([(part.features - centre) / length, label_columns[part.labels]])

    def held_out_likelihood(c: float) -> float:
        layer = fit_logistic(inputs[n_held:], known.groups[n_held:], shape[1], c=c)
        log_probs = log_softmax(layer(inputs[:n_held]), axis=1)
        # Clip, so that a group seen only in the held-out rows does not dominate the comparison.
        return float(log_probs[np.arange(n_held), known.groups[:n_held]].clip(min=-20).sum())

    inputs, n_held = inputs_of(known), len(known) // 4
    c = max(_INVERSE_PENALTIES, key=held_out_likelihood)
    layer = fit_logistic(inputs, known.groups, shape[1], c=c)
    unknown = np.flatnonzero(rows.groups == MISSING)
    chunks = np.split(unknown, range(_CHUNK_ROWS, len(unknown), _CHUNK_ROWS))
    logits = np.vstack([layer(inputs_of(rows.take(chunk))) for chunk in chunks])
    return softmax(logits.astype(np.float64), axis=1)
