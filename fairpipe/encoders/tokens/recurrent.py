"""Two BiLSTMs with skip connections: DeepMoji, and the BiRNN that Wang et al. describe."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fairpipe.encoders.tokens.interface import TokenEncoder, masked_mean
from fairpipe.encoders.tokens.lstm import HardSigmoidBiLSTM
from fairpipe.encoders.tokens.transformer import Transformer
from fairpipe.errors import FairpipeError, as_user_error


class Recurrent(TokenEncoder):
    def __init__(self, word_width: int, units: int) -> None:
        super().__init__()
        self.width = 4 * units + word_width
        self.lstm_0 = HardSigmoidBiLSTM(word_width, units)
        self.lstm_1 = HardSigmoidBiLSTM(2 * units, units)

    def states(self, words: Tensor, mask: Tensor) -> Tensor:
        """Each token's concatenated [second LSTM's output; first LSTM's output; word vector]."""
        first = self.lstm_0(words, mask)
        return torch.cat([self.lstm_1(first, mask), first, words], dim=-1)

    def pool(self, words: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(self.states(words, mask), mask)

    def init_weights(self) -> None:
        self.lstm_0.reset_parameters()
        self.lstm_1.reset_parameters()


class StaticBiRNN(Recurrent):
    """A BiRNN over static word vectors, which are trained with it."""

    def __init__(self, vectors: np.ndarray, units: int) -> None:
        super().__init__(vectors.shape[1], units)
        self.table = nn.Embedding.from_pretrained(torch.from_numpy(vectors), freeze=False)

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.table(ids)


class ContextualBiRNN(Recurrent):
    """A BiRNN over the last layer of a frozen transformer."""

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


class DeepMoji(Recurrent):
    """Felbo et al. (2017), without the emoji classifier. It pools by attention."""

    def __init__(self, table_rows: int, word_width: int, units: int, *, pretrained: bool) -> None:
        super().__init__(word_width, units)
        self.pretrained = pretrained
        self.table = nn.Embedding.from_pretrained(torch.zeros(table_rows, word_width), freeze=False)
        self.attention = nn.Parameter(torch.zeros(self.width))

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.table(ids).tanh()

    def pool(self, words: Tensor, mask: Tensor) -> Tensor:
        states = self.states(words, mask)
        weights = (states @ self.attention).masked_fill(~mask, -torch.inf).softmax(dim=1)
        return (weights.unsqueeze(-1) * states).sum(dim=1)

    def init_weights(self) -> None:
        if not self.pretrained:
            super().init_weights()
            nn.init.uniform_(self.table.weight, -0.5, 0.5)
            nn.init.normal_(self.attention, std=0.05)


def read_deepmoji(file: Path, vocabulary_size: int, ids: list[int] | None = None) -> DeepMoji:
    """Load the published weights, keeping the word vectors of these ids (by default, all)."""
    advice = "Delete it and fetch it again."
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise FairpipeError(f"{file} is damaged or holds more than tensors. {advice}") from error
    with as_user_error(f"{file} does not hold DeepMoji's weights", advice):
        table = state["embed.weight"]
        if len(table) != vocabulary_size:
            raise ValueError(f"it has {len(table):,} word vectors for {vocabulary_size:,} words")
        table = table if ids is None else table[ids]
        units = state["lstm_0.weight_hh_l0"].shape[1]
        network = DeepMoji(len(table), table.shape[1], units, pretrained=True)
        lstms = {name: weight for name, weight in state.items() if name.startswith("lstm_")}
        attention = state["attention_layer.attention_vector"]
        network.load_state_dict(lstms | {"table.weight": table, "attention": attention})
    return network
