"""What the corpora of tweets share: sentiment is the class, and dialect is the group."""

import html
import re
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.corpora.texts import Row, text_corpus
from fairpipe.data.dataset import Dataset, Origin
from fairpipe.data.splitting import SplitSizes
from fairpipe.downloads.locking import locked
from fairpipe.storage import atomic_file, cache_folder

SENTIMENTS = ["sad", "happy"]
DIALECTS = ["SAE", "AAE"]  # Standard American English and African-American English
DIALECT_CAVEAT = "the group is a dialect that a model inferred, not anybody's race"
MOJI_POOLS = SplitSizes(train=40_000, dev=2_000, test=2_000)

_TOKEN = re.compile(r"[\w']+|[^\w\s']+")


def tweet_corpus(tweets: list[Row], origin: Origin, description: str) -> Dataset:
    return text_corpus(tweets, SENTIMENTS, DIALECTS, origin, f"{description}; {DIALECT_CAVEAT}.")


def tokenise(tweet: str, dropped: re.Pattern[str]) -> list[str]:
    """Lower-case words and runs of punctuation, without whatever `dropped` matches."""
    return _TOKEN.findall(dropped.sub(" ", html.unescape(tweet)).lower())


def cached_filter(key: str, run_filter: Callable[[], list[Row]]) -> list[Row]:
    """Run a slow filter, or read its cached result. The key must cover all of its inputs."""
    file = cache_folder("filtered", f"{key}.parquet")
    with locked(file, "filtering the same tweets"):
        with suppress(OSError, pa.ArrowException):  # absent or damaged
            columns = pq.read_table(file, page_checksum_verification=True).to_pydict()
            return list(zip(*columns.values(), strict=True))
        tweets = run_filter()
        names = ("text", "label", "group")
        table = pa.table({name: [row[i] for row in tweets] for i, name in enumerate(names)})
        with atomic_file(file) as scratch:
            pq.write_table(table, scratch, write_page_checksum=True)
    return tweets
