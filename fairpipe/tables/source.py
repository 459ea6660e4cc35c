"""What the reader of each file format provides."""

import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import Header
from fairpipe.tables.limits import MAX_LINE_BYTES
from fairpipe.tables.options import ReadOptions

_DECIDING_LINE = re.compile(rb"(?:[\1-\x7f]{2,}\n)?([\0-\x7f]*.*)")
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]


class Source(ABC):
    header: Header
    delimiter = ""

    def __init__(self, path: object) -> None:
        self.path = path
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()  # by kind of row

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterable[Batch]:
        """The data rows, with the columns at these positions."""

    def empty(self) -> FairpipeError:
        return FairpipeError(f"{self.path} is empty. It needs a header and at least one row.")


class TextSource(Source):
    def __init__(self, file: InputFile, encoding: ReadOptions) -> None:
        super().__init__(file.path)
        self.file, self._legacy = file, encoding.legacy_encoding
        self._encoding = encoding.encoding or self._detected_encoding()

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        try:
            with self.file.local.open(encoding=self._encoding, newline="") as text:
                if text.read(1) != "\N{BYTE ORDER MARK}":
                    text.seek(0)
                yield text
        except UnicodeError:
            raise self.undecodable() from None

    def undecodable(self) -> FairpipeError:
        return FairpipeError(
            f"{self.path} is damaged, or is not text in {self._encoding}. Name its encoding with "
            "--encoding, or save it again as UTF-8."
        )

    def check_lines(self, longest: int = MAX_LINE_BYTES) -> None:
        """A parser would hold an endless line whole before it complained."""
        with self.file.local.open("rb") as file:
            deque(self.file.chunks(file, longest), maxlen=0)

    def _detected_encoding(self) -> str:
        """The first line beyond ASCII decides. A file whose other lines disagree is damaged."""
        import chardet

        with self.file.local.open("rb") as file:
            chunks = iter(lambda: file.read(2**16), b"")
            start = next((one for one in chunks if not one.isascii() or 0 in one[:4]), b"")
            sample = _DECIDING_LINE.findall(start + file.read(2**12))[0]
        found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
        if found["encoding"] == "cp1252" and self._legacy != "cp1252":
            return self._legacy
        if found["encoding"] == "cp1252":
            self.notes.append(
                "is not UTF-8, so it was read as Windows-1252. If names look garbled, give its "
                "encoding, as in --encoding cp1251"
            )
        return found["encoding"] or "utf-8"  # None is binary, which decoding then refuses
