"""How much of the group is left in a model's sentence vectors: two probes and a t-SNE map."""

import warnings
from dataclasses import dataclass

import numpy as np

from fairpipe.evaluation.records import Run


@dataclass(frozen=True)
class ProbeJob:
    """The probes learn on dev rows and are scored on test rows."""

    dev_vectors: np.ndarray
    dev_groups: np.ndarray
    test_vectors: np.ndarray
    test_groups: np.ndarray
    seed: int
    map_points: int  # 0 draws no map


def probe_groups(job: ProbeJob) -> list[Run]:
    """One record, whose `details` and `arrays` are to be added to those of the probed run."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.manifold import TSNE
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    # Standardised, so that a signal cannot hide by becoming small.
    scaler = StandardScaler()
    dev = scaler.fit_transform(job.dev_vectors.astype(np.float32))
    test = scaler.transform(job.test_vectors.astype(np.float32))
    probes = {
        "linear": LogisticRegression(max_iter=1000),
        "mlp": MLPClassifier(
            early_stopping=True, batch_size=min(32, len(dev) // 2), random_state=job.seed
        ),
    }
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        hits = {
            name: probe.fit(dev, job.dev_groups).predict(test) == job.test_groups
            for name, probe in probes.items()
        }
    accuracies = {name: float(hit.mean()) for name, hit in hits.items()}
    accuracies["chance"] = float(np.bincount(job.test_groups).max() / len(test))
    arrays = {f"probe_hits_{name}": hit for name, hit in hits.items()}

    if job.map_points:
        shown = np.random.default_rng(job.seed).permutation(len(test))[: job.map_points]
        mapper = TSNE(perplexity=min(30, len(shown) / 3), init="random", random_state=job.seed)
        arrays["tsne"] = mapper.fit_transform(job.test_vectors[shown].astype(np.float32))
        arrays["tsne_groups"] = job.test_groups[shown]
    return [Run("probes", {}, job.seed, "ok", 0, {}, {"probes": accuracies}, arrays)]
