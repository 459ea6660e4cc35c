"""`fairpipe fit` on generated tables of 12 classes and 5 groups: its time and its peak memory.

    python -m benchmarks.fit [--rows N] [--many-rows N] [--method NAME]

The vectors are as wide as the default encoder's. The texts go through `--encoder hashing`, so
no transformer runs.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.command import measured
from fairpipe.tables.arrow import ArrowColumn
from fairpipe.tables.columns import Column
from fairpipe.tables.writing import write_table

CLASSES, GROUPS, WIDTH = 12, 5, 384
_CHUNK_ROWS = 10_000
_INPUTS = {"vectors": ["--features=vector"], "texts": ["--text=text", "--encoder=hashing"]}


def generated_batches(rows: int) -> Iterator[list[Column]]:
    rng = np.random.default_rng(0)
    shares = 0.8 ** np.arange(CLASSES)
    for start in range(0, rows, _CHUNK_ROWS):
        count = min(_CHUNK_ROWS, rows - start)
        labels = rng.choice(CLASSES, count, p=shares / shares.sum())
        groups = np.where(
            rng.random(count) < 0.5, labels % GROUPS, rng.integers(GROUPS, size=count)
        )
        vectors = rng.standard_normal((count, WIDTH), dtype=np.float32)
        for column in (labels, CLASSES + groups):
            vectors[np.arange(count), column] += 3
        texts = [" ".join(f"w{word}" for word in np.flatnonzero(row > 1.5)) for row in vectors]
        lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), WIDTH)
        yield [ArrowColumn(pa.array(column)) for column in (labels, groups, texts, lists)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--many-rows", type=int, default=300_000)
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    targets = {options.rows: "20,000 rows in 120 s", options.many_rows: "300,000 rows in 4 GB"}
    for rows, target in targets.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.parquet")
            write_table(path, ["label", "group", "text", "vector"], generated_batches(rows))
            common = ["--label=label", "--group=group", f"--method={options.method}"]
            for kind, inputs in _INPUTS.items():
                run = measured("fit", path, *common, *inputs, f"--out={folder}/{kind}")
                gaps = (
                    f"gap_rms {run.result['plain']['gap_rms']:.3f} to {run.result['gap_rms']:.3f}"
                )
                print(f"{rows:,} {kind}: {run}; {gaps} (target: {target})", flush=True)


if __name__ == "__main__":
    main()
