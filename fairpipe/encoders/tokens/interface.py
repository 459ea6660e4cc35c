"""The interface of encoders that can be fine-tuned."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor, nn

from fairpipe.errors import FairpipeError


@dataclass(frozen=True)
class Tokens:
    """The token ids of all texts, concatenated."""

    ids: np.ndarray  # [tokens]
    lengths: np.ndarray  # [texts]
    vocabulary: list[Any] = field(default_factory=list)  # each id's word, or its original id

    @classmethod
    def from_lists(cls, texts: Iterable[Sequence[int]]) -> "Tokens":
        arrays = [np.array(ids, dtype=np.int32) for ids in texts]
        lengths = np.array([len(ids) for ids in arrays], dtype=np.int64)
        require_tokens(lengths.tolist())
        return cls(np.concatenate(arrays), lengths)

    @classmethod
    def from_words(cls, texts: Iterable[Sequence[str]]) -> "Tokens":
        """Build from lists of words, numbering the words in order of first appearance."""
        ids: dict[str, int] = {}
        tokens = cls.from_lists([ids.setdefault(word, len(ids)) for word in text] for text in texts)
        return replace(tokens, vocabulary=list(ids))

    def compacted(self) -> "Tokens":
        """Renumber the ids that occur from 0, and keep their old ids in `vocabulary`.

        Adam never updates the embedding of a token that does not occur, so dropping those rows
        from the embedding table changes no result and makes every step faster.
        """
        used, ids = np.unique(self.ids, return_inverse=True)
        return Tokens(ids.astype(np.int32), self.lengths, used.tolist())


class TokenEncoder(nn.Module, ABC):
    """A trainable encoder in two steps, so that the word vectors between them can be perturbed.

    `mask` is [batch, tokens] and true at real tokens; padding comes last.
    """

    width: int  # the size of the pooled vector
    table: nn.Embedding  # a row for each entry of the vocabulary
    head_activation = "tanh"  # for the task head's hidden layer

    @abstractmethod
    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Word vectors: [batch, tokens, word width]."""

    @abstractmethod
    def pool(self, words: Tensor, mask: Tensor) -> Tensor:
        """Run the rest of the encoder on word vectors, giving sentence vectors [batch, width]."""

    @abstractmethod
    def init_weights(self) -> None:
        """Initialise the weights that are not pre-trained, from torch's global generator."""

    def options(self) -> list[str]:
        """The settings, besides code and weights, that affect results. They go into cache keys."""
        return [type(self).__name__]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.pool(self.embed(ids, mask), mask)


def require_tokens(lengths: list[int]) -> None:
    if 0 in lengths:
        raise FairpipeError(
            f"text {lengths.index(0)} (counting from 0) has no tokens. Remove empty texts."
        )


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    return (vectors * mask.unsqueeze(-1)).sum(dim=1) / mask.sum(dim=1, keepdim=True)
