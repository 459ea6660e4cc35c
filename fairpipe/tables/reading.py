"""Reading a table from a file of any format or a data frame, batch by batch or whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.tables.categories import MISSING, Categories, CategoryReader, codes_among
from fairpipe.tables.columns import Column, RowBatch
from fairpipe.tables.delimited import DelimitedSource
from fairpipe.tables.features import FeatureColumn, FeatureReader, feature_matrix
from fairpipe.tables.files import InputFile
from fairpipe.tables.identifiers import identifier_codes, identifier_hashes
from fairpipe.tables.json_files import JSON_SUFFIXES, JsonSource
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.options import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.source import Source
from fairpipe.tables.spellings import MissingWords, na_like_notes, na_like_values
from fairpipe.tables.strings import casefold_key, encodable, normalised_name, quoted

_OTHER_SPREADSHEETS = re.compile(rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}mimetype", re.DOTALL)
_JSON_START = re.compile(rb'[\xef\xbb\xbf\xfe\xff\s]*(\{\s*"|\[\s*[{\[])')


class TableReader:
    """An open table: a path, a data frame or a dict of columns.

    In a file, the header is found by looking for the `wanted` column names.
    """

    def __init__(
        self,
        source: Any,
        wanted: Sequence[str],
        every_column: bool = False,
        options: ReadOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.input = InputFile(Path(source)) if isinstance(source, str | PathLike) else None
        if self.input:
            self._source = _open_file(self.input, options, wanted, every_column)
            if every_column:  # `predict` has a high overhead for each batch, so use larger ones
                self._source.cells_per_batch *= 16
        else:
            from fairpipe.tables.arrays import FrameSource  # spares the CLI importing narwhals

            self._source = FrameSource(source)
        self.path, self.header = self._source.path, self._source.header
        self.is_delimited = isinstance(self._source, DelimitedSource)
        self.missing = MissingWords(options.missing)
        self.number_reader = NumberReader(self._source.delimiter, self.missing)
        self._wanted, self._every_column = wanted, every_column
        self._positions: dict[str, int] = {}
        self._duplicates: dict[int, int] = {}  # position -> that of the first column of its name
        self._na_like: dict[str, set[str]] = defaultdict(set)  # values such as NULL, by column
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)  # categories, by column

    def position(self, name: str) -> int:
        if name in self._positions:
            return self._positions[name]
        if not (found := self.header.matches(name)):
            raise FairpipeError(f"{self.path} has no column {name!r}. {self.header.advice(name)}")
        names = [self.header.names[position] for position in found]
        if len(names) > 1 and len(set(map(casefold_key, names))) > 1:
            raise FairpipeError(
                f"{self.path}: {name!r} names more than one column ({quoted(names)}). Name one."
            )
        if names[0] != name:
            self._source.notes.append(f"has no column {name!r}, so {names[0]!r} was used")
        self._duplicates |= dict.fromkeys(found[1:], found[0])
        return self._positions.setdefault(name, found[0])

    def positions(self, names: Sequence[str], exclude: Sequence[str] = ()) -> dict[int, str]:
        """Map position to name for the matching columns, less `exclude`. `*` is a wildcard."""
        excluded = {
            at for name in exclude for at in self.header.matches(name) or [self.position(name)]
        }
        firsts: dict[str, int] = {}
        for name in names:
            matches = ("*" in name and self.header.matches(name)) or [self.position(name)]
            for position in (at for at in matches if at not in excluded):
                first = firsts.setdefault(normalised_name(self.header.names[position]), position)
                if first != position:
                    self._duplicates[position] = first
        return {position: name for name, position in firsts.items()}

    def batches(self, positions: Sequence[int] | None = None) -> Iterator[RowBatch]:
        """Yield batches of rows with these columns: by default the wanted ones, or all."""
        names, duplicates = self.header.names, self._duplicates
        if positions is None:
            wanted = list(map(self.position, self._wanted))
            positions = range(len(names)) if self._every_column else wanted
        batch, file = None, str(self.path) if self.input else ""
        for batch in self._source.batches(sorted({*positions, *duplicates, *duplicates.values()})):
            for at, column in batch.columns.items():
                column.name, column.file = normalised_name(names[at]), file
                column.row_numbers = batch.row_numbers
            for later, first in duplicates.items():
                texts = (np.array(batch.columns[at].texts(), object) for at in (first, later))
                problem = f"differs from column number {first + 1}, of the same name. Rename one."
                batch.columns[later].refuse(np.not_equal(*texts), problem)
            yield batch
        if batch is None:
            raise FairpipeError(f"{self.path} has a header but no rows. Add the data below it.")
        if twice := sorted({names[first] for first in duplicates.values()}):
            self._source.notes.append(f"repeats the column(s) {quoted(twice)}, with equal values")

    def column(self, batch: RowBatch, name: str) -> Column:
        return batch.columns[self.position(name)]

    def texts(self, batch: RowBatch, name: str) -> list[str]:
        """A column's texts, with the `--missing` words replaced by empty strings."""
        texts = self.column(batch, name).texts()
        texts = ["" if text in self.missing else encodable(text) for text in texts]
        self._na_like[name].update(na_like_values(texts))
        return texts

    def hashes(self, batch: RowBatch, name: str) -> np.ndarray:
        """An identifier column's values as 64-bit hashes."""
        texts = self.column(batch, name).texts()
        self._na_like[name].update(t for t in na_like_values(texts) if t not in self.missing)
        return identifier_hashes(texts)

    def numbers(self, batch: RowBatch, name: str) -> np.ndarray:
        """A column's values as float64, with NaN for missing values."""
        return self.number_reader.scalars(self.column(batch, name))

    def categories(self, batch: RowBatch, name: str) -> Categories:
        reader = CategoryReader(name, self.missing, limit=np.inf)
        reader.add(self.column(batch, name))
        return reader.finish()

    def features(self, batch: RowBatch, fitted: Sequence[FeatureColumn]) -> np.ndarray:
        """The matrix [rows, width] of a model's `fitted` columns. An unknown category is NaN."""
        parts = []
        for feature in fitted:
            column = self.column(batch, feature.name)
            if feature.categories is None:
                parts.append(self.number_reader.vectors(column))
                if (width := parts[-1].shape[1]) != feature.width:
                    raise FairpipeError(
                        f"column {feature.name!r} holds {width} number(s) a row, but the model was "
                        f"fitted on {feature.width}. Make the features as they were for fitting."
                    )
                continue
            observed = self.categories(batch, feature.name)
            codes = codes_among(observed, feature.categories)
            for code in observed.codes[(codes == MISSING) & (observed.codes != MISSING)]:
                self._unseen[feature.name][observed.names[code]] += 1
            parts.append(np.where(codes == MISSING, np.nan, codes)[:, None])
        return feature_matrix(*parts)

    def refuse(self, faulty: np.ndarray, batch: RowBatch, name: str, fault: str) -> None:
        """Raise for the first faulty row of a column, if there is one."""
        self.column(batch, name).refuse(faulty, fault)

    def notes(self) -> list[str]:
        """Notes on what was assumed or skipped. Call last: it raises on ambiguous decimals."""
        notes = [f"{self.path} {note}" for note in dict.fromkeys(self._source.notes)]
        if skipped := [f"{rows:,} {why}" for why, rows in self._source.skipped.items() if rows]:
            notes.append(f"{self.path}: skipped rows: {', '.join(skipped)}")
        for name, words in self._na_like.items():
            notes += na_like_notes(name, sorted(words))
        notes += [
            f"column {name!r}: {unseen.total():,} row(s) hold a category that the model does not "
            f"know ({quoted(list(unseen))}), which was read as missing"
            for name, unseen in self._unseen.items()
        ]
        return notes + self.number_reader.finish()


