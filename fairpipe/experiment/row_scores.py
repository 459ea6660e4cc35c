"""Write stored runs as Parquet: a line for each run and row, with its scores and configuration."""

import argparse
import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError, exit_on_user_error
from fairpipe.progress import say
from fairpipe.search.runs import Run, load_runs
from fairpipe.storage import atomic_file


def write_row_scores(
    path: Path, out: Path, methods: Collection[str] = (), *, chosen_only: bool = False
) -> int:
    """Write the runs of `methods` (by default, all) to `out`, and return their number."""
    if out.suffix != ".parquet":
        raise FairpipeError(f"cannot write {out}. Name a file that ends in .parquet.")
    try:
        runs, header, arrays = load_runs(path)
        arrays = _rows_of_format_2(path, header["source"]["dataset"]) | arrays
    except (OSError, KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise FairpipeError(
            f"cannot read runs from {path} ({error}). "
            "Name an .npz file of runs, such as those under data/<profile>/runs/."
        ) from None
    present = dict.fromkeys(run.method for run in runs)
    if missing := [method for method in methods if method not in present]:
        raise FairpipeError(f"{path} has no runs of {missing[0]}. It has {', '.join(present)}.")
    runs = [run for run in runs if run.method in (methods or present)]
    runs = [run for run in runs if _chosen_by(run, header) or not chosen_only]
    if not runs:
        raise FairpipeError(f"no rule chose any of these runs of {path}. Drop --chosen.")

    schema = _table(runs[0], "dev", header, arrays).schema
    with atomic_file(out) as scratch, pq.ParquetWriter(scratch, schema) as writer:
        for run in runs:
            for split in "dev", "test", "pool":
                if split in run.predictions and f"truth/{split}" in arrays:
                    writer.write_table(_table(run, split, header, arrays))
    return len(runs)


def _chosen_by(run: Run, header: dict[str, Any]) -> str:
    choices = header["choices"]  # rule -> method -> {"config": the chosen one}
    chosen = {rule: choices[rule].get(run.method, {}).get("config") for rule in choices}
    return ";".join(rule for rule in chosen if chosen[rule] == run.config)


def _table(run: Run, split: str, header: dict[str, Any], arrays: dict[str, Any]) -> pa.Table:
    """One run's rows in one split. Columns that older run files lack are null."""
    source, draw = header["source"], header.get("draw", {"repeat": 0})
    labels, groups = arrays[f"truth/{split}"]
    count, classes = len(labels), pa.array(source["class_names"])
    corpus_rows, logits = arrays.get(f"rows/{split}", []), run.scores.get(split)
    columns = {
        "setting": pa.repeat(source["setting"], count),
        "method": pa.repeat(run.method, count),
        "config": pa.repeat(json.dumps(run.config, sort_keys=True), count),
        "chosen_by": pa.repeat(_chosen_by(run, header), count),
        "status": pa.repeat(run.status, count),
        "seed": pa.repeat(run.seed, count),
        "repeat": pa.repeat(draw["repeat"], count),
        "fold": pa.repeat(pa.scalar(draw.get("fold"), pa.int64()), count),
        "split": pa.repeat(split, count),
        "row": np.arange(count),
        "corpus_row": pa.array(corpus_rows if len(corpus_rows) == count else [None] * count, "i8"),
        "label": classes.take(labels),
        "group": pa.array(source["group_names"]).take(pa.array(groups, mask=groups < 0)),
        "prediction": classes.take(run.predictions[split]),
    }
    for index, name in enumerate(source["class_names"]):
        column = [None] * count if logits is None else logits[:, index].astype(np.float32)
        columns[f"logit_{name}"] = pa.array(column, pa.float32())
    return pa.table(columns)


def _rows_of_format_2(path: Path, dataset: str) -> dict[str, np.ndarray]:
    """Read the row ids that run files of format version 2 keep in splits/, beside runs/."""
    for folder in path.resolve().parents[:4]:
        if (file := folder / "splits" / f"{dataset}.npz").is_file():
            with np.load(file) as archive:
                keys = [key for key in archive if key.startswith(f"{path.stem}/")]
                return {key.replace(path.stem, "rows", 1): archive[key] for key in keys}
    return {}


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("runs", type=Path, help="an .npz file under data/<profile>/runs/")
    parser.add_argument("out", type=Path, help="a .parquet file")
    parser.add_argument("--method", action="append", default=[], help="only these; may be repeated")
    parser.add_argument("--chosen", action="store_true", help="only the runs that a rule chose")
    args = parser.parse_args()
    with exit_on_user_error():
        count = write_row_scores(args.runs, args.out, args.method, chosen_only=args.chosen)
    say(f"Runs written to {args.out}: {count}")


if __name__ == "__main__":
    main()
