"""How well a probe still recovers a continuous attribute from a model's sentence vectors."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from fairpipe.errors import FairpipeError

MIN_PROBE_ROWS = 20  # the MLP validates on a tenth of its rows, and R² needs two rows


def probe_r2(
    dev_vectors: np.ndarray,
    dev_values: np.ndarray,
    test_vectors: np.ndarray,
    test_values: np.ndarray,
    seed: int,
) -> dict[str, float]:
    """Test R² of a `linear` and an `mlp` probe trained on dev. Predicting the mean gives 0.

    Rows whose value is NaN are left out.
    """
    dev, test = ~np.isnan(dev_values), ~np.isnan(test_values)
    if min(dev.sum(), test.sum()) < MIN_PROBE_ROWS:
        raise FairpipeError(
            f"a probe needs {MIN_PROBE_ROWS} dev rows and as many test rows with a value of the "
            f"attribute, but there are {dev.sum()} and {test.sum()}"
        )
    # Standardise, so that the probes also find a signal of small magnitude.
    scaler = StandardScaler().fit(dev_vectors[dev].astype(np.float64))
    dev_x, test_x = scaler.transform(dev_vectors[dev]), scaler.transform(test_vectors[test])
    mean, std = dev_values[dev].mean(), dev_values[dev].std() or 1.0
    targets, truth = (dev_values[dev] - mean) / std, (test_values[test] - mean) / std
    probes = {
        "linear": RidgeCV(np.logspace(-1, 6, 15)),
        # Without a strong penalty it overfits, and its R² is negative.
        "mlp": MLPRegressor(
            alpha=1, early_stopping=True, batch_size=min(32, len(targets) // 2), random_state=seed
        ),
    }
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return {
            name: float(r2_score(truth, probe.fit(dev_x, targets).predict(test_x)))
            for name, probe in probes.items()
        }
