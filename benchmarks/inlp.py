"""100 rounds of INLP on 10,000 x 300 against scikit-learn's LinearSVC."""

import time

import numpy as np
from sklearn.svm import LinearSVC

from fairpipe.methods.nullspace import NullspaceParams, group_directions
from fairpipe.training.problem import Rows
from fairpipe.training.workers import one_thread

ROUNDS, ROWS, WIDTH = 100, 10_000, 300


def hidden_layer_like() -> Rows:
    """Correlated tanh units that each carry a little of the group; one class, so all rows count."""
    random = np.random.default_rng(0)
    groups = random.integers(2, size=ROWS)
    sources = random.normal(size=(ROWS, WIDTH)) + 0.15 * groups[:, None]
    mixing = random.normal(size=(WIDTH, WIDTH)) / np.arange(1, WIDTH + 1)[:, None] ** 0.75
    return Rows(np.tanh(0.5 * sources @ mixing), np.zeros(ROWS, dtype=int), groups)


def linear_svc(rows: Rows, removed: np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """The next direction."""
    projected = rows.features - rows.features @ removed.T @ removed
    svm = LinearSVC(C=0.1, class_weight="balanced", dual=False, tol=tolerance, max_iter=10_000)
    direction = svm.fit(projected, rows.groups).coef_[0]
    return direction / np.linalg.norm(direction)


def main() -> None:
    rows = hidden_layer_like()
    with one_thread():
        start = time.perf_counter()
        ours = group_directions(rows, rows, ROUNDS, NullspaceParams(rounds=ROUNDS, threshold=0), 0)
        middle = time.perf_counter()
        theirs = np.empty((0, WIDTH))
        for _ in range(ROUNDS):
            theirs = np.vstack([theirs, linear_svc(rows, theirs)])
        end = time.perf_counter()
    # Each solver's small errors steer its later rounds, so also compare from a common start.
    stepwise = [linear_svc(rows, ours[:k], 1e-8) @ ours[k] for k in range(0, len(ours), 11)]
    overlap = np.linalg.norm(ours @ theirs.T) ** 2 / ROUNDS
    print(f"Newton: {middle - start:.1f} s for {len(ours)} directions")
    print(f"LinearSVC: {end - middle:.1f} s; speed-up {(end - middle) / (middle - start):.1f}x")
    print(f"Lowest cosine of two directions from a common start: {min(stepwise):.6f}")
    print(f"Share of the removed subspace that the whole runs have in common: {overlap:.4f}")


if __name__ == "__main__":
    main()
