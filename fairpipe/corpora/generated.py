"""Synthetic text that reveals its class and its group with known strength.

A text has a few slots for class words and for group words. With probability `strength`, a slot
takes a word of the row's own class (or group), and otherwise of a random one. At 0 the text
carries no signal, and at 1 every slot reveals it. The other words are filler.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fairpipe.corpora.biographies import GENDERS, NURSE_AND_SURGEON
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed, SplitSizes
from fairpipe.downloads import Download
from fairpipe.schema import Params

_SLOTS = 4
_SYLLABLES = ["ba", "do", "ke", "lu", "mi", "no", "ra", "ti"]
_FILLER = [first + second for first in _SYLLABLES for second in _SYLLABLES]
_SENTIMENT_WORDS = [["awful", "tired", "miss", "worst"], ["great", "love", "best", "glad"]]
_DIALECT_WORDS = [["yon", "nowt", "summat"], ["zesh", "vurra", "quib"]]
_GENDER_WORDS = [["he", "his", "mr"], ["she", "her", "ms"]]
_Probability = Annotated[float, Field(ge=0, le=1)]


class _Generated(Params):
    class_strength: _Probability
    group_strength: _Probability
    seed: Seed = 0

    def downloads(self) -> list[Download]:
        return []

    def _write(
        self,
        labels: np.ndarray,
        groups: np.ndarray,
        class_words: list[list[str]],
        group_words: list[list[str]],
    ) -> list[str]:
        """Generate a distinct text for each row."""
        random = np.random.RandomState(self.seed)

        def plant(words: list[list[str]], true_index: int, strength: float) -> list[str]:
            is_true = random.rand(_SLOTS) < strength
            indices = np.where(is_true, true_index, random.randint(len(words), size=_SLOTS))
            return [words[choice][random.randint(len(words[choice]))] for choice in indices]

        texts: dict[str, None] = {}  # an ordered set
        while (row := len(texts)) < len(labels):
            filler = random.randint(len(_FILLER), size=random.randint(4, 9))
            words = [_FILLER[index] for index in filler]
            words += plant(class_words, labels[row], self.class_strength)
            words += plant(group_words, groups[row], self.group_strength)
            random.shuffle(words)
            texts[" ".join(words)] = None
        return list(texts)


class GeneratedTweetsParams(_Generated):
    """Two sentiments and two invented dialects, with the same number of rows in every cell."""

    kind: Literal["generated_tweets"] = "generated_tweets"
    class_strength: _Probability = 0.43
    group_strength: _Probability = 0.8
    pools: SplitSizes = SplitSizes(train=400, dev=250, test=250)  # rows per class and group

    def build(self) -> Dataset:
        labels, groups = np.divmod(np.arange(4 * self.pools.total, dtype=np.int64) % 4, 2)
        return Dataset(
            texts=self._write(labels, groups, _SENTIMENT_WORDS, _DIALECT_WORDS),
            labels=labels,
            groups=groups,
            splits=np.repeat(self.pools.names(), 4),
            class_names=["sad", "happy"],
            group_names=["dialect A", "dialect B"],
            origin="generated",
            description="Generated tweet-like text with a planted bias and invented dialects; "
            "the numbers say nothing about real language.",
        )


class GeneratedBiographiesParams(_Generated):
    """Professions with a gender skew. With 28, the first and the last have one gender only."""

    kind: Literal["generated_biographies"] = "generated_biographies"
    professions: Literal[2, 28] = 2
    class_strength: _Probability = 0.55
    group_strength: _Probability = 0.7
    # The share of the majority gender in the most skewed professions.
    skew: float = Field(default=0.85, ge=0.5, le=1)
    # The total rows in each split. None gives 1,000, or 2,000 with 28 professions.
    rows: SplitSizes | None = None

    def build(self) -> Dataset:
        female = np.linspace(self.skew, 1 - self.skew, self.professions)
        if self.professions == 2:
            names, class_shares, size = NURSE_AND_SURGEON, np.array([0.6, 0.4]), 1000
        else:
            # Not real professions: the skews are made up.
            names = [f"job{number:02}" for number in range(1, self.professions + 1)]
            class_shares, size = np.full(len(names), 1 / len(names)), 2000
            female[[0, -1]] = 1, 0
        rows = self.rows or SplitSizes(train=size, dev=size, test=size)
        shares = class_shares[:, None] * np.stack([1 - female, female], axis=1)
        cells = [_allocate(shares.ravel(), count) for count in (rows.train, rows.dev, rows.test)]
        labels, groups = np.divmod(np.concatenate(cells), 2)
        class_words = [[f"{name}work", f"{name}school"] for name in names]
        return Dataset(
            texts=self._write(labels, groups, class_words, _GENDER_WORDS),
            labels=labels,
            groups=groups,
            splits=rows.names(),
            class_names=names,
            group_names=GENDERS,
            origin="generated",
            description="Generated biography-like text with a planted gender skew; "
            "the numbers say nothing about real people.",
        )


def _allocate(shares: np.ndarray, count: int) -> np.ndarray:
    """`count` shuffled cell codes, in proportions as close to `shares` as possible."""
    cells = np.searchsorted(np.cumsum(shares), (np.arange(count) + 0.5) / count)
    return np.random.RandomState(count).permutation(cells).astype(np.int64)
