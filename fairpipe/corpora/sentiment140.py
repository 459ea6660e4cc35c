"""A stand-in for Moji, built the same way from Sentiment140 (Go, Bhayani and Huang 2009)."""

import csv
import html
import re
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from fairpipe.corpora.dialect import AA, WHITE, DialectModel, dialect_files
from fairpipe.corpora.tweets import DIALECT_CAVEAT, Tweet, cached_filter, unsplit_tweets
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed, SplitSizes, cut_pools
from fairpipe.downloads import Download, Sourced, fetch, fetch_all, pinned
from fairpipe.progress import say
from fairpipe.storage import digest

_FILTER_VERSION = 1  # raise it when the filter changes, so that cached results are not reused
_PLACEHOLDER = re.compile(r"\b(?:USER|URL)\b")
_TOKEN = re.compile(r"[\w']+|[^\w\s']+")


class Sentiment140Params(Sourced):
    kind: Literal["sentiment140"] = "sentiment140"
    shards: int = Field(default=160, ge=1, le=160)  # of 10,000 tweets each
    # A tweet is kept if its AA or its White share is above this.
    dialect_share: float = Field(default=0.5, ge=0.5, lt=1)
    min_tokens: PositiveInt = 3
    pools: SplitSizes = SplitSizes(train=5000, dev=2000, test=7000)  # rows per class and group
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return dialect_files() | {
            f"shard_{n}": pinned(f"voidisnull/sentiment140_translator/dataset/train_en/{n}.csv")
            for n in range(1, self.shards + 1)
        }

    def build(self) -> Dataset:
        hashes = list(fetch_all(self.downloads()).values())
        key = digest(self.kind, _FILTER_VERSION, hashes, self.dialect_share, self.min_tokens)
        description = (
            "Real Sentiment140 tweets standing in for the papers' Moji corpus, so the numbers are "
            f"not the papers' numbers; {DIALECT_CAVEAT}."
        )
        corpus = unsplit_tweets(cached_filter(key, self._filter), "stand-in", description)
        return cut_pools(corpus, self.pools, self.seed)

    def _filter(self) -> list[Tweet]:
        say("Inferring the dialect of the Sentiment140 tweets.")
        counts, vocabulary, *shards = map(fetch, self.downloads())
        labels = _label_by_text(shards, self.min_tokens)
        shares = DialectModel.read(counts, vocabulary).shares(text.split() for text in labels)
        is_aae, is_sae = (shares[:, [AA, WHITE]] > self.dialect_share).T
        return [
            (text, label, int(aae))
            for (text, label), aae, sae in zip(labels.items(), is_aae, is_sae, strict=True)
            if aae or sae
        ]


def tokenise(tweet: str, dropped: re.Pattern[str] = _PLACEHOLDER) -> list[str]:
    return _TOKEN.findall(dropped.sub(" ", html.unescape(tweet)).lower())


def _label_by_text(shards: list[Path], min_tokens: int) -> dict[str, int]:
    """One copy of each text, unless it occurs under both labels."""
    labels: dict[str, int] = {}
    ambiguous = set()
    for shard in shards:
        with shard.open(encoding="utf-8", newline="") as lines:
            for label, tweet in csv.reader(lines):
                tokens = tokenise(tweet)
                text = " ".join(tokens)
                if len(tokens) >= min_tokens and labels.setdefault(text, int(label)) != int(label):
                    ambiguous.add(text)
    return {text: label for text, label in labels.items() if text not in ambiguous}
