"""New rows as a saved model's inputs, from a file's batches or from a data frame alike."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.fitting.source import Groups, Source, recode
from fairpipe.tables import Categories, TableFile, joined_groups
from fairpipe.tables.bins import binned
from fairpipe.tables.categories import CategoryReader
from fairpipe.tables.columns import Batch
from fairpipe.tables.features import FeatureReader, first_places
from fairpipe.tables.headers import folded, listed
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.spellings import NO_WORDS

_LARGEST = 1e30  # for format 1, which computes in float32


class InputReader:
    """Without a file, a batch holds `source.columns` in order."""

    def __init__(self, source: Source, file: TableFile | None = None) -> None:
        self._source, self._file = source, file
        self._missing = file.missing if file else NO_WORDS
        self._places = {
            name: file.position(name) if file else place
            for place, name in enumerate(source.columns)
        }
        features = {self._places[one.name]: one.name for one in source.features}
        self._numbers = file.number_reader(features) if file else NumberReader("", features, ",")
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)

    def read(self, batch: Batch) -> tuple[Inputs, np.ndarray]:
        """The inputs, but for an encoder's vectors, and which rows have enough to predict from."""
        source, inputs, present = self._source, Inputs(), np.ones(len(batch), bool)
        if source.features:
            inputs = replace(inputs, table=self._table(batch), levels=source.levels)
        if source.texts:
            texts = np.array([self._texts(batch, name) for name in source.texts], object).T
            inputs = replace(inputs, texts=texts)
            if not (source.features or source.scores):
                present = np.array([bool(folded("".join(row))) for row in texts])
        if source.scores:
            values = np.column_stack([self._score(batch, name) for name in source.scores.columns])
            inputs = replace(inputs, scores=source.scores.logits(values))
            present = ~np.isnan(values).any(axis=1)
        if source.groups:
            inputs = replace(inputs, groups=self._groups(batch, source.groups))
        return inputs, present

    def finish(self) -> list[str]:
        """Notes. It may still refuse the file's numbers."""
        return self._numbers.finish() + [
            f"column {name!r}: {unseen.total():,} row(s) hold a category that the model does not "
            f"know ({listed(list(unseen))}), which was read as missing"
            for name, unseen in self._unseen.items()
            if unseen
        ]

    def _texts(self, batch: Batch, name: str) -> list[str]:
        place = self._places[name]
        return list(self._file.texts(batch, place) if self._file else batch.columns[place].texts())

    def _table(self, batch: Batch) -> np.ndarray:
        wanted = self._source.features
        kinds = {self._places[one.name]: one.categories is not None for one in wanted}
        reader = FeatureReader(self._numbers, self._missing, kinds)
        reader.add(batch)
        table, columns = reader.finish()
        for fitted, found, start in zip(wanted, columns, first_places(columns), strict=True):
            cells = table[:, start : start + found.width]
            if found.width != fitted.width:
                raise FairpipeError(
                    f"column {fitted.name!r} holds {found.width} number(s) a row, but the model "
                    f"was fitted on {fitted.width}. Make the features as they were for fitting."
                )
            if fitted.categories is not None:
                unseen = recode(cells[:, 0], found.categories or (), fitted.categories)
                self._unseen[fitted.name].update(unseen)
            elif self._source.refuses_gaps:
                fault = f"is empty, NaN or over {_LARGEST:g}. Fill in the value, or fit again."
                faulty = ~(np.abs(cells) <= _LARGEST).all(axis=1)
                self._numbers.refuse(faulty, batch, self._places[fitted.name], fault)
        return table

    def _score(self, batch: Batch, name: str) -> np.ndarray:
        values = self._numbers.read_column(batch, self._places[name], name)
        if self._source.scores and not self._source.scores.knots:
            fault = "is not from 0 to 1, as the repaired scores were. Give the same model's."
            self._numbers.refuse(abs(values - 0.5) > 0.500001, batch, self._places[name], fault)
        return values

    def _groups(self, batch: Batch, groups: Groups) -> np.ndarray:
        def column(name: str) -> Categories:
            if name in groups.bins:
                numbers = self._numbers.read_column(batch, self._places[name], name)
                return binned(numbers, groups.bins[name], name)
            reader = CategoryReader(name, self._missing)
            reader.add(batch.columns[self._places[name]])
            return reader.finish()

        joined = joined_groups(list(map(column, groups.columns)))
        codes = np.where(joined.codes < 0, np.nan, joined.codes)
        self._unseen[joined.column].update(recode(codes, joined.names, groups.names))
        return np.nan_to_num(codes, nan=-1).astype(int)
