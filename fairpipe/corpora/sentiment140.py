"""A stand-in for Moji, built the same way from Sentiment140 (Go, Bhayani and Huang 2009)."""

import csv
import re
from typing import Literal

from pydantic import Field, PositiveInt

from fairpipe.corpora.dialect import AA, WHITE, dialect_files, dialect_shares
from fairpipe.corpora.texts import Row
from fairpipe.corpora.tweets import cached_filter, tokenise, tweet_corpus
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed, SplitSizes, balanced_pools
from fairpipe.downloads import Download, DownloadableParams, fetch, fetch_all, pinned
from fairpipe.progress import say
from fairpipe.storage import digest

PLACEHOLDERS = re.compile(r"\b(?:USER|URL)\b")
_FILTER_VERSION = 1  # raise it when the filter changes, so that cached results are not reused


class Sentiment140Params(DownloadableParams):
    kind: Literal["sentiment140"] = "sentiment140"
    shards: int = Field(default=160, ge=1, le=160)  # how many files of 10,000 tweets to read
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
            "not the papers' numbers"
        )
        corpus = tweet_corpus(cached_filter(key, self._filter), "stand-in", description)
        return balanced_pools(corpus, self.pools, self.seed)

    def _filter(self) -> list[Row]:
        """One copy of each text that has a clear dialect, unless it occurs under both labels."""
        say("Inferring the dialect of the Sentiment140 tweets.")
        counts, vocabulary, *shards = map(fetch, self.downloads())
        labels: dict[str, int] = {}
        ambiguous = set()
        for shard in shards:
            with shard.open(encoding="utf-8", newline="") as lines:
                for label, tweet in csv.reader(lines):
                    tokens = tokenise(tweet, PLACEHOLDERS)
                    text = " ".join(tokens)
                    if len(tokens) < self.min_tokens:
                        continue
                    if labels.setdefault(text, int(label)) != int(label):
                        ambiguous.add(text)
        texts = [text for text in labels if text not in ambiguous]
        is_clear = dialect_shares(texts, counts, vocabulary) > self.dialect_share
        rows = zip(texts, is_clear[:, AA], is_clear[:, WHITE], strict=True)
        return [(text, labels[text], int(aae)) for text, aae, sae in rows if aae or sae]
