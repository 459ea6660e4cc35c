"""What the reader of each file format provides."""

import codecs
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairpipe.errors import FairpipeError
from fairpipe.tables.columns import Batch
from fairpipe.tables.headers import Header


class Source(ABC):
    header: Header
    delimiter = ""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()  # by kind of row

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        """The data rows, with the columns at these positions."""

    def empty(self) -> FairpipeError:
        return FairpipeError(f"{self.path} is empty. It needs a header and at least one row.")

    def text_encoding(self) -> str:
        """Unicode in any form, or else what Excel's plain "CSV" is in the West."""
        with self.path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        if encoding == "utf-8" and not self._is_utf8():
            self.notes.append("is not UTF-8, so it was read as Windows-1252")
            return "cp1252"
        return encoding

    def undecodable(self) -> FairpipeError:
        return FairpipeError(
            f"{self.path} is damaged, or is not text in one of UTF-8, UTF-16 and Windows-1252. "
            "Save it again as UTF-8."
        )

    def _is_utf8(self) -> bool:
        valid = invalid = 0  # characters beyond ASCII
        with self.path.open("rb") as file:
            chunks = iter(lambda: file.read(2**20), b"")
            for text in codecs.iterdecode(chunks, "utf-8", errors="surrogateescape"):
                if not text.isascii():
                    bad = len(text) - len(text.encode(errors="ignore").decode())
                    valid += len(text) - len(text.encode("ascii", errors="ignore")) - bad
                    invalid += bad
        # Mostly UTF-8 with stray bytes is damaged, and would be garbled by any other encoding.
        return valid >= invalid
