"""`fairpipe predict`: a table, batch by batch, with a model's columns added."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.data.source import InputColumns
from fairpipe.errors import FairpipeError
from fairpipe.fitting.device import announced_device
from fairpipe.fitting.model import MANIFEST, SPLITS_FILE, Model
from fairpipe.fitting.serving import Serving
from fairpipe.progress import progress_bar
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions, TableFile, refuse_overwriting
from fairpipe.tables.columns import Batch, Column
from fairpipe.tables.headers import folded, listed
from fairpipe.tables.notes import say_notes
from fairpipe.tables.writing import write_table

_ROWS_AT_ONCE = 8192  # trees take a while to unpack, however few the rows
_DECIMALS = 6


def predict_file(
    folder: Path,
    path: Path,
    out: Path,
    prefix: str = "",
    options: ReadOptions = DEFAULT_OPTIONS,
    escape_formulas: bool = False,
    device: str = "auto",
    trusted: Sequence[str] = (),
) -> int:
    """Write every row of `path` to `out` with its prediction; return how many there were."""
    refuse_overwriting([path, folder / MANIFEST, folder / SPLITS_FILE], [out])
    model = Model.load(folder, trusted)
    source = model.source
    if not source.columns:
        raise FairpipeError(
            f"the model in {folder} was fitted in Python on inputs that are no table's columns. "
            "Open it with fairpipe.load, and call its predict."
        )
    file = TableFile(
        path, source.columns, every_column=True, options=source.reading.for_new_rows(options)
    )
    added = [f"{prefix}prediction", *(f"{prefix}probability_{name}" for name in model.classes)]
    if taken := [name for name in file.header.names if folded(name) in set(map(folded, added))]:
        raise FairpipeError(
            f"{file.path} already has the column(s) {listed(taken, 3)}. Add --prefix new_ to "
            "keep both."
        )
    serving, rows = Serving(model, announced_device(device, model.has_transformer)), 0
    # A delimited file has no types, so there a label is spelt as it was in the training file.
    labels = model.classes if out.suffix.lower() in (".csv", ".tsv") else model.typed_classes

    def results(batches: list[Batch]) -> Iterator[Sequence[Column]]:
        each, presence = zip(*(serving.read(file, batch) for batch in batches), strict=True)
        present = np.concatenate(presence)
        parts = {name: np.concatenate([own.parts[name] for own in each]) for name in each[0].parts}
        inputs = replace(each[0], **parts)[present]
        scores, chances = np.full((2, len(present), len(labels)), np.nan)
        scores[present], chances[present] = serving.decide(_as_given(inputs, source))
        ends = np.cumsum(list(map(len, batches)))
        for batch, end in zip(batches, ends, strict=True):
            own = slice(end - len(batch), end)
            yield [*batch.columns.values(), *_columns(labels, scores[own], chances[own])]

    def every_batch() -> Iterator[Sequence[Column]]:
        nonlocal rows
        with progress_bar("Predicting", None, " rows") as bar:
            for batches in _gathered(file.batches()):
                yield from results(batches)
                rows += (count := sum(map(len, batches)))
                bar.update(count)
        say_notes(file.notes() + serving.notes())  # either may still refuse the file

    if formulas := write_table(out, [*file.header.names, *added], every_batch(), escape_formulas):
        done = "so each was given a leading apostrophe"
        cure = "as they were kept as typed. Write .xlsx, or add --escape-formulas"
        risk = f"{formulas:,} cell(s) of {out} would run as formulas in a spreadsheet"
        say_notes([f"{risk}, {done if escape_formulas else cure}"])
    return rows


def _gathered(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= min(_ROWS_AT_ONCE, 2**20 // len(batch.columns)):
            yield waiting
            waiting = []
    if waiting:
        yield waiting


def _as_given(inputs: Inputs, source: InputColumns) -> Inputs:
    """A wrapped estimator gets what it was fitted on."""
    if not source.wrapped:
        return inputs
    if inputs.texts is not None:
        return Inputs(raw=inputs.texts[:, 0])
    if source.wrapped == "array":
        return Inputs(raw=inputs.table)
    import pandas as pd

    return Inputs(raw=pd.DataFrame(inputs.table, columns=source.columns))


def _columns(labels: Sequence[object], scores: np.ndarray, chances: np.ndarray) -> list[Column]:
    predictions = np.ma.array(np.array(labels)[scores.argmax(axis=1)], mask=np.isnan(scores[:, 0]))
    return [Column(predictions), *map(Column, chances.round(_DECIMALS).T)]
