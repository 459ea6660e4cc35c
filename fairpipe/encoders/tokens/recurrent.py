"""Two BiLSTMs with skip connections, and DeepMoji, which pools them by attention."""

import torch
from torch import Tensor, nn

from fairpipe.encoders.tokens.interface import TokenEncoder, masked_mean
from fairpipe.encoders.tokens.lstm import HardSigmoidBiLSTM


class Recurrent(TokenEncoder):
    def __init__(self, word_width: int, units: int) -> None:
        super().__init__()
        self.width = 4 * units + word_width
        self.lstm_0 = HardSigmoidBiLSTM(word_width, units)
        self.lstm_1 = HardSigmoidBiLSTM(2 * units, units)

    def states(self, words: Tensor, mask: Tensor) -> Tensor:
        """[second LSTM; first LSTM; word vector] at every token."""
        first = self.lstm_0(words, mask)
        return torch.cat([self.lstm_1(first, mask), first, words], dim=-1)

    def pool(self, words: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(self.states(words, mask), mask)

    def draw_weights(self) -> None:
        self.lstm_0.reset_parameters()
        self.lstm_1.reset_parameters()


class DeepMoji(Recurrent):
    """Felbo et al. (2017), without the emoji classifier."""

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

    def draw_weights(self) -> None:
        if not self.pretrained:
            super().draw_weights()
            nn.init.uniform_(self.table.weight, -0.5, 0.5)
            nn.init.normal_(self.attention, std=0.05)
