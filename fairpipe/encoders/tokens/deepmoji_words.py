"""DeepMoji's tokeniser and vocabulary."""

import json
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from anyascii import anyascii

from fairpipe.errors import as_user_error

UNKNOWN = "CUSTOM_UNKNOWN"
_LETTERS = "[A-Za-z]+"
_HANDLE = "[A-Za-z0-9_]+"
_URL = r"(?:https?://|www\.)[!$-_a-z]+"
_FIXED_EMOTICONS = "-_- x_x ^_^ o.o o_o (: ): ); (;"
_RUN_SYMBOLS = "!\"$%&'()*+,-./:;<=>?[\\]^_`{|}~£§°´ˇ€"

# At each position the first kind that matches wins.
_KINDS = {
    "url": _URL,
    "email": r"\b[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+\.[A-Za-z0-9.-]+\b",
    "compound": f"{_LETTERS}[-_]{_LETTERS}",
    "tag": f"[#@]{_HANDLE}",
    "heart": "(?:<+/?3+)+",
    "fixed_emoticon": "|".join(map(re.escape, _FIXED_EMOTICONS.split())),
    "emoticon": r"""(?:>:|[:=;])[-,^'"]?(?P<mouth>[dpvo3()/|\\])(?P=mouth)*""",
    "contraction": f"{_LETTERS}'{_LETTERS}",
    "title": r"(?:mrs?|ms|dr|prof)\.",
    "abbreviation": r"\b(?<!\.)(?:[a-z]\.){2,}",
    "number": "[0-9]+",
    "word": _LETTERS,
    "symbols": f"(?P<symbol>[{re.escape(_RUN_SYMBOLS)}])(?P=symbol)*",
    # A run of # or @ leaves its last sign to a hashtag or mention that follows.
    "signs": f"(?P<sign>[#@])(?:(?P=sign)(?!{_HANDLE}))*",
    "other": r"\S",
}
_TOKEN = re.compile("|".join(f"(?:{pattern})" for pattern in _KINDS.values()))
_LINE_BREAK = re.compile(r"\\{1,2}[nr]|[\n\r]|<br>")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f]")
_LONG_RUN = re.compile(r"(.)\1{2,}")
_PLACEHOLDERS = {
    "CUSTOM_NUMBER": re.compile(r"^\d+$"),
    "CUSTOM_AT": re.compile(f"@{_HANDLE}"),
    "CUSTOM_URL": re.compile(_URL),
}


def read_vocabulary(file: Path) -> dict[str, int]:
    problem = f"{file} is not DeepMoji's vocabulary"
    with as_user_error(
        problem, "Delete it and fetch it again.", ValueError, TypeError, AttributeError
    ):
        vocabulary = json.loads(file.read_bytes())
        if UNKNOWN not in vocabulary or set(vocabulary.values()) != set(range(len(vocabulary))):
            raise ValueError(f"it lacks {UNKNOWN}, or its ids do not count up from 0")
    return vocabulary


def word_ids(text: str, vocabulary: dict[str, int]) -> list[int]:
    return [vocabulary.get(word, vocabulary[UNKNOWN]) for word in split_words(text)]


def split_words(text: str) -> list[str]:
    """Lower-case tokens, with placeholders for mentions, links, integers and line breaks."""
    text = _LINE_BREAK.sub(" CUSTOM_BREAK ", text.strip().lower())
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _VARIATION_SELECTOR.sub("", text))
        text = "".join(map(_plain_punctuation, text))
    return [_vocabulary_form(match.group()) for match in _TOKEN.finditer(text)]


def _plain_punctuation(character: str) -> str:
    return anyascii(character) if unicodedata.category(character).startswith("P") else character


@lru_cache(2**16)
def _vocabulary_form(token: str) -> str:
    # Shortening comes first, as in the original: "www.x.org" loses a w and so is not a URL.
    if token.isascii():
        token = _LONG_RUN.sub(r"\1\1", token)
    return next((name for name, pattern in _PLACEHOLDERS.items() if pattern.search(token)), token)
