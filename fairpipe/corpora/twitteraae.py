"""Moji rebuilt from TwitterAAE (Blodgett et al. 2016) with Elazar and Goldberg's filter."""

import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from fairpipe.corpora.texts import Row
from fairpipe.corpora.tweets import MOJI_POOLS, cached_filter, tweet_corpus
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed, SplitSizes, balanced_pools, note_duplicate_texts
from fairpipe.downloads import Download, DownloadableParams
from fairpipe.errors import as_user_error
from fairpipe.progress import progress_bar, say
from fairpipe.storage import digest, sha256_of

MEMBER = "TwitterAAE-full-v1/twitteraae_all"
MENTION = "_TWITTER-ENTITY_"

_FILTER_VERSION = 1  # raise it when the filter changes, so that cached results are not reused
_FIELDS = 10
_TEXT, _AA_SHARE, _WHITE_SHARE = 5, 6, 9  # field numbers

_HAPPY_EMOJI = "😀😁😂😃😄😅😆😈😊😍😘😜😝😹😺🙂🤣☺"
_SAD_EMOJI = "😒😔😖😞😟😠😡😢😣😤😦😧😨😩😫😰😿🙁👿🤒🤢☹"
_HAPPY = [":)", ":-)", ": )", ":D", "=)", "(:", "(-:", "(=", *_HAPPY_EMOJI]
_SAD = [":(", ":-(", ": (", "=(", "):", ")-:", ") :", ")=", *_SAD_EMOJI]
_CRYING = "😭"  # listed as sad by the original filter, which never matched it
_EMOJI = "[\U0001f000-\U0001faff\u2600-\u27bf\ufe00-\ufe0f\u200d]"
# One scan for both kinds, so that ":) :)" does not also count as the sad ") :".
_MARKER = re.compile("|".join(map(re.escape, _HAPPY + _SAD)))
_REMOVED = re.compile(f"{_MARKER.pattern}|{_EMOJI}")
_TOKEN = re.compile(r"https?://\S+|[@#]?\w+(?:['’-]\w+)*|[^\w\s@#]+|[@#]")


class TwitterAaeParams(DownloadableParams):
    kind: Literal["twitteraae"] = "twitteraae"
    # As published, a tweet gives a row for each distinct emoticon or emoji, happy or sad.
    # If `cleaned`, it gives one row, or none if it has both happy and sad ones.
    cleaned: bool = False
    # A tweet is kept if its AA or its White share is above this.
    dialect_share: float = Field(default=0.8, ge=0.5, lt=1)
    min_tokens: PositiveInt = 3
    pools: SplitSizes = MOJI_POOLS  # rows per class and group
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        url = "http://slanglab.cs.umass.edu/TwitterAAE/TwitterAAE-full-v1.zip"
        return {"archive": Download(url=url, size=5_900_000_000)}

    def build(self) -> Dataset:
        archive = self.path("archive")
        options = [self.cleaned, self.dialect_share, self.min_tokens]
        key = digest(self.kind, _FILTER_VERSION, sha256_of(archive), options)
        tweets = cached_filter(key, lambda: self.filter(archive))
        how = "with the published filter's faults mended" if self.cleaned else "as published"
        corpus = tweet_corpus(tweets, "paper", f"Moji tweets filtered from TwitterAAE {how}")
        return note_duplicate_texts(balanced_pools(corpus, self.pools, self.seed))

    def filter(self, archive: Path) -> list[Row]:
        """Select and label the tweets that occur only once. Two passes keep the memory small."""
        candidates: dict[bytes, list[Row]] = {}
        unreadable = 0
        for fields in _records(archive, "Filtering TwitterAAE"):
            try:
                if rows := self._rows(fields):
                    candidates[fields[_TEXT]] = rows
            except ValueError:
                unreadable += 1
        if unreadable:
            say(f"Lines of {archive} that cannot be read and were left out: {unreadable:,}.")
        copies = Counter(
            fields[_TEXT]
            for fields in _records(archive, "Finding repeated tweets")
            if len(fields) == _FIELDS and fields[_TEXT] in candidates
        )
        return [row for text, rows in candidates.items() if copies[text] == 1 for row in rows]

    def _rows(self, fields: list[bytes]) -> list[Row]:
        if len(fields) != _FIELDS:
            raise ValueError("wrong number of fields")
        is_aae = _share(fields[_AA_SHARE]) > self.dialect_share
        if not is_aae and _share(fields[_WHITE_SHARE]) <= self.dialect_share:
            return []
        raw = json.loads(fields[_TEXT])
        if not isinstance(raw, str):
            raise ValueError("the text is not a JSON string")
        labels = self._labels(raw)
        if not labels:
            return []
        # JSON can hold half of a surrogate pair; UTF-8 cannot.
        words = _TOKEN.findall(_REMOVED.sub(" ", raw.encode(errors="ignore").decode()))
        tokens = [MENTION if word[0] == "@" and len(word) > 1 else word for word in words]
        if len(tokens) < self.min_tokens or set(tokens) == {MENTION}:
            return []
        return [(" ".join(tokens), label, int(is_aae)) for label in labels]

    def _labels(self, tweet: str) -> list[int]:
        found = set(_MARKER.findall(tweet))
        happy, sad = len(found.intersection(_HAPPY)), len(found.intersection(_SAD))
        if not self.cleaned:
            return [1] * happy + [0] * sad
        is_happy, is_sad = happy > 0, sad > 0 or _CRYING in tweet
        return [] if is_happy == is_sad else [int(is_happy)]


def _share(field: bytes) -> float:
    return 0.0 if field == b"null" else float(field)


def _records(archive: Path, activity: str) -> Iterator[list[bytes]]:
    problem, advice = f"{archive} has no readable {MEMBER}", "Replace it with the published file."
    with (
        as_user_error(problem, advice, KeyError, EOFError, zipfile.BadZipFile, zlib.error),
        zipfile.ZipFile(archive) as files,
        files.open(MEMBER) as member,
        progress_bar(activity, files.getinfo(MEMBER).file_size, "B") as bar,
    ):
        while lines := member.readlines(1 << 20):
            yield from (line.rstrip(b"\r\n").split(b"\t") for line in lines)
            bar.update(sum(map(len, lines)))
