"""Any Hugging Face encoder, cut at its input embeddings, and tokenising for it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fairpipe.encoders.hub import load_pretrained
from fairpipe.encoders.tokens.interface import TokenEncoder, Tokens, masked_mean

_TEXTS_AT_ONCE = 4096  # bounds the tokeniser's memory


class Transformer(TokenEncoder):
    def __init__(self, network: Any, pooling: str = "mean", head_activation: str = "tanh") -> None:
        super().__init__()
        self.network, self.pooling, self.head_activation = network, pooling, head_activation
        self.width = network.config.hidden_size

    @property
    def table(self) -> nn.Embedding:  # type: ignore[override]
        return self.network.get_input_embeddings()

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.table(ids)

    def states(self, words: Tensor, mask: Tensor) -> Tensor:
        return self.network(inputs_embeds=words, attention_mask=mask.long()).last_hidden_state

    def pool(self, words: Tensor, mask: Tensor) -> Tensor:
        states = self.states(words, mask)
        match self.pooling:
            case "cls":
                return states[:, 0]
            case "lasttoken":
                return states[torch.arange(len(mask), device=mask.device), mask.sum(dim=1) - 1]
            case "max":
                return states.masked_fill(~mask.unsqueeze(-1), -torch.inf).amax(dim=1)
        return masked_mean(states, mask)

    def draw_weights(self) -> None:
        pass

    def options(self) -> list[str]:
        config = self.network.config.to_diff_dict()
        config.pop("transformers_version", None)
        return [self.pooling, self.head_activation, json.dumps(config, sort_keys=True)]


def load_transformer(
    params: Any, texts: Sequence[str], special_tokens: bool = True
) -> tuple[Tokens, Transformer]:
    """`params` are `TrainableTransformerParams`."""
    tokeniser, network = load_whole(params)
    token_ids = tokenise(tokeniser, texts, tokeniser.model_max_length, special_tokens)
    tokens = Tokens.from_lists(token_ids).compacted()
    keep_vocabulary(network, tokens.vocabulary)
    return tokens, Transformer(network, params.pooling, params.head_activation)


def load_whole(params: Any) -> tuple[Any, Any]:
    """The network, and a tokeniser that applies the prompt and knows the limit on tokens."""
    tokeniser, network, limit = load_pretrained(params.model, params.revision, params.max_tokens)
    if params.prompt or params.lower_case:
        tokeniser = _with_prompt(tokeniser, params.prompt, params.lower_case)
    tokeniser.model_max_length = limit
    # A checkpoint without a pooler gets a random one. It is never used, but would change the key
    # under which runs are stored.
    for name, parameter in network.named_parameters():
        if "pooler" in name:
            nn.init.zeros_(parameter)
    return tokeniser, network


def _with_prompt(tokeniser: Any, prompt: str, lower_case: bool) -> Any:
    """As steps of the tokeniser itself, so that a saved or exported model applies them too."""
    from tokenizers.normalizers import Lowercase, Prepend, Sequence
    from transformers import PreTrainedTokenizerFast

    backend = tokeniser.backend_tokenizer
    steps = [prompt and Prepend(prompt), lower_case and Lowercase(), backend.normalizer]
    backend.normalizer = Sequence([step for step in steps if step])
    return PreTrainedTokenizerFast(tokenizer_object=backend, **tokeniser.special_tokens_map)


def tokenise(
    tokeniser: Any, texts: Sequence[str], limit: int, special_tokens: bool = True
) -> Iterator[list[int]]:
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        yield from tokeniser(
            list(texts[start : start + _TEXTS_AT_ONCE]),
            add_special_tokens=special_tokens,
            return_attention_mask=False,
            return_token_type_ids=False,
            truncation=True,
            max_length=limit,
        )["input_ids"]


def count_truncated(tokeniser: Any, texts: Sequence[str], limit: int) -> int:
    return sum(len(ids) > limit for ids in tokenise(tokeniser, texts, limit + 1))


def keep_vocabulary(network: Any, ids: list[int] | None = None) -> list[int]:
    """Give the network a plain table of these tokens' vectors, or of all. Returns their ids."""
    table = network.get_input_embeddings()
    ids = list(range(len(table.weight))) if ids is None else ids
    vectors = table(torch.tensor(ids)).detach()  # called, since some tables scale their rows
    network.set_input_embeddings(nn.Embedding.from_pretrained(vectors, freeze=False))
    return ids
