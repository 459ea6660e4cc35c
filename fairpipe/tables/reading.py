"""The one reader: a file of any format or a data frame, batch by batch or whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.storage import digest
from fairpipe.tables.categories import Categories, CategoryReader, codes_by_key
from fairpipe.tables.columns import Batch, Cells, Column
from fairpipe.tables.delimited import DelimitedSource
from fairpipe.tables.features import FeatureColumn, FeatureReader, feature_matrix, storable
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import encodable, folded, listed, tidied
from fairpipe.tables.identifiers import IdentifierReader
from fairpipe.tables.json_files import JSON_SUFFIXES, JsonSource
from fairpipe.tables.numbers import NumberReader
from fairpipe.tables.options import DEFAULT_OPTIONS, ReadOptions
from fairpipe.tables.source import Source
from fairpipe.tables.spellings import MissingWords, doubtful_notes, name_key, often_missing

_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "is an .xls or password-protected workbook. Save it as .xlsx or CSV.",
    rb"PK\x03\x04.{26}mimetype": "is an OpenDocument file. Save it as .xlsx or CSV.",
    rb".{257}ustar(\0|  \0)": "is a tar archive. Unpack it first.",
    rb"FEA1\0": "is in version 1 of Feather. Save it again as Feather or Parquet.",
}
_JSON_START = re.compile(rb'[\xef\xbb\xbf\xfe\xff\s]*(\{\s*"|\[\s*[{\[])')


class TableFile:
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
        else:
            from fairpipe.tables.arrays import FrameSource  # commands do without narwhals

            self._source = FrameSource(source)
        self.path, self.header = self._source.path, self._source.header
        self.is_delimited = isinstance(self._source, DelimitedSource)
        self.missing = MissingWords(options.missing)
        self._wanted, self._every_column = wanted, every_column
        self.number_reader = NumberReader(self._source.delimiter, self.missing)
        self._positions: dict[str, int] = {}
        self._repeated: dict[int, int] = {}  # a column, and the earlier one of the same name
        self._doubtful: dict[str, set[str]] = defaultdict(set)  # texts such as NULL, by column
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)  # categories, by column

    def position(self, name: str) -> int:
        if name in self._positions:
            return self._positions[name]
        if not (found := self.header.matches(name)):
            raise self.header.not_found(name, self.path)
        names = [self.header.names[position] for position in found]
        if len(names) > 1 and len(set(map(folded, names))) > 1:
            raise FairpipeError(
                f"{self.path}: {name!r} names more than one column ({listed(names)}). Name one."
            )
        if names[0] != name:
            self._source.notes.append(f"has no column {name!r}, so {names[0]!r} was used")
        self._repeated |= dict.fromkeys(found[1:], found[0])
        return self._positions.setdefault(name, found[0])

    def positions(self, names: Sequence[str], exclude: Sequence[str] = ()) -> dict[int, str]:
        """The columns of these names by position, but for the excluded. `*` is a wildcard."""
        excluded = {
            at for name in exclude for at in self.header.matches(name) or [self.position(name)]
        }
        firsts: dict[str, int] = {}
        for name in names:
            matches = ("*" in name and self.header.matches(name)) or [self.position(name)]
            for position in (at for at in matches if at not in excluded):
                first = firsts.setdefault(tidied(self.header.names[position]), position)
                if first != position:
                    self._repeated[position] = first
        return {position: name for name, position in firsts.items()}

    def batches(self, positions: Sequence[int] | None = None) -> Iterator[Batch]:
        """The rows, with these columns: by default the wanted ones, or every column."""
        if positions is None:
            wanted = list(map(self.position, self._wanted))
            positions = range(len(self.header.names)) if self._every_column else wanted
        batch, repeated = None, self._repeated
        for batch in self._source.batches(sorted({*positions, *repeated, *repeated.values()})):
            self._check_repeated_columns(batch)
            yield batch
        if batch is None:
            raise FairpipeError(f"{self.path} has a header but no rows. Add the data below it.")
        if names := sorted({self.header.names[first] for first in repeated.values()}):
            self._source.notes.append(f"repeats the column(s) {listed(names)}, with equal values")

    def cells(self, batch: Batch, name: str, position: int | None = None) -> Cells:
        column = batch.columns[self.position(name) if position is None else position]
        return Cells(column, name, batch.row_numbers, str(self.path) if self.input else "")

    def texts(self, batch: Batch, name: str) -> Sequence[str]:
        """As typed, but empty where a cell is one of the missing words."""
        texts = batch.columns[self.position(name)].texts()
        texts = ["" if text in self.missing else encodable(text) for text in texts]
        self._doubtful[name].update(often_missing(texts))
        return texts

    def numbers(self, batch: Batch, name: str) -> np.ndarray:
        """In float64, with NaN for what is missing."""
        return self.number_reader.scalars(self.cells(batch, name))

    def categories(self, batch: Batch, name: str) -> Categories:
        reader = CategoryReader(name, self.missing, limit=np.inf)
        reader.add(batch.columns[self.position(name)])
        return reader.finish()

    def features(self, batch: Batch, fitted: Sequence[FeatureColumn]) -> np.ndarray:
        """[rows, width], read as a model's `fitted` columns were. An unknown category is NaN."""
        width, blocks = sum(column.width for column in fitted), []
        for column in fitted:
            cells = self.cells(batch, column.name)
            if column.categories is not None:
                block = self._known_codes(cells.column, column)[:, None]
            else:
                block = self.number_reader.vectors(cells)
            if block.shape[1] != column.width:
                raise FairpipeError(
                    f"column {column.name!r} holds {block.shape[1]} number(s) a row, but the model "
                    f"was fitted on {column.width}. Make the features as they were for fitting."
                )
            blocks.append(block)
        return storable(np.concatenate(blocks, axis=1), width)

    def refuse(self, faulty: np.ndarray, batch: Batch, name: str, fault: str) -> None:
        """Raise for the first faulty row of a column, if there is one."""
        self.cells(batch, name).refuse(faulty, fault)

    def notes(self) -> list[str]:
        """What was assumed or skipped. Call it last: it refuses an ambiguous decimal mark."""
        notes = [f"{self.path} {note}" for note in dict.fromkeys(self._source.notes)]
        if skipped := self._source.skipped:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items())
            notes.append(f"{self.path}: skipped rows: {kinds}")
        for name, words in self._doubtful.items():
            notes += doubtful_notes(name, sorted(words), "a text")
        notes += [
            f"column {name!r}: {unseen.total():,} row(s) hold a category that the model does not "
            f"know ({listed(list(unseen))}), which was read as missing"
            for name, unseen in self._unseen.items()
        ]
        return notes + self.number_reader.finish()

    def _known_codes(self, cells: Column, fitted: FeatureColumn) -> np.ndarray:
        known = codes_by_key(fitted.categories)
        rows, spellings = cells.distinct()
        keys = ["" if spelling in self.missing else name_key(spelling) for spelling in spellings]
        for spelling, key, count in zip(spellings, keys, np.bincount(rows), strict=True):
            if key and key not in known:
                self._unseen[fitted.name][tidied(spelling)] += int(count)
        return np.array([known.get(key, np.nan) for key in keys], float)[rows]

    def _check_repeated_columns(self, batch: Batch) -> None:
        for later, first in self._repeated.items():
            texts = (np.array(batch.columns[at].texts(), object) for at in (first, later))
            if (differing := np.not_equal(*texts)).any():
                raise FairpipeError(
                    f"{self.path}: {self.header.names[first]!r} names more than one column "
                    f"(numbers {first + 1} and {later + 1}), and they differ in row "
                    f"{batch.row_numbers[differing.argmax()]:,}. Rename all but the one you mean."
                )


