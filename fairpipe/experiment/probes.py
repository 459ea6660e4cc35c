"""How much of the group is left in a model's sentence vectors: two probes and a t-SNE map."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from fairpipe.evaluation.probes import probe_r2
from fairpipe.records import BLOCKS
from fairpipe.training.problem import Rows

_MAP_POINTS = 1000
_MAP_BINS = 32


def probe(
    model: Any, dev: Rows, test: Rows, blocks: np.ndarray, groups: int, seed: int, device: str
) -> dict[str, Any]:
    """More details for a record. The probes learn on dev, and are scored on test by its `blocks`.

    For a continuous attribute, there is just each probe's R².
    """
    dev = replace(dev, features=model.sentence_vectors(dev.texts, device))
    test = replace(test, features=model.sentence_vectors(test.texts, device))
    if dev.attribute is not None and test.attribute is not None:
        learned, scored = (dev.features, dev.attribute), (test.features, test.attribute)
        return {"recovered": probe_r2(*learned, *scored, seed)}
    scaler = StandardScaler().fit(dev.features)  # so that a signal cannot hide by becoming small
    probes = {
        "linear": LogisticRegression(max_iter=1000),
        "mlp": MLPClassifier(
            early_stopping=True, batch_size=min(32, len(dev) // 2), random_state=seed
        ),
    }
    hits = {}
    for name, model in probes.items():
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            model.fit(scaler.transform(dev.features), dev.groups)
        hits[name] = model.predict(scaler.transform(test.features)) == test.groups
    accuracies = {name: float(hit.mean()) for name, hit in hits.items()}
    counted = {name: blocks[hit] for name, hit in hits.items()} | {"rows": blocks}
    return {
        "probes": accuracies | {"chance": float(np.bincount(test.groups).max() / len(test))},
        "probe_hits": {k: np.bincount(v, minlength=BLOCKS).tolist() for k, v in counted.items()},
        "map": _map(test, groups, seed),
    }


def _map(rows: Rows, groups: int, seed: int) -> list[list[list[int]]]:
    """A t-SNE map as a histogram, [group, x, y], since a record holds nothing of single rows."""
    shown = rows.take(np.random.default_rng(seed).permutation(len(rows))[:_MAP_POINTS])
    mapper = TSNE(perplexity=min(30, len(shown) / 3), init="random", random_state=seed)
    points = np.column_stack([shown.groups, mapper.fit_transform(shown.features)])
    bins: Any = [np.arange(groups + 1), _MAP_BINS, _MAP_BINS]
    return np.histogramdd(points, bins)[0].astype(int).tolist()
