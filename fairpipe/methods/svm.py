"""The linear SVM that INLP refits many times, on ever smaller subspaces of the same features.

The objective is that of scikit-learn's LinearSVC: |w|²/2 + Σ cost · max(0, 1 − sign · w·x)², the
intercept being one more penalised weight. Newton's method needs the Gram matrix of the rows inside
the margin. After INLP's first rounds nearly all rows are, so the full matrix is computed once
and the few others are subtracted. LinearSVC itself takes tens of times as long for INLP's hundreds
of rounds: see benchmarks/inlp.py.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-9  # on the objective's relative decrease


class Svm:
    def __init__(self, features: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> None:
        self.roots = np.sqrt(costs)
        # Each row is scaled by sign · √cost, so that its loss is max(0, √cost − w·row)².
        self.rows = np.column_stack([features, np.ones(len(features))])
        self.rows *= np.where(positive, self.roots, -self.roots)[:, None]
        self.gram = self.rows.T @ self.rows

    def solve(self, removed: np.ndarray) -> np.ndarray:
        """Fit with the orthonormal rows of `removed` projected out. Return [*weights, bias]."""
        basis = np.pad(removed, ((0, 0), (0, 1)))

        def project(values: np.ndarray) -> np.ndarray:
            return values - (values @ basis.T) @ basis

        weights = np.zeros(len(self.gram))
        slack = self.roots.copy()
        for _ in range(_MAX_ITERATIONS):
            inside = slack > 0
            gradient = project(weights - 2 * (slack * inside) @ self.rows)
            hessian = np.eye(len(weights)) + 2 * project(project(self._gram_of(inside)).T)
            step = -cho_solve(cho_factor(hessian, check_finite=False), gradient)
            current, slope = _objective(weights, slack), gradient @ step
            if -slope <= _TOLERANCE * current:
                break
            change, length = self.rows @ step, 1.0
            while (
                _objective(weights + length * step, slack - length * change)
                > current + 1e-4 * length * slope
            ):
                length /= 2
            weights, slack = weights + length * step, slack - length * change
            if length == 1 and np.array_equal(slack > 0, inside):
                break  # the objective was quadratic all along the step, so this is its minimum
        return weights

    def _gram_of(self, inside: np.ndarray) -> np.ndarray:
        if inside.mean() < 0.5:
            rows = self.rows[inside]
            return rows.T @ rows
        rows = self.rows[~inside]
        return self.gram - rows.T @ rows


def _objective(weights: np.ndarray, slack: np.ndarray) -> float:
    hinge = np.maximum(slack, 0)
    return float(weights @ weights / 2 + hinge @ hinge)


class OneVsRest:
    """One-vs-rest SVMs for the distinct values of `targets`. Two values need only one SVM."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, c: float, balanced: bool) -> None:
        self.values, codes, sizes = np.unique(targets, return_inverse=True, return_counts=True)
        weights = len(targets) / (len(sizes) * sizes) if balanced else np.ones(len(sizes))
        positives = self.values[1:] if len(self.values) == 2 else self.values
        self.svms = [Svm(features, targets == value, c * weights[codes]) for value in positives]

    def solve(self, removed: np.ndarray) -> np.ndarray:
        """Return a row [*weights, bias] for each of `values`. With two, the first row is zero."""
        solutions = np.stack([svm.solve(removed) for svm in self.svms])
        return np.pad(solutions, ((len(self.values) - len(self.svms), 0), (0, 0)))
