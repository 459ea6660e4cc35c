"""Write stored runs as Parquet: a line for each run and row, with its scores and configuration."""

import argparse
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.errors import FairpipeError, one_message
from fairpipe.experiment.run_files import RunFile
from fairpipe.progress import say
from fairpipe.search.runs import Run
from fairpipe.storage import atomic_file


def write_row_scores(
    runs_file: Path, out: Path, methods: Collection[str] = (), *, chosen_only: bool = False
) -> int:
    """Returns the number of runs. With no `methods`, every method's are written."""
    if out.suffix != ".parquet":
        raise FairpipeError(f"cannot write {out}. Name a file that ends in .parquet.")
    stored = RunFile.load(runs_file)
    present = dict.fromkeys(run.method for run in stored.runs)
    if missing := [method for method in methods if method not in present]:
        raise FairpipeError(
            f"{runs_file} has no runs of {', '.join(missing)}. It has {', '.join(present)}."
        )
    runs = [run for run in stored.runs if not methods or run.method in methods]
    runs = [run for run in runs if not chosen_only or stored.rules(run)]
    if not runs:
        raise FairpipeError(f"no rule chose any of these runs of {runs_file}. Drop --chosen.")

    schema = _schema(stored.source["class_names"])
    with atomic_file(out) as scratch, pq.ParquetWriter(scratch, schema) as writer:
        for run in runs:
            for split in (split for split in stored.truth if split in run.predictions):
                writer.write_table(_table(stored, run, split, schema))
    return len(runs)


def _schema(class_names: list[str]) -> pa.Schema:
    words = dict.fromkeys(("setting", "method", "config", "chosen_by", "status"), pa.string())
    numbers = dict.fromkeys(("seed", "repeat", "fold"), pa.int64())
    rows = {"split": pa.string(), "row": pa.int64(), "corpus_row": pa.int64()}
    names = dict.fromkeys(("label", "group", "prediction"), pa.string())
    logits = {f"logit_{name}": pa.float32() for name in class_names}
    return pa.schema(words | numbers | rows | names | logits)


def _table(stored: RunFile, run: Run, split: str, schema: pa.Schema) -> pa.Table:
    source, (labels, groups) = stored.source, stored.truth[split]
    constants = stored.draw | {
        "setting": source["setting"],
        "method": run.method,
        "config": json.dumps(run.config, sort_keys=True),
        "chosen_by": ";".join(stored.rules(run)),
        "status": run.status,
        "seed": run.seed,
        "split": split,
    }
    count, classes = len(labels), pa.array(source["class_names"])
    columns = {
        "row": np.arange(count),
        "label": classes.take(labels),
        "group": pa.array(source["group_names"]).take(pa.array(groups, mask=groups < 0)),
        "prediction": classes.take(run.predictions[split]),
    }
    if len(stored.rows.get(split, [])) == count:
        columns["corpus_row"] = stored.rows[split]
    if split in run.scores:
        logits = zip(source["class_names"], run.scores[split].T.astype(np.float32), strict=True)
        columns |= {f"logit_{name}": column for name, column in logits}
    for field in schema:
        if field.name not in columns:  # what was not stored is null
            columns[field.name] = pa.repeat(pa.scalar(constants.get(field.name), field.type), count)
    return pa.table(columns, schema=schema)


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("runs", type=Path, help="an .npz file under data/<profile>/runs/")
    parser.add_argument("out", type=Path, help="a .parquet file")
    parser.add_argument("--method", action="append", default=[], help="only these; may be repeated")
    parser.add_argument("--chosen", action="store_true", help="only the runs that a rule chose")
    given = parser.parse_args()
    with one_message():
        count = write_row_scores(given.runs, given.out, given.method, chosen_only=given.chosen)
    say(f"Runs written to {given.out}: {count}")


if __name__ == "__main__":
    main()
