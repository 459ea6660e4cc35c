"""The BiRNN that Wang et al. describe for biographies: DeepMoji without its attention."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fairpipe.encoders.fasttext import FastTextParams
from fairpipe.encoders.tokens.interface import Loaded, Tokens
from fairpipe.encoders.tokens.recurrent import Recurrent
from fairpipe.encoders.tokens.transformer import Transformer, load_transformer


class StaticBiRNN(Recurrent):
    """Over one vector for each word. The vectors train with the rest."""

    def __init__(self, vectors: Tensor, units: int) -> None:
        super().__init__(vectors.shape[1], units)
        self.table = nn.Embedding.from_pretrained(vectors, freeze=False)

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.table(ids)


class ContextualBiRNN(Recurrent):
    """Over a transformer's last layer. The transformer does not train."""

    def __init__(self, transformer: Transformer, units: int) -> None:
        super().__init__(transformer.width, units)
        self.transformer = transformer

    @property
    def table(self) -> nn.Embedding:  # type: ignore[override]
        return self.transformer.table

    @torch.no_grad()
    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.transformer.states(self.transformer.embed(ids, mask), mask)

    def options(self) -> list[str]:
        return super().options() + self.transformer.options()


def load_on_words(
    vectors: FastTextParams, units: int, max_tokens: int, texts: Sequence[str]
) -> Loaded:
    tokens = Tokens.from_words(text.split()[:max_tokens] for text in texts)
    return tokens, StaticBiRNN(torch.from_numpy(vectors.word_vectors(tokens.vocabulary)), units)


def load_on_subwords(params: Any, contextual: bool, units: int, texts: Sequence[str]) -> Loaded:
    """Over a transformer's last layer, or over its input embeddings."""
    tokens, transformer = load_transformer(params, texts, special_tokens=contextual)
    if contextual:
        return tokens, ContextualBiRNN(transformer, units)
    return tokens, StaticBiRNN(transformer.table.weight.detach(), units)
