"""Logistic regression as a `Layer`, for methods that refit the output or predict the group."""

import warnings

import numpy as np

from fairpipe.training.network import Layer

ABSENT_CLASS_BIAS = -1e4  # so that a class with no training rows is never predicted


def fit_logistic(
    features: np.ndarray,
    targets: np.ndarray,
    classes: int,
    *,
    c: float = 1.0,
    weights: np.ndarray | None = None,
) -> Layer:
    """Fit by at most 100 L-BFGS iterations, as the papers did. `c` is the inverse L2 penalty."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weight = np.zeros((classes, features.shape[1]), dtype=np.float32)
    bias = np.full(classes, ABSENT_CLASS_BIAS, dtype=np.float32)
    present = np.unique(targets)
    bias[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(C=c).fit(features, targets, sample_weight=weights)
        fitted = present[-len(model.intercept_) :]  # with two classes, the first keeps zeros
        weight[fitted], bias[fitted] = model.coef_, model.intercept_
    return Layer(weight, bias)
