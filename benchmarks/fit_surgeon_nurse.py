"""`fairpipe fit` with its defaults on real biographies of surgeons and nurses, over five seeds.

    python -m benchmarks.fit_surgeon_nurse

Needs the corpus and the default encoder. For the first seed it also checks that `predict` and
`audit` on the test rows give `fit`'s numbers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.command import measured
from fairpipe.corpora.biographies import FindSurgeonNurseParams
from fairpipe.errors import one_message
from fairpipe.fitting.predict import predict_file

SEEDS = range(5)
LEAST_F1, LARGEST_SHARE_OF_GAP = 0.84, 0.5
_COLUMNS = ["--label=job", "--group=gender"]


def biographies() -> pd.DataFrame:
    corpus = FindSurgeonNurseParams().build()
    jobs, genders = np.array(corpus.class_names), np.array(corpus.group_names)
    return pd.DataFrame(
        {"bio": corpus.texts, "job": jobs[corpus.labels], "gender": genders[corpus.groups]}
    )


def run(folder: Path) -> bool:
    table, path = biographies(), folder / "bios.csv"
    table.to_csv(path, index=False)
    results, scores = [], []
    for seed in SEEDS:
        out = f"--out={folder}/{seed}"
        result = measured("fit", path, *_COLUMNS, "--text=bio", f"--seed={seed}", out).result
        results.append(result)
        scores.append(
            [one[name] for one in (result["plain"], result) for name in ("macro_f1", "gap_rms")]
        )
    frame = pd.DataFrame(scores, columns=["plain macro_f1", "plain gap_rms", "macro_f1", "gap_rms"])
    mean = frame.mean()
    print(
        frame.assign(chosen=[f"{one['method']} {one['config']}" for one in results])
        .round(3)
        .to_string()
    )
    print(f"Mean over seeds, on {len(table):,} rows:\n{mean.round(3).to_string()}")

    test, predicted = folder / "test.csv", folder / "predicted.csv"
    table[pd.read_csv(folder / "0/splits.csv")["split"] == "test"].to_csv(test, index=False)
    predict_file(folder / "0", test, predicted)
    audit = measured("audit", predicted, *_COLUMNS, "--prediction=prediction").result
    checks = {
        "the gap is at least halved": mean["gap_rms"]
        <= LARGEST_SHARE_OF_GAP * mean["plain gap_rms"],
        f"macro-F1 is above {LEAST_F1}": mean["macro_f1"] > LEAST_F1,
        "predict and audit agree with fit": all(
            audit[name] == results[0][name] for name in ("intervals", "cells")
        ),
    }
    for claim, holds in checks.items():
        print(f"{'yes' if holds else 'NO'}: {claim}")
    return all(checks.values())


def main() -> None:
    with one_message(), tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if run(Path(folder)) else 1)


if __name__ == "__main__":
    main()
