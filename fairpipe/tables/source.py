"""The base classes of the readers of each format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from typing import TextIO

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import RowBatch
from fairpipe.tables.files import InputFile
from fairpipe.tables.headers import Header
from fairpipe.tables.options import ReadOptions

_UNICODE = ["utf-8", "utf-8-sig"]
_UNICODE += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]


class Source(ABC):
    header: Header
    delimiter = ""
    cells_per_batch = 2**13

    def __init__(self, path: object) -> None:
        self.path = path  # for messages
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()  # the number of skipped rows, by reason

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterable[RowBatch]:
        """The data rows, with the columns at these positions."""

    @property
    def rows_per_batch(self) -> int:
        return max(256, self.cells_per_batch // len(self.header.names))

    def skips(self, row: Sequence[str]) -> bool:
        """Whether a row is blank or repeats the header. Such rows are counted."""
        is_blank = not "".join(row).strip()
        if skipped := is_blank or self.header.is_repeated_by(row):
            self.skipped["blank" if is_blank else "repeating the header"] += 1
        return skipped

    def empty(self) -> FairpipeError:
        return FairpipeError(f"{self.path} is empty. It needs a header and at least one row.")


class TextSource(Source):
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        super().__init__(file.path)
        self.file = file
        self._encoding = options.encoding or _unicode_encoding(file) or options.legacy_encoding
        if self._encoding == "cp1252" and not options.encoding:
            self.notes.append(
                "is not UTF-8, so it was read as Windows-1252. If names look garbled, give its "
                "encoding, as in --encoding cp1251"
            )

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        try:
            with self.file.local.open(encoding=self._encoding, newline="") as text:
                if text.read(1) != "\N{BYTE ORDER MARK}":
                    text.seek(0)
                yield text
        except UnicodeError:
            raise FairpipeError(
                f"{self.path} is damaged, or is not text in {self._encoding}. Name its encoding "
                "with --encoding, or save it again as UTF-8."
            ) from None


def _unicode_encoding(file: InputFile) -> str | None:
    """The encoding that chardet detects in the first non-ASCII line, or None if not Unicode."""
    import chardet  # imported late, since a served model reads no files

    with file.local.open("rb") as lines:
        is_wide = b"\0" in file.start()  # UTF-16 or UTF-32, which cannot be split at a byte
        sample = file.start() if is_wide else next(filterfalse(bytes.isascii, lines), b"")
    found = chardet.detect(sample, include_encodings=[*_UNICODE, "cp1252"], compat_names=False)
    return found["encoding"] if found["encoding"] in _UNICODE else None
