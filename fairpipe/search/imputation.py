"""Groups for the train and dev rows that have none. Test rows never get one.

Treating those rows as one more group would leave their bias in, for the model to learn. Drawing
each group from P(group | features, label) keeps the association that the known rows have, which a
method can then correct. Taking the likeliest group would overstate it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, softmax

from fairpipe.data.splitting import shuffled
from fairpipe.methods.logistic import fit_logistic
from fairpipe.tables import MISSING
from fairpipe.training.problem import Rows

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_LABEL_SCALE = 3.0  # beside features of unit length, so that the penalty spares the label
_MAX_ROWS = 20_000
_CHUNK_ROWS = 8192


def impute_groups(train: Rows, shape: tuple[int, int], seed: int) -> Rows:
    groups, unknown = train.groups.copy(), train.groups == MISSING
    chances = _chances_of_unknown(train, train, shape, seed)
    groups[unknown] = np.random.default_rng(seed).multinomial(1, chances).argmax(axis=1)
    return replace(train, groups=groups)


def group_probabilities(train: Rows, dev: Rows, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Each dev row's chance of each group: a choice on its few known rows would be left to luck."""
    chances = np.eye(shape[1], dtype=np.float32)[dev.groups]
    if MISSING in dev.groups:
        chances[dev.groups == MISSING] = _chances_of_unknown(train, dev, shape, seed)
    return chances


def _chances_of_unknown(train: Rows, rows: Rows, shape: tuple[int, int], seed: int) -> np.ndarray:
    """P(group | features, label) of the `rows` without a group, by logistic regression."""
    known = train.take(shuffled(np.flatnonzero(train.groups != MISSING), seed)[:_MAX_ROWS])
    centre = known.features.mean(axis=0)
    length = float(np.sqrt(known.features.var(axis=0).sum())) or 1.0
    label_columns = _LABEL_SCALE * np.eye(shape[0], dtype=np.float32)

    def inputs_of(part: Rows) -> np.ndarray:
        return np.hstack([(part.features - centre) / length, label_columns[part.labels]])

    def held_out_likelihood(c: float) -> float:
        layer = fit_logistic(inputs[held:], known.groups[held:], shape[1], c=c)
        log_chances = log_softmax(layer(inputs[:held]), axis=1)
        # The floor keeps a group that only held-out rows have from drowning the comparison.
        return float(log_chances[np.arange(held), known.groups[:held]].clip(min=-20).sum())

    inputs, held = inputs_of(known), len(known) // 4
    c = max(_INVERSE_PENALTIES, key=held_out_likelihood)
    layer = fit_logistic(inputs, known.groups, shape[1], c=c)
    unknown = np.flatnonzero(rows.groups == MISSING)
    chunks = np.split(unknown, range(_CHUNK_ROWS, len(unknown), _CHUNK_ROWS))
    logits = np.vstack([layer(inputs_of(rows.take(chunk))) for chunk in chunks])
    return softmax(logits.astype(np.float64), axis=1)
