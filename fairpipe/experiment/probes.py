"""How much group information remains in a model's sentence vectors: two probes and t-SNE."""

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

_TSNE_POINTS = 1000
_TSNE_BINS = 32


def probe(
    model: Any, dev: Rows, test: Rows, blocks: np.ndarray, groups: int, seed: int, device: str
) -> dict[str, Any]:
    """Train probes on dev, score them on test and its `blocks`, and return a record's details.

    For a continuous attribute, the details hold only each probe's R².
    """
    dev = replace(dev, features=model.sentence_vectors(dev.texts, device))
    test = replace(test, features=model.sentence_vectors(test.texts, device))
    if dev.attribute is not None and test.attribute is not None:
        dev_data, test_data = (dev.features, dev.attribute), (test.features, test.attribute)
        return {"recovered": probe_r2(*dev_data, *test_data, seed)}
    scaler = StandardScaler().fit(dev.features)  # so that the probes also find a small signal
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
    block_ids = {name: blocks[hit] for name, hit in hits.items()} | {"rows": blocks}
    return {
        "probes": accuracies | {"chance": float(np.bincount(test.groups).max() / len(test))},
        "probe_hits": {k: np.bincount(v, minlength=BLOCKS).tolist() for k, v in block_ids.items()},
        "map": _tsne_histogram(test, groups, seed),
    }


def _tsne_histogram(rows: Rows, groups: int, seed: int) -> list[list[list[int]]]:
    """A histogram [group, x, y] of the t-SNE embedding, since records must hold no single rows."""
    sample = rows.take(np.random.default_rng(seed).permutation(len(rows))[:_TSNE_POINTS])
    tsne = TSNE(perplexity=min(30, len(sample) / 3), init="random", random_state=seed)
    points = np.column_stack([sample.groups, tsne.fit_transform(sample.features)])
    bins: Any = [np.arange(groups + 1), _TSNE_BINS, _TSNE_BINS]
    return np.histogramdd(points, bins)[0].astype(int).tolist()
