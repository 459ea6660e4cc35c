import numpy as np
import pytest
import torch

from fairpipe.encoders.tokens.lstm import HardSigmoidBiLSTM, Recurrence
from fairpipe.encoders.tokens.recurrent import DeepMoji

TEXTS = [[3, 1, 4, 1, 5], [2], [6, 5, 3]]


def padded(filler, width=5):
    ids = torch.tensor([text + [filler] * (width - len(text)) for text in TEXTS])
    return ids, torch.arange(width) < torch.tensor([[len(text)] for text in TEXTS])


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    encoder = DeepMoji(table_rows=8, word_width=5, units=3, pretrained=False)
    for parameter in encoder.parameters():
        torch.nn.init.normal_(parameter, std=1.5)  # large enough to clip some gates
    return encoder


def numpy_lstm(inputs, weights, layer, suffix):
    w_ih, w_hh, b_ih, b_hh = (
        weights[f"{layer}.{name}_l0{suffix}"]
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    hidden = cell = np.zeros(w_hh.shape[1])
    outputs = []
    for x in inputs:
        i, f, candidate, o = np.split(w_ih @ x + b_ih + w_hh @ hidden + b_hh, 4)
        i, f, o = (np.clip(0.2 * gate + 0.5, 0, 1) for gate in (i, f, o))
        cell = f * cell + i * np.tanh(candidate)
        hidden = o * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs)


def numpy_deepmoji(text, weights):
    layers = [np.tanh(weights["table.weight"][text])]
    for layer in "lstm_0", "lstm_1":
        forwards = numpy_lstm(layers[0], weights, layer, "")
        backwards = numpy_lstm(layers[0][::-1], weights, layer, "_reverse")[::-1]
        layers.insert(0, np.hstack([forwards, backwards]))
    states = np.hstack(layers)
    attention = np.exp(states @ weights["attention"])
    return attention @ states / attention.sum()


def test_deepmoji_matches_its_equations_step_by_step(encoder):
    weights = {name: value.double().numpy() for name, value in encoder.state_dict().items()}
    expected = [numpy_deepmoji(text, weights) for text in TEXTS]
    np.testing.assert_allclose(encoder(*padded(0)).detach(), expected, atol=1e-5)


def test_padding_changes_nothing_and_gets_no_gradient(encoder):
    torch.testing.assert_close(encoder(*padded(0)), encoder(*padded(7, width=9)))
    ids, mask = padded(7)
    words = encoder.embed(ids, mask)
    (gradient,) = torch.autograd.grad(encoder.pool(words, mask).sum(), words)
    assert torch.equal(gradient.norm(dim=-1) > 0, mask)


def test_the_written_out_backward_pass_matches_finite_differences():
    torch.manual_seed(0)
    from_inputs = (0.5 + 0.6 * torch.randn(4, 2, 2, 12, dtype=torch.float64)).requires_grad_()
    weight = (0.3 * torch.randn(2, 3, 12, dtype=torch.float64)).requires_grad_()
    assert (from_inputs < 0).any() and (from_inputs > 1).any()
    assert torch.autograd.gradcheck(Recurrence.apply, (from_inputs, weight))
    assert torch.autograd.gradcheck(Recurrence.apply, (from_inputs, weight.detach()))


def test_parameters_are_laid_out_as_in_torch():
    def shapes(module):
        return {name: value.shape for name, value in module.state_dict().items()}

    assert shapes(HardSigmoidBiLSTM(5, 3)) == shapes(torch.nn.LSTM(5, 3, bidirectional=True))


def test_at_full_size_it_has_the_published_number_of_parameters():
    with torch.device("meta"):
        encoder = DeepMoji(table_rows=50_000, word_width=256, units=512, pretrained=True)
    assert encoder.width == 2304
    assert sum(parameter.numel() for parameter in encoder.parameters()) == 22_255_872
