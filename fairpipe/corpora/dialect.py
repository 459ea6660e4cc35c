"""Blodgett, Green and O'Connor's (2016) mixed-membership model of dialect in tweets."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fairpipe.downloads import Download, pinned

AA, HISPANIC, ASIAN, WHITE = range(4)  # the model's dialects; AA is African-American
_PASSES = 4
_MIN_KNOWN_SHARE = 0.2


def dialect_files() -> dict[str, Download]:
    return {
        "counts": pinned("slanglab/twitteraae/model/model_count_table.txt"),
        "vocabulary": pinned("slanglab/twitteraae/model/model_vocab.txt"),
    }


def dialect_shares(tweets: Collection[str], counts_file: Path, vocabulary_file: Path) -> np.ndarray:
    """Dialect proportions [tweets, 4] of space-tokenised tweets. NaN if too few words are known."""
    counts = np.loadtxt(counts_file, ndmin=2)
    likelihoods = (counts + 1) / counts.sum(axis=0)
    likelihoods /= likelihoods.sum(axis=1, keepdims=True)
    # Not splitlines(): some words hold characters that it takes for line ends.
    lines = vocabulary_file.read_bytes().decode().removesuffix("\n").split("\n")
    word_ids = {line.split("\t")[-1]: index for index, line in enumerate(lines)}

    # Tweets with the same number of known words are inferred together.
    rows, words = defaultdict(list), defaultdict(list)
    for row, tokens in enumerate(map(str.split, tweets)):
        known = [word_ids[token] for token in tokens if token in word_ids]
        if known and len(known) / len(tokens) >= _MIN_KNOWN_SHARE:
            rows[len(known)].append(row)
            words[len(known)].append(known)
    shares = np.full((len(tweets), 4), np.nan)
    for length in rows:
        shares[rows[length]] = _infer(likelihoods[np.array(words[length]).T])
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
