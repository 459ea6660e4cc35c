"""Applying a model to new rows, from a file or a data frame alike."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.data.source import GroupColumns, ScoreColumns
from fairpipe.errors import FairpipeError
from fairpipe.fitting.head import joined_texts
from fairpipe.fitting.model import Model
from fairpipe.tables import MISSING, TableFile, joined_groups
from fairpipe.tables.bins import binned
from fairpipe.tables.categories import codes_among
from fairpipe.tables.columns import Batch
from fairpipe.tables.features import first_places
from fairpipe.tables.headers import folded, listed

_LARGEST = 1e30  # for format 1, which computes in float32
_ROWS_FOR_A_RANGE = 10


class Serving:
    """One pass over some rows. It keeps count of what was amiss with them, for `notes`."""

    def __init__(self, model: Model, device: str) -> None:
        self.model, self._device, self._encoder = model, device, None
        if model.source.encoder:
            from fairpipe.fitting.text_encoder import TextEncoder

            self._encoder = TextEncoder.model_validate(model.source.encoder).load(device)
        self._rows = self._truncated = self._unusual_scores = 0
        self._unknown_groups: Counter[str] = Counter()
        self.lacking: Counter[str] = Counter()  # rows with no text, score or known group

    def read(self, file: TableFile, batch: Batch) -> tuple[Inputs, np.ndarray]:
        """The inputs, but for an encoder's vectors, and which rows can be predicted."""
        source, inputs, lacking = self.model.source, Inputs(), {}
        if source.features:
            inputs = replace(inputs, table=self._table(file, batch), levels=source.levels)
        if source.texts:
            texts = np.array([file.texts(batch, name) for name in source.texts], object).T
            inputs = replace(inputs, texts=texts)
            if not (source.features or source.scores):
                lacking["text"] = np.array([not folded("".join(row)) for row in texts])
        if source.scores:
            inputs = replace(inputs, scores=(scores := self._scores(file, batch, source.scores)))
            lacking["score"] = np.isnan(scores).any(axis=1)
        if source.groups:
            inputs = replace(inputs, groups=(groups := self._groups(file, batch, source.groups)))
            if source.scores and source.scores.usual_range:  # format 2 averages over the groups
                lacking["known group"] = groups == MISSING
        self._rows += len(batch)
        self.lacking += Counter({what: int(rows.sum()) for what, rows in lacking.items()})
        return inputs, ~np.any([np.zeros(len(batch), bool), *lacking.values()], axis=0)

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """As `Model.decide`, from inputs that lack the encoder's vectors."""
        if transformer := self.model.finetuned:
            self._truncated += transformer.count_truncated(joined_texts(inputs).tolist())
        elif self._encoder and inputs.texts is not None:
            self._truncated += self._encoder.count_truncated(list(inputs.texts.flat))
            inputs = with_vectors(inputs, self._encoder.encode)
        return self.model.decide(inputs, self._device)

    def notes(self) -> list[str]:
        """Call it last: it refuses rows that the model cannot have been meant for."""
        source, notes = self.model.source, truncation_notes(self._truncated)
        if source.groups and self._unknown_groups:
            found = [name for name in self._unknown_groups if name]
            problem = (
                f"{listed(source.groups.columns)} {f'holds {listed(found)}' if found else 'is empty'}, "
                f"and the model knows {listed(source.groups.names)}"
            )
            if self._unknown_groups.total() == self._rows:
                raise FairpipeError(f"no row has a group that the model can use: {problem}.")
            notes += [problem] if found else []
        is_most = self._unusual_scores > max(self._rows / 2, _ROWS_FOR_A_RANGE)
        if source.scores and source.scores.usual_range and is_most:
            low, high = source.scores.usual_range
            notes.append(
                f"{self._unusual_scores:,} of {self._rows:,} rows have scores outside the range of "
                f"98% of the repaired ones, {low:.4g} to {high:.4g}. Check that they come from the "
                "same model, on the same scale"
            )
        return notes + [
            f"{rows:,} row(s) have no {what}, and so no prediction"
            for what, rows in self.lacking.items()
        ]

    def _table(self, file: TableFile, batch: Batch) -> np.ndarray:
        source = self.model.source
        table = file.features(batch, source.features)
        if source.refuses_gaps:
            fault = f"is empty, NaN or over {_LARGEST:g}. Fill in the value, or fit again."
            parts = np.split(table, first_places(source.features)[1:], axis=1)
            for column, cells in zip(source.features, parts, strict=True):
                file.refuse(~(np.abs(cells) <= _LARGEST).all(axis=1), batch, column.name, fault)
        return table

    def _scores(self, file: TableFile, batch: Batch, scores: ScoreColumns) -> np.ndarray:
        values = np.column_stack([file.numbers(batch, name) for name in scores.columns])
        if not scores.knots:
            fault = "is not in the range from 0 to 1, as the repaired scores were."
            for name, column in zip(scores.columns, values.T, strict=True):
                file.refuse(abs(column - 0.5) > 0.500001, batch, name, fault)
        low, high = scores.usual_range or (-np.inf, np.inf)
        self._unusual_scores += int(((values < low) | (values > high)).all(axis=1).sum())
        return values

    def _groups(self, file: TableFile, batch: Batch, groups: GroupColumns) -> np.ndarray:
        parts = [
            binned(file.numbers(batch, name), groups.bins[name], name)
            if name in groups.bins
            else file.categories(batch, name)
            for name in groups.columns
        ]
        given = joined_groups(parts)
        codes, names = codes_among(given, groups.names), [*given.names, ""]
        self._unknown_groups.update(names[code] for code in given.codes[codes == MISSING])
        return codes


def with_vectors(inputs: Inputs, vectors_of: Callable[[list[str]], np.ndarray]) -> Inputs:
    """Each text column's vectors, side by side."""
    assert inputs.texts is not None
    vectors = [vectors_of(column.tolist()) for column in inputs.texts.T]
    return replace(inputs, vectors=vectors[0] if len(vectors) == 1 else np.hstack(vectors))


def truncation_notes(truncated: int) -> list[str]:
    note = f"{truncated:,} text(s) are longer than the encoder reads, and were truncated"
    return [note] if truncated else []
