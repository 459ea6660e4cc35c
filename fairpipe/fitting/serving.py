"""Applying a model to new rows, from a file or a data frame."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairpipe.data.columns import GroupColumns
from fairpipe.data.inputs import Inputs
from fairpipe.data.score_columns import ScoreColumns
from fairpipe.errors import FairpipeError
from fairpipe.fitting.calibrated import joined_texts
from fairpipe.fitting.model import Model
from fairpipe.hardware import device_name
from fairpipe.progress import say
from fairpipe.tables import MISSING, TableReader, joined_groups
from fairpipe.tables.bins import binned
from fairpipe.tables.categories import codes_among
from fairpipe.tables.columns import RowBatch
from fairpipe.tables.features import column_offsets
from fairpipe.tables.strings import casefold_key, quoted

_MAX_VALUE = 1e30  # for models of format 1, which compute in float32
_MIN_UNUSUAL_ROWS = 10  # a warning about the scores' range needs more rows than this


class PredictionPass:
    """One pass of prediction over some rows. It counts problems in them, which `notes` reports."""

    def __init__(self, model: Model, device: str) -> None:
        self.model, self._device, self._encoder = model, device, None
        if model.columns.encoder:
            from fairpipe.fitting.text_encoder import TextEncoder

            self._encoder = TextEncoder.model_validate(model.columns.encoder).load(device)
        self.rows = self._truncated = self._unusual_scores = 0
        self._unknown_groups: Counter[str] = Counter()
        self.lacking: Counter[str] = Counter()  # rows with no text, score or known group

    def read(self, file: TableReader, batch: RowBatch) -> tuple[Inputs, np.ndarray]:
        """Return the inputs, without embeddings, and a mask of the rows that can be predicted."""
        columns, lacking = self.model.columns, {}
        texts = scores = groups = None
        table = self._table(file, batch) if columns.features else None
        if columns.texts:
            texts = np.array([file.texts(batch, name) for name in columns.texts], object).T
            if not (columns.features or columns.scores):
                lacking["text"] = np.array([not casefold_key("".join(row)) for row in texts])
        if columns.scores:
            scores = self._scores(file, batch, columns.scores)
            lacking["score"] = np.isnan(scores).any(axis=1)
        if columns.groups:
            groups = self._groups(file, batch, columns.groups)
            # Models of format 2, which have no `usual_range`, average over the groups instead.
            if columns.scores and columns.scores.usual_range:
                lacking["known group"] = groups == MISSING
        self.rows += len(batch)
        self.lacking += Counter({what: int(rows.sum()) for what, rows in lacking.items()})
        inputs = Inputs(table, columns.levels, texts=texts, scores=scores, groups=groups)
        return inputs, ~np.any([np.zeros(len(batch), bool), *lacking.values()], axis=0)

    def decide(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Embed the texts if the model needs that, then call `Model.decide`."""
        if transformer := self.model.finetuned:
            self._truncated += transformer.count_truncated(joined_texts(inputs))
        elif self._encoder and inputs.texts is not None:
            self._truncated += self._encoder.count_truncated(list(inputs.texts.flat))
            inputs = with_vectors(inputs, self._encoder.encode)
        return self.model.decide(inputs, self._device)

    def notes(self) -> list[str]:
        """Return warnings after the last batch. Raise if no row's group is known to the model."""
        groups, scores = self.model.columns.groups, self.model.columns.scores
        notes = truncation_notes(self._truncated)
        if groups and self._unknown_groups:
            names = [name for name in self._unknown_groups if name]
            holds = f"holds {quoted(names)}" if names else "is empty"
            issue = f"{quoted(groups.columns)} {holds}, and the model knows {quoted(groups.names)}"
            if self._unknown_groups.total() == self.rows:
                raise FairpipeError(f"no row has a group that the model can use: {issue}.")
            notes += [issue] if names else []
        are_mostly_unusual = self._unusual_scores > max(self.rows / 2, _MIN_UNUSUAL_ROWS)
        if scores and scores.usual_range and are_mostly_unusual:
            low, high = scores.usual_range
            notes.append(
                f"{self._unusual_scores:,} of {self.rows:,} rows have scores outside the range of "
                f"98% of the repaired ones, {low:.4g} to {high:.4g}. Check that they come from the "
                "same model, on the same scale"
            )
        for what, rows in self.lacking.items():
            notes.append(f"{rows:,} row(s) have no {what}, and so no prediction")
        return notes

    def _table(self, file: TableReader, batch: RowBatch) -> np.ndarray:
        features = self.model.columns.features
        table = file.features(batch, features)
        if self.model.columns.rejects_missing:
            issue = f"is empty, NaN or over {_MAX_VALUE:g}. Fill in the value, or fit again."
            parts = np.split(table, column_offsets(features)[1:], axis=1)
            for feature, values in zip(features, parts, strict=True):
                file.refuse(~(np.abs(values) <= _MAX_VALUE).all(axis=1), batch, feature.name, issue)
        return table

    def _scores(self, file: TableReader, batch: RowBatch, scores: ScoreColumns) -> np.ndarray:
        values = np.column_stack([file.numbers(batch, name) for name in scores.columns])
        if not scores.knots:
            issue = "is not in the range from 0 to 1, as the repaired scores were."
            for name, column in zip(scores.columns, values.T, strict=True):
                file.refuse(abs(column - 0.5) > 0.500001, batch, name, issue)
        low, high = scores.usual_range or (-np.inf, np.inf)
        self._unusual_scores += int(((values < low) | (values > high)).all(axis=1).sum())
        return values

    def _groups(self, file: TableReader, batch: RowBatch, groups: GroupColumns) -> np.ndarray:
        parts = [
            binned(file.numbers(batch, name), groups.bins[name], name)
            if name in groups.bins
            else file.categories(batch, name)
            for name in groups.columns
        ]
        row_groups = joined_groups(parts)
        codes, names = codes_among(row_groups, groups.names), [*row_groups.names, ""]
        self._unknown_groups.update(names[code] for code in row_groups.codes[codes == MISSING])
        return codes


def device_for(requested: str, can_use_gpu: bool) -> str:
    """Resolve the device and print any GPU. A named device is validated even if it is not used."""
    device = device_name(requested) if can_use_gpu or requested != "auto" else "cpu"
    if device != "cpu":
        say(f"Device: {device}" if can_use_gpu else f"No part of this model runs on {device}")
    return device if can_use_gpu else "cpu"


def with_vectors(inputs: Inputs, vectors_of: Callable[[list[str]], np.ndarray]) -> Inputs:
    """Return the inputs with the embeddings of their text columns, concatenated."""
    assert inputs.texts is not None
    vectors = [vectors_of(column.tolist()) for column in inputs.texts.T]
    return replace(inputs, vectors=vectors[0] if len(vectors) == 1 else np.hstack(vectors))


def truncation_notes(truncated: int) -> list[str]:
    note = f"{truncated:,} text(s) are longer than the encoder reads, and were truncated"
    return [note] if truncated else []
