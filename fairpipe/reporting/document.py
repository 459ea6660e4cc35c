"""The parts of a report, free of any format. Strings are plain text: the renderers escape them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

UNDEFINED = "–"
SUBSCRIPTED = re.compile(r"\b(LDAM)\\?_([a-z]+)")  # as the paper sets these names


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    target: str


Inline = str | Strong | Code | Link
Text = Inline | list[Inline]


def inlines(text: Text) -> list[Inline]:
    return text if isinstance(text, list) else [text]


def number(value: float | None, digits: int = 3, *, signed: bool = False) -> str:
    """Fixed decimals and a true minus sign; a dash for what is undefined."""
    if value is None or math.isnan(value):
        return UNDEFINED
    return format(value, f"{'+' if signed else ''}z,.{digits}f").replace("-", "−")


@dataclass(frozen=True)
class Cell:
    """A float is shown to `digits` decimals, an int in full, and None or NaN as a dash."""

    value: str | float | None
    interval: tuple[float, float] | None = None
    bold: bool = False
    marks: str = ""  # superscript symbols, which the table's notes explain
    note: str = ""  # a small remark under the value
    digits: int = 3
    signed: bool = False
    drawn: bool = False  # the page also draws the value and its interval, on a scale of 0 to 1

    @property
    def is_number(self) -> bool:
        return not isinstance(self.value, str)

    @property
    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        digits = 0 if isinstance(self.value, int) else self.digits
        return number(self.value, digits, signed=self.signed)

    @property
    def small_print(self) -> list[str]:
        """The lines under the value: its interval, then its note."""
        lines = [self.note] if self.note else []
        if self.interval is not None and not any(map(math.isnan, self.interval)):
            low, high = (number(end, self.digits, signed=self.signed) for end in self.interval)
            lines.insert(0, f"[{low}, {high}]")
        return lines


@dataclass(frozen=True)
class RowGroup:
    """A heading across a table, for the rows under it."""

    title: str


Row = Sequence[Cell | str | float | None]


@dataclass(frozen=True)
class Table:
    """A header is a title, or (title over neighbouring columns, title)."""

    header: Sequence[str | tuple[str, str]]
    rows: Sequence[Row | RowGroup]
    caption: Text = ""
    notes: Sequence[Text] = ()
    name: str = ""  # of its files, its anchor in HTML and its label in LaTeX

    def __post_init__(self) -> None:
        for row in self.rows:
            if not isinstance(row, RowGroup) and len(row) != len(self.header):
                raise ValueError(f"a row has {len(row)} cells under {len(self.header)} columns")

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [("", title) if isinstance(title, str) else title for title in self.header]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The titles over neighbouring columns, each with its width; empty if there are none."""
        overs = [over for over, _ in self.columns]
        return [(over, len(list(same))) for over, same in groupby(overs)] if any(overs) else []

    @property
    def body(self) -> list[list[Cell] | RowGroup]:
        return [
            row
            if isinstance(row, RowGroup)
            else [c if isinstance(c, Cell) else Cell(c) for c in row]
            for row in self.rows
        ]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so are set flush right."""
        rows = [row for row in self.body if not isinstance(row, RowGroup)]
        return [any(row[index].is_number for row in rows) for index in range(len(self.header))]


class Tip(NamedTuple):
    """What the HTML page says about a point on hover, touch or focus."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Figure:
    name: str  # the path from the page to its files, without a suffix
    caption: Text
    alt: str
    png: bytes
    pdf: bytes  # empty for a figure that is not meant for print
    pixels: tuple[int, int]
    tips: Sequence[Tip] = ()  # in pixels from the top left


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class CodeBlock:
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence["Part"]
    folded: bool = False  # shows its title only, until opened


Part = Section | Paragraph | Bullets | CodeBlock | Table | Figure


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]


def exhibits(parts: Iterable[Part]) -> Iterator[Table | Figure]:
    """The figures and named tables, at any depth."""
    for part in parts:
        if isinstance(part, Section):
            yield from exhibits(part.parts)
        elif isinstance(part, Table | Figure) and part.name:
            yield part


@dataclass(frozen=True)
class Caption:
    title: str
    explanation: str
    sources: Sequence[object]
    credit = ""

    @property
    def text(self) -> Text:
        return [Strong(f"{self.title}."), f" {self.explanation}"]
