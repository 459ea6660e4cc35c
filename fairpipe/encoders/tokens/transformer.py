"""Any Hugging Face encoder as a trainable one. Its word vectors are its input embeddings."""

import json
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from fairpipe.encoders.tokens.interface import TokenEncoder, masked_mean

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class Transformer(TokenEncoder):
    def __init__(
        self, network: "PreTrainedModel", pooling: str = "mean", head_activation: str = "tanh"
    ) -> None:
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

    def init_weights(self) -> None:
        pass

    def options(self) -> list[str]:
        config = self.network.config.to_diff_dict()
        config.pop("transformers_version", None)
        return [self.pooling, self.head_activation, json.dumps(config, sort_keys=True)]


def prune_embeddings(network: "PreTrainedModel", ids: list[int] | None = None) -> list[int]:
    """Keep only these ids' rows (by default, all) of the embedding table, and return the ids."""
    table = network.get_input_embeddings()
    ids = list(range(len(table.weight))) if ids is None else ids
    vectors = table(torch.tensor(ids)).detach()  # not `.weight`: some tables scale their output
    network.set_input_embeddings(nn.Embedding.from_pretrained(vectors, freeze=False))
    return ids
