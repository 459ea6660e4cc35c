"""`fairpipe predict`: adding a model's predictions to a table, batch by batch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fairpipe.data.columns import InputColumns
from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.fitting.model import Model
from fairpipe.fitting.model_folder import MANIFEST, SPLITS_FILE
from fairpipe.fitting.serving import PredictionPass, device_for
from fairpipe.progress import progress_bar
from fairpipe.tables import DEFAULT_OPTIONS, ReadOptions, TableReader, refuse_overwriting
from fairpipe.tables.columns import Column
from fairpipe.tables.notes import say_notes
from fairpipe.tables.strings import casefold_key, quoted
from fairpipe.tables.writing import DELIMITERS, write_table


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
    if not model.columns.names:
        raise FairpipeError(
            f"the model in {folder} was fitted in Python on inputs that are no table's columns. "
            "Open it with fairpipe.load, and call its predict."
        )
    options = model.columns.reading.for_new_rows(options)
    file = TableReader(path, model.columns.names, every_column=True, options=options)
    added = [f"{prefix}prediction", *(f"{prefix}probability_{name}" for name in model.classes)]
    if taken := [
        name for name in file.header.names if casefold_key(name) in set(map(casefold_key, added))
    ]:
        raise FairpipeError(
            f"{file.path} already has the column(s) {quoted(taken, 3)}. Add --prefix new_ to "
            "keep both."
        )
    serving = PredictionPass(model, device_for(device, model.has_transformer))
    # A delimited file has no types, so there a label is spelt as it was in the training file.
    labels = model.classes if out.suffix.lower() in DELIMITERS else model.typed_classes
    batches = _with_predictions(file, serving, labels)
    # Copying a delimited file adds no risk, but text from a typed format could become a formula.
    escape_formulas = escape_formulas or not file.is_delimited
    if formulas := write_table(out, [*file.header.names, *added], batches, escape_formulas):
        done = "so each was given a leading apostrophe"
        advice = "as they were kept as typed. Write .xlsx, or add --escape-formulas"
        risk = f"{formulas:,} cell(s) of {out} would run as formulas in a spreadsheet"
        say_notes([f"{risk}, {done if escape_formulas else advice}"])
    return serving.rows


def _with_predictions(
    file: TableReader, serving: PredictionPass, labels: Sequence[object]
) -> Iterator[list[Column]]:
    with progress_bar("Predicting", None, " rows") as bar:
        for batch in file.batches():
            inputs, usable = serving.read(file, batch)
            inputs = _as_fitted(inputs[usable], serving.model.columns)
            scores, probabilities = np.full((2, len(batch), len(labels)), np.nan)
            scores[usable], probabilities[usable] = serving.decide(inputs)
            predictions = np.ma.array(np.array(labels)[scores.argmax(axis=1)], mask=~usable)
            yield [*batch.columns.values(), *map(Column, [predictions, *probabilities.round(6).T])]
            bar.update(len(batch))
    say_notes(file.notes() + serving.notes())  # either call may still raise


def _as_fitted(inputs: Inputs, columns: InputColumns) -> Inputs:
    """Convert the inputs to the kind of container that a wrapped estimator was fitted on."""
    if not columns.wrapped:
        return inputs
    if inputs.texts is not None:
        return Inputs(raw=inputs.texts[:, 0])
    import pandas as pd

    is_frame = columns.wrapped == "frame"
    return Inputs(
        raw=pd.DataFrame(inputs.table, columns=columns.names) if is_frame else inputs.table
    )
