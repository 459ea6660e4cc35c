"""`fairpipe audit` on generated predictions: start-up, 10 million rows, and against Fairlearn.

python -m benchmarks.audit [--rows N] [--compared-rows N]
"""

import argparse
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.command import measured
from fairpipe import audit
from fairpipe.evaluation.estimate import DRAWS

_CHUNK_ROWS = 100_000
_FAIRLEARN_RESAMPLES = 10


def generated(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(2, size=(2, rows))
    return labels, np.where(rng.random(rows) < 0.9 - 0.1 * groups, labels, 1 - labels), groups


def time_command(rows: int, target: str) -> None:
    """Once for the predictions, and once for scores that are nearly all different."""
    classes, group_names = ["nurse", "surgeon"], ["female", "male"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "predictions.csv")
        with path.open("w") as file:
            file.write("id,label,prediction,group,score\n")
            for start in range(0, rows, _CHUNK_ROWS):
                chunk = np.stack(generated(min(_CHUNK_ROWS, rows - start), start), axis=1)
                scores = (chunk[:, 1] + np.random.default_rng(start).random(len(chunk))) / 2
                file.writelines(
                    f"{row},{classes[label]},{classes[prediction]},{group_names[group]},{score:.9f}\n"
                    for row, (label, prediction, group), score in zip(
                        count(start), chunk.tolist(), scores.tolist()
                    )
                )
        for model in (["--prediction=prediction"], ["--score=score", "--positive=surgeon"]):
            run = measured("audit", path, "--label=label", "--group=group", *model)
            print(f"{run.result['rows']:,} rows of CSV, {model[0]}: {run} (target: {target})")


def compare_with_fairlearn(rows: int) -> None:
    from fairlearn.metrics import MetricFrame, false_positive_rate
    from sklearn.metrics import accuracy_score, precision_score, recall_score

    labels, predictions, groups = generated(rows, 0)
    start = time.perf_counter()
    ours = audit(labels, predictions, sensitive_features=groups)
    our_seconds, our_draws = time.perf_counter() - start, DRAWS

    start = time.perf_counter()
    theirs = MetricFrame(
        metrics={
            "accuracy": accuracy_score,
            "recall": recall_score,
            "precision": precision_score,
            "false_positive_rate": false_positive_rate,
        },
        y_true=labels,
        y_pred=predictions,
        sensitive_features=groups,
        n_boot=_FAIRLEARN_RESAMPLES,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    # Its point estimate costs as much as a resample.
    their_resample = (time.perf_counter() - start) / (_FAIRLEARN_RESAMPLES + 1)
    for name in theirs.by_group.columns.drop("accuracy"):
        np.testing.assert_allclose(ours.rates[name].value[1], theirs.by_group[name])
    print(
        f"{rows:,} rows, equal point values. Fairlearn: {their_resample:.2f} s a resample. "
        f"fairpipe: {our_seconds:.3f} s in all, with {our_draws:,} draws: "
        f"1/{their_resample * our_draws / our_seconds:,.0f} of the time a resample (target: 1/100)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--compared-rows", type=int, default=100_000)
    options = parser.parse_args()
    time_command(1000, "about 1 s")
    time_command(options.rows, "10 million in 60 s and 2 GB")
    compare_with_fairlearn(options.compared_rows)


if __name__ == "__main__":
    main()
