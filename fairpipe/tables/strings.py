"""Normalising users' names, and quoting them in messages."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u2060"))


def encodable(text: str) -> str:
    """Replace lone surrogates, as in a tweet that was cut short: tokenisers reject them."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def normalised_name(name: str) -> str:
    """Normalise whitespace and the Unicode form (NFC), and remove invisible characters."""
    return " ".join(unicodedata.normalize("NFC", encodable(name)).translate(_INVISIBLE).split())


def casefold_key(name: str) -> str:
    """A key that ignores case, spacing and full-width letters."""
    return normalised_name(unicodedata.normalize("NFKC", name)).casefold()


def file_name(path: Path) -> str:
    """A file's name for a report, with any bytes that are not text replaced."""
    name = "stdin" if path == Path("-") else path.name or path.resolve().name
    return os.fsencode(name).decode(errors="replace")


def quoted(names: Sequence[str], limit: int = 8) -> str:
    """Quote and join names for a message, truncating long names and long lists."""
    shown = [repr(name if len(name) <= 40 else name[:37] + "...") for name in names[:limit]]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(shown) + rest
