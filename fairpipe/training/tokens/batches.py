"""A tokenised corpus, and batches of texts of similar length."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fairpipe.encoders.tokens.interface import TokenEncoder, Tokens
from fairpipe.errors import FairpipeError
from fairpipe.hardware import is_out_of_memory, release_memory
from fairpipe.progress import say
from fairpipe.training.problem import Problem, Rows

# Sorting the whole epoch would give the same batches every time; a window keeps them random.
BATCHES_PER_WINDOW = 32

Result = TypeVar("Result")


@dataclass(frozen=True)
class TokenCorpus:
    """Tokenised rows, and an encoder whose embedding table holds only their tokens."""

    tokens: Tokens
    labels: np.ndarray
    groups: np.ndarray
    shape: tuple[int, int]  # classes, groups
    encoder: TokenEncoder  # as loaded; every run trains a copy
    attribute: np.ndarray | None = None  # standardised; if given, the protected head regresses it

    @classmethod
    def of(cls, problem: Problem, continuous: bool) -> tuple["TokenCorpus", list[np.ndarray]]:
        """Concatenate the pool, train and dev rows. Return the corpus and each part's row ids."""
        assert problem.encoder is not None
        parts = [problem.pool or problem.train, problem.train, problem.dev]
        attribute = _standardised_attribute(parts) if continuous else None
        texts, labels, groups = (
            np.concatenate([getattr(rows, name) for rows in parts])
            for name in ("texts", "labels", "groups")
        )
        tokens, encoder = problem.encoder.load(texts.tolist())
        ids = np.split(np.arange(len(texts)), np.cumsum([len(rows) for rows in parts])[:-1])
        return cls(tokens, labels, groups, problem.shape, encoder, attribute), ids


def _standardised_attribute(parts: list[Rows]) -> np.ndarray:
    """Standardise by the first part's mean and SD, so that one learning rate suits any scale."""
    columns = [rows.attribute for rows in parts if rows.attribute is not None]
    if not columns:
        raise FairpipeError(
            "`continuous` needs an attribute that is a number, but these rows have only groups"
        )
    known = columns[0][~np.isnan(columns[0])]
    if not np.isfinite(known).all() or len(np.unique(known)) < 2:
        raise FairpipeError("a continuous attribute must be finite, and vary among training rows")
    return ((np.concatenate(columns) - known.mean()) / known.std()).astype(np.float32)


@dataclass(frozen=True)
class TokenBatch:
    ids: Tensor  # [batch, tokens]
    mask: Tensor  # [batch, tokens], true at real tokens
    labels: Tensor
    groups: Tensor  # what the protected head predicts: codes, or a continuous attribute

    def split(self, rows: int) -> list["TokenBatch"]:
        columns = (column.split(rows) for column in vars(self).values())
        return [TokenBatch(*part) for part in zip(*columns, strict=True)]


class Batcher:
    """Keeps the corpus on the device and lengths on the host, so no batch waits for the GPU."""

    def __init__(self, corpus: TokenCorpus, batch_size: int, device: torch.device) -> None:
        self.batch_size, self.device = batch_size, device
        # Set when memory runs out. It counts padding too.
        self.max_tokens_at_once: int | None = None
        self.host_lengths = lengths = corpus.tokens.lengths
        self.ids, self.lengths = self._upload(corpus.tokens.ids), self._upload(lengths)
        self.starts = self._upload(lengths.cumsum() - lengths)
        self.labels, self.groups = self._upload(corpus.labels), self._upload(corpus.groups)
        if corpus.attribute is not None:
            self.groups = torch.tensor(corpus.attribute, dtype=torch.float32, device=device)

    def count(self, rows: np.ndarray) -> int:
        return math.ceil(len(rows) / self.batch_size)

    def shuffled(self, rows: np.ndarray, random: np.random.Generator) -> Iterator[TokenBatch]:
        """Yield one epoch of batches in random order, each of texts of similar length."""
        rows = random.permutation(rows)
        windows = np.arange(len(rows)) // (BATCHES_PER_WINDOW * self.batch_size)
        rows = rows[np.lexsort((self.host_lengths[rows], windows))]
        return self._batches(rows, random.permutation(self.count(rows)))

    @torch.no_grad()
    def apply(self, function: Callable[[Tensor, Tensor], Tensor], rows: np.ndarray) -> Tensor:
        """Apply `function(ids, mask)` in batches, and return its outputs in the order of `rows`."""
        order = np.argsort(self.host_lengths[rows], kind="stable")
        batches = self._batches(rows[order], np.arange(self.count(rows)))

        def applied(parts: list[TokenBatch]) -> list[Tensor]:
            return [function(part.ids, part.mask) for part in parts]

        results = torch.cat([part for batch in batches for part in self.in_parts(applied, batch)])
        return results[self._upload(np.argsort(order))]

    def in_parts(self, work: Callable[[list[TokenBatch]], Result], batch: TokenBatch) -> Result:
        """Call `work([batch])`. If memory runs out, retry with the batch in ever smaller parts."""
        texts, length = batch.ids.shape
        while True:
            rows = (
                min(texts, max(1, self.max_tokens_at_once // length))
                if self.max_tokens_at_once
                else texts
            )
            try:
                return work(batch.split(rows))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if rows == 1:
                    raise FairpipeError(
                        f"one text of {length} tokens does not fit in the memory of {self.device}: "
                        "use fewer tokens a text, a smaller encoder or another device"
                    ) from error
            release_memory()
            self.max_tokens_at_once = math.ceil(rows / 2) * length
            say(f"{rows} texts of {length} tokens do not fit in memory; taking them in halves")

    def _batches(self, rows: np.ndarray, batch_order: np.ndarray) -> Iterator[TokenBatch]:
        device_rows = self._upload(rows)
        for start in (batch_order * self.batch_size).tolist():
            span = slice(start, start + self.batch_size)
            batch_rows = device_rows[span]
            positions = torch.arange(int(self.host_lengths[rows[span]].max()), device=self.device)
            mask = positions < self.lengths[batch_rows].unsqueeze(1)
            # Padding repeats the text's first token, which encoders ignore because of the mask.
            ids = self.ids[self.starts[batch_rows].unsqueeze(1) + positions * mask]
            yield TokenBatch(ids, mask, self.labels[batch_rows], self.groups[batch_rows])

    def _upload(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.int64, device=self.device)