@dataclass(frozen=True)
class Table:
    """The columns that `read_table` read, keyed by the names that the caller used."""

    row_numbers: np.ndarray
    texts: dict[str, list[str]]
    categories: dict[str, Categories]
    numbers: dict[str, np.ndarray]  # float64, with NaN for missing values
    identifiers: dict[str, np.ndarray]  # codes in order of first appearance, or MISSING
    features: np.ndarray  # [rows, features]; NaN is missing, and a category is its code
    feature_columns: list[FeatureColumn]
    positions: dict[str, int]  # the non-feature columns' indices; two names may share one
    notes: list[str]  # what was assumed, merged or skipped: tell the user
    input: InputFile | None  # None for a data frame
    is_delimited: bool  # CSV or TSV, whose cells are all text

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def sha256(self) -> str:
        return self.input.sha256() if self.input else ""


def read_table(
    source: Any,
    *,
    texts: Sequence[str] = (),
    categories: Sequence[str] = (),
    features: Sequence[str] = (),
    categorical: Sequence[str] = (),
    exclude: Sequence[str] = (),
    numbers: Sequence[str] = (),
    identifiers: Sequence[str] = (),
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Table:
    """Read some columns whole, from a path, a data frame or a dict of columns.

    `texts` stay as typed, `categories` and `identifiers` become codes, and `numbers` become floats.
    `features` and `categorical` (features that are categories even if numeric) become one matrix.
    In those two, `*` is a wildcard that skips columns with another role and those in `exclude`.
    """
    non_features = [*texts, *categories, *numbers, *identifiers]
    file = TableReader(source, [*non_features, *features, *categorical, *exclude], options=options)
    positions = {name: file.position(name) for name in non_features}
    matched = _feature_positions(file, [*features, *categorical], exclude, positions)
    categorical_at = file.positions(categorical, exclude)
    feature_readers = {
        at: FeatureReader(at in categorical_at, file.number_reader, file.missing) for at in matched
    }
    category_readers = {name: CategoryReader(name, file.missing) for name in categories}
    text_cells: dict[str, list[str]] = {name: [] for name in texts}
    number_chunks: dict[str, list[np.ndarray]] = {name: [] for name in numbers}
    hashes: dict[str, list[np.ndarray]] = {name: [] for name in identifiers}
    row_number_chunks = []
    for batch in file.batches([*positions.values(), *matched]):
        row_number_chunks.append(batch.row_numbers.astype(np.uint32))
        for name, cells in text_cells.items():
            cells += file.texts(batch, name)
        for name, chunks in number_chunks.items():
            chunks.append(file.numbers(batch, name))
        for name, chunks in hashes.items():
            chunks.append(file.hashes(batch, name))
        for name, category_reader in category_readers.items():
            category_reader.add(file.column(batch, name))
        for at, reader in feature_readers.items():
            reader.add(batch.columns[at])

    row_numbers = np.concatenate(row_number_chunks)
    # Each column's batches are popped, so that they are freed before the next column is joined.
    coded = {name: category_readers.pop(name).finish() for name in list(category_readers)}
    notes = [note for column in coded.values() for note in column.notes]
    kept = []
    for at, reader in feature_readers.items():
        if found := reader.finish(row_numbers):
            kept.append(found)
            notes += reader.notes
        else:
            column = f"column {matched[at]!r}" if matched[at] else "the unnamed column"
            notes.append(f"{column} holds row numbers or other ids, so it is not a feature")
    if matched and not (kept or texts):
        raise FairpipeError(
            f"{file.path}: the only feature(s), {quoted([*matched.values()])}, hold row numbers or "
            "other identifiers. Name other columns."
        )
    return Table(
        row_numbers=row_numbers,
        texts=text_cells,
        categories=coded,
        numbers={name: np.concatenate(number_chunks.pop(name)) for name in list(number_chunks)},
        identifiers={name: identifier_codes(hashes[name], options.missing) for name in hashes},
        features=feature_matrix(np.empty((len(row_numbers), 0)), *(values for _, values in kept)),
        feature_columns=[column for column, _ in kept],
        positions=positions,
        notes=file.notes() + notes,
        input=file.input,
        is_delimited=file.is_delimited,
    )


def _feature_positions(
    file: TableReader, features: Sequence[str], exclude: Sequence[str], other_roles: dict[str, int]
) -> dict[int, str]:
    named = file.positions([name for name in features if "*" not in name])
    for name, position in other_roles.items():
        if position in named:
            raise FairpipeError(
                f"{file.path}: column {name!r} has another role, so it cannot be a feature too. "
                "Leave it out of the features."
            )
    matched, taken = file.positions(features, exclude), other_roles.values()
    if features and matched.keys() <= set(taken):
        raise FairpipeError(
            f"{file.path}: the features match only columns that have another role or are "
            "excluded. Name other columns."
        )
    return {position: name for position, name in matched.items() if position not in taken}


def _open_file(
    file: InputFile, options: ReadOptions, wanted: Sequence[str], every_column: bool
) -> Source:
    """Pick the reader by the file's first bytes or suffix, importing only the library it needs."""
    start = b"" if file.local.is_dir() else file.start()
    is_feather = start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff"))
    if is_feather or file.local.is_dir() or file.is_parquet():
        from fairpipe.tables.arrow import ArrowSource

        return ArrowSource(file, "Feather" if is_feather else "Parquet")
    if _OTHER_SPREADSHEETS.match(start):
        raise FairpipeError(
            f"{file.path} is an .xls, OpenDocument or password-protected workbook. Save it as "
            ".xlsx or CSV."
        )
    if start.startswith(b"PK\x03\x04"):
        from fairpipe.tables.workbook import WorkbookSource

        return WorkbookSource(file, wanted)
    if file.has_suffix(*JSON_SUFFIXES) or _JSON_START.match(start.replace(b"\0", b"")):
        return JsonSource(file, options, wanted, every_column)
    return DelimitedSource(file, options, wanted, every_column)
