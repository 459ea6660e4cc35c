"""What every corpus of real tweets shares: sentiment as the class and dialect as the group."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fairpipe.data.dataset import Dataset, Origin
from fairpipe.data.splitting import SplitSizes
from fairpipe.downloads.locking import locked
from fairpipe.storage import atomic_file, cache_folder

SENTIMENTS = ["sad", "happy"]
DIALECTS = ["SAE", "AAE"]
MOJI_POOLS = SplitSizes(train=40_000, dev=2_000, test=2_000)
DIALECT_CAVEAT = "the group is a dialect that a model inferred, not anybody's race"

Tweet = tuple[str, int, int]  # text, label, group


def unsplit_tweets(tweets: list[Tweet], origin: Origin, description: str) -> Dataset:
    return Dataset(
        texts=[text for text, _, _ in tweets],
        labels=np.array([label for _, label, _ in tweets], dtype=np.int64),
        groups=np.array([group for _, _, group in tweets], dtype=np.int64),
        splits=np.full(len(tweets), "train"),
        class_names=SENTIMENTS,
        group_names=DIALECTS,
        origin=origin,
        description=description,
    )


def cached_filter(key: str, run_filter: Callable[[], list[Tweet]]) -> list[Tweet]:
    """Keep a slow filter's result in the cache, under a key that covers all its inputs."""
    file = cache_folder("filtered", f"{key}.parquet")
    with locked(file, "filtering the same tweets"):
        if (tweets := _read(file)) is None:
            tweets = run_filter()
            names = ("text", "label", "group")
            table = pa.table({name: [row[i] for row in tweets] for i, name in enumerate(names)})
            with atomic_file(file) as scratch:
                pq.write_table(table, scratch, write_page_checksum=True)
    return tweets


def _read(file: Path) -> list[Tweet] | None:
    try:
        table = pq.read_table(file, page_checksum_verification=True)
    except (OSError, pa.ArrowException):
        return None
    return list(zip(*table.to_pydict().values(), strict=True))
