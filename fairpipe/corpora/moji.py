"""Moji (Elazar and Goldberg 2018), as the papers used it: as DeepMoji features, or as text."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fairpipe.corpora.tweets import DIALECT_CAVEAT, DIALECTS, MOJI_POOLS, SENTIMENTS, tweet_corpus
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed, SplitSizes, balanced_pools, note_duplicate_texts, shuffled
from fairpipe.downloads import Download, DownloadableParams, pinned
from fairpipe.errors import as_user_error

# File name -> (label, group)
_FEATURE_CELLS = {"pos_pos": (1, 1), "pos_neg": (1, 0), "neg_pos": (0, 1), "neg_neg": (0, 0)}
_TEXT_CELLS = {"aae_happy": (1, 1), "sae_happy": (1, 0), "aae_sad": (0, 1), "sae_sad": (0, 0)}

_TEXT_REPOSITORY = "mohummedalee/twitteraae-sentiment-data"
_TEXT_COMMIT = "a7728a1b804ca2eb0d1ee4b12e3af4694164ef40"
_TEXT_PATH = "data/raw/sentiment_race"
_SAE_BLOBS = {
    "sae_happy": "2471be66e23464835b1d29404afae813fd9a1d8f",
    "sae_sad": "8c742a15efb5a58298f26dd770b5da2354c4c6b5",
}
# Removing an emoji often left its variation selector behind.
_INVISIBLE = dict.fromkeys(range(0xFE00, 0xFE10))


class MojiFeaturesParams(DownloadableParams):
    """The vectors that Ravfogel et al. (2020) published. Each cell is shuffled, then split."""

    kind: Literal["moji_features"] = "moji_features"
    width: PositiveInt = 2304
    pools: SplitSizes = MOJI_POOLS  # rows per class and group
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {
            name: Download(
                url=f"https://storage.googleapis.com/ai2i/nullspace/deepmoji/{name}.npy",
                size=405_494_864 if group else 405_504_080,
                exact_size=True,
            )
            for name, (_, group) in _FEATURE_CELLS.items()
        }

    def build(self) -> Dataset:
        cells = []
        for number, name in enumerate(_FEATURE_CELLS):
            vectors = self._read(self.path(name))
            cells.append(vectors[shuffled(np.arange(len(vectors)), self.seed, number)])
        sizes = [len(cell) for cell in cells]
        labels, groups = np.array(list(_FEATURE_CELLS.values()), dtype=np.int64).T
        return Dataset(
            features=np.concatenate(cells, dtype=np.float32),
            labels=labels.repeat(sizes),
            groups=groups.repeat(sizes),
            splits=np.concatenate([self.pools.names()[:size] for size in sizes]),
            class_names=SENTIMENTS,
            group_names=DIALECTS,
            origin="paper",
            description=f"The papers' Moji tweets, as DeepMoji features; {DIALECT_CAVEAT}.",
            notes=["The features come without their texts, so duplicates cannot be counted."],
        )

    def _read(self, file: Path) -> np.ndarray:
        advice = "Replace the file, or set the corpus's `width` and `pools` to match it."
        rows = self.pools.total
        with as_user_error(f"cannot use {file}", advice, ValueError, EOFError, IndexError):
            vectors = np.load(file, mmap_mode="r")[:rows]
            # The published AAE files are one row short.
            if vectors.shape not in [(rows, self.width), (rows - 1, self.width)]:
                raise ValueError(f"its shape is {vectors.shape} instead of {(rows, self.width)}")
            if vectors.dtype.kind != "f" or not np.isfinite(vectors).all():
                raise ValueError("it holds values that are not finite floats")
        return vectors


class MojiTextParams(DownloadableParams):
    """The first 44,000 tweets of each file, shuffled and then split, as in Wang et al.

    The files are ordered by emoji, so a sample of a whole file would have another mix of them.
    """

    kind: Literal["moji_text"] = "moji_text"
    pools: SplitSizes = MOJI_POOLS  # rows per class and group
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        folder = f"https://raw.githubusercontent.com/{_TEXT_REPOSITORY}/{_TEXT_COMMIT}/{_TEXT_PATH}"
        return {
            name: Download(url=f"{folder}/{name}", git_blob=_SAE_BLOBS[name], size=7_000_000)
            if name in _SAE_BLOBS
            else pinned(f"{_TEXT_REPOSITORY}/{_TEXT_PATH}/{name}")
            for name in _TEXT_CELLS
        }

    def build(self) -> Dataset:
        tweets, blank = [], 0
        rows_kept = max(MOJI_POOLS.total, self.pools.total)
        for name, (label, group) in _TEXT_CELLS.items():
            lines = read_tweets(self.path(name))
            texts = [text for text in lines if text.translate(_INVISIBLE).strip()]
            tweets += [(text, label, group) for text in texts[:rows_kept]]
            blank += len(lines) - len(texts)
        corpus = tweet_corpus(tweets, "paper", "The papers' Moji tweets, shuffled and split anew")
        if blank:
            corpus = corpus.with_notes(f"Blank lines left out: {blank:,}.")
        return note_duplicate_texts(balanced_pools(corpus, self.pools, self.seed))


def read_tweets(file: Path) -> list[str]:
    """Read one tweet a line. Only LF ends a line, and bytes that are not UTF-8 become U+FFFD."""
    return file.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
