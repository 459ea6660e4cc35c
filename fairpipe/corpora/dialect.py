"""Blodgett, Green and O'Connor's (2016) mixed-membership model of dialect in tweets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairpipe.downloads import Download, pinned

AA, HISPANIC, ASIAN, WHITE = range(4)

_PASSES = 4
_MIN_KNOWN_SHARE = 0.2


def dialect_files() -> dict[str, Download]:
    return {
        "counts": pinned("slanglab/twitteraae/model/model_count_table.txt"),
        "vocabulary": pinned("slanglab/twitteraae/model/model_vocab.txt"),
    }


@dataclass(frozen=True)
class DialectModel:
    word_ids: dict[str, int]
    likelihoods: np.ndarray  # [words, 4], each row summing to 1

    @classmethod
    def read(cls, counts_file: Path, vocabulary_file: Path) -> "DialectModel":
        counts = np.loadtxt(counts_file, ndmin=2)
        likelihoods = (counts + 1) / counts.sum(axis=0)
        # Not splitlines(): some words hold characters that it takes for line ends.
        lines = vocabulary_file.read_bytes().decode().removesuffix("\n").split("\n")
        word_ids = {line.split("\t")[-1]: index for index, line in enumerate(lines)}
        return cls(word_ids, likelihoods / likelihoods.sum(axis=1, keepdims=True))

    def shares(self, tweets: Iterable[Sequence[str]]) -> np.ndarray:
        """Each tokenised tweet's share of the four dialects; NaN if too few words are known."""
        rows, words = defaultdict(list), defaultdict(list)  # both by number of known words
        count = 0
        for tokens in tweets:
            known = [self.word_ids[token] for token in tokens if token in self.word_ids]
            if known and len(known) / len(tokens) >= _MIN_KNOWN_SHARE:
                rows[len(known)].append(count)
                words[len(known)].append(known)
            count += 1
        shares = np.full((count, 4), np.nan)
        for length in rows:
            shares[rows[length]] = _infer(self.likelihoods[np.array(words[length]).T])
        return shares


def _infer(likelihoods: np.ndarray) -> np.ndarray:  # [words, tweets, 4] -> [tweets, 4]
    """Update each word in turn: q_i ∝ L_i (1 + Σ_{j≠i} q_j)."""
    memberships = likelihoods.copy()
    total = memberships.sum(axis=0)
    for _ in range(_PASSES):
        for word, likelihood in enumerate(likelihoods):
            others = total - memberships[word]
            updated = likelihood * (1 + others)
            memberships[word] = updated / updated.sum(axis=1, keepdims=True)
            total = others + memberships[word]
    return memberships.mean(axis=0)