@dataclass(frozen=True)
class Table:
    """Some columns of a table, under the names that they were asked for by."""

    row_numbers: np.ndarray
    texts: dict[str, list[str]]
    categories: dict[str, Categories]
    features: np.ndarray  # [rows, features], with NaN for a gap and a code for a category
    feature_columns: list[FeatureColumn]
    left_out: list[str]  # columns that were asked for as features, but hold identifiers
    positions: dict[str, int]  # of all but the features: two names may mean one column
    notes: list[str]  # what was assumed, merged or skipped: tell the user
    numbers: dict[str, np.ndarray]  # float64, with NaN for what is missing
    identifiers: dict[str, np.ndarray]  # codes in the order of their first rows, or MISSING
    input: InputFile | None  # None for a data frame
    is_delimited: bool  # so that its cells have no types

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def sha256(self) -> str:
        """Of the file as it came, or of the columns that were read from a data frame."""
        if self.input:
            return self.input.sha256
        codes = [column.codes for column in self.categories.values()]
        arrays = [self.features, *codes, *self.numbers.values(), *self.identifiers.values()]
        return digest(self.texts, *arrays, length=64)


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

    `texts` stay as typed, `categories` are names, `numbers` may have gaps, and `identifiers` may
    all differ. `features` become one matrix, with the `categorical` ones, whose numbers are names.
    Among those two `*` is a wildcard, which passes over the other roles and what is in `exclude`.
    """
    single = [*texts, *categories, *numbers, *identifiers]
    file = TableFile(source, [*single, *features, *categorical, *exclude], options=options)
    positions = {name: file.position(name) for name in single}
    matched = _feature_positions(file, [*features, *categorical], exclude, positions)
    declared = file.positions(categorical, exclude)
    feature_readers = {
        at: FeatureReader(name, at in declared, len(matched), file.number_reader, file.missing)
        for at, name in matched.items()
    }
    text_cells: dict[str, list[str]] = {name: [] for name in texts}
    number_blocks: dict[str, list[np.ndarray]] = {name: [] for name in numbers}
    category_readers = {name: CategoryReader(name, file.missing) for name in categories}
    identifier_readers = {name: IdentifierReader(name, file.missing) for name in identifiers}
    row_numbers = []
    for batch in file.batches([*positions.values(), *matched]):
        row_numbers.append(batch.row_numbers.astype(np.uint32))
        for name, cells in text_cells.items():
            cells += file.texts(batch, name)
        for name, blocks in number_blocks.items():
            blocks.append(file.numbers(batch, name))
        for readers in (category_readers, identifier_readers):
            for name, reader in readers.items():
                reader.add(batch.columns[positions[name]])
        for at, feature_reader in feature_readers.items():
            feature_reader.add(file.cells(batch, matched[at], at))
    # Each column's batches are popped, so that they are freed before the next column is joined.
    named = {name: category_readers.pop(name).finish() for name in list(category_readers)}
    found = {at: column for at, reader in feature_readers.items() if (column := reader.finish())}
    left_out = [name for at, name in matched.items() if at not in found]
    if left_out and not (found or texts):
        raise FairpipeError(
            f"{file.path}: the only feature(s), {listed(left_out)}, hold row numbers or other "
            "identifiers. Name other columns."
        )
    feature_columns, kept = list(found.values()), [feature_readers[at] for at in found]
    notes = file.notes() + [note for reader in kept for note in reader.notes]
    for column_name in (f"column {name!r}" if name else "the unnamed column" for name in left_out):
        notes.append(f"{column_name} holds row numbers or other ids, so it is not a feature")
    notes += [note for column in named.values() for note in column.notes]
    notes += [note for reader in identifier_readers.values() for note in reader.notes()]
    return Table(
        row_numbers=np.concatenate(row_numbers),
        texts=text_cells,
        categories=named,
        features=feature_matrix(feature_columns, kept, sum(map(len, row_numbers))),
        feature_columns=feature_columns,
        left_out=left_out,
        positions=positions,
        notes=notes,
        numbers={name: np.concatenate(number_blocks.pop(name)) for name in list(number_blocks)},
        identifiers={name: reader.finish() for name, reader in identifier_readers.items()},
        input=file.input,
        is_delimited=file.is_delimited,
    )


def _feature_positions(
    file: TableFile, features: Sequence[str], exclude: Sequence[str], other_roles: dict[str, int]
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
    if file.local.is_dir():
        return _open_with_arrow(file, "folder of Parquet files")
    start = file.start()
    for signature, complaint in _UNREAD_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            raise FairpipeError(f"{file.path} {complaint}")
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return _open_with_arrow(file, "Feather file")
    if start.startswith(b"PAR1\x15") or file.suffix == ".parquet":
        return _open_with_arrow(file, "Parquet file")
    if start.startswith(b"PK\x03\x04"):
        from fairpipe.tables.workbook import WorkbookSource

        return WorkbookSource(file, wanted)
    is_json = file.suffix in JSON_SUFFIXES or _JSON_START.match(start.replace(b"\0", b""))
    return (JsonSource if is_json else DelimitedSource)(file, options, wanted, every_column)


def _open_with_arrow(file: InputFile, kind: str) -> Source:
    from fairpipe.tables.arrow import ArrowSource  # slow to import, and a CSV file does without

    return ArrowSource(file, kind)
