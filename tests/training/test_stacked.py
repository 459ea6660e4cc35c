import numpy as np
import pytest
import torch

from fairpipe.methods import blocks, expand, method_named, train_block
from fairpipe.methods.ldam import LdamRegularised
from fairpipe.training import layers
from fairpipe.training.problem import TrainingParams
from fairpipe.training.workers import ComputeParams
from tests.problems import problem_with

PROBLEM = problem_with([[150, 30], [20, 100]])
TRAINING = TrainingParams(hidden=16, epochs=4, batch_size=32, learning_rate=0.02)


def train(configs, training=TRAINING, seed=0):
    return train_block(configs, PROBLEM, training, seed, ComputeParams(device="cpu"))


def assert_same(left, right):
    assert (left.status, left.epoch, left.details) == (right.status, right.epoch, right.details)
    dev = PROBLEM.dev.features
    torch.testing.assert_close(
        left.predictor.logits(dev), right.predictor.logits(dev), atol=1e-4, rtol=0
    )


def test_a_head_that_diverges_is_marked_and_spoils_no_other():
    sound = [LdamRegularised(rho=1), LdamRegularised(rho=10)]
    first, broken, second = train([sound[0], LdamRegularised(rho=1e300), sound[1]])
    assert broken.status == "diverged"
    for beside, config in zip((first, second), sound, strict=True):
        assert beside.status == "ok"
        assert_same(beside, train([config])[0])


def test_a_head_that_predicts_one_class_is_marked():
    lopsided = problem_with([[300, 300], [0, 0]])
    vanilla = [method_named("vanilla")()]
    training = TRAINING.model_copy(
        update={"restore_best": False, "hidden": 1, "learning_rate": 0.5}
    )
    assert train_block(vanilla, lopsided, training, 0, ComputeParams())[0].status == "collapsed"


def test_heads_stop_on_their_own_patience_and_the_rest_go_on_unchanged():
    training = TRAINING.model_copy(update={"epochs": 30, "patience": 2, "learning_rate": 0.003})
    configs = expand(LdamRegularised, {"rho": [0, 3, 300], "scale": [1, 30]})
    results = train(configs, training)
    assert len({len(result.details["history"]) for result in results}) > 1
    for config, result in zip(configs, results, strict=True):
        assert len(result.details["history"]) == min(result.epoch + 2, 30)
        assert_same(result, train([config], training)[0])


def test_without_restoring_the_last_epoch_is_kept():
    (result,) = train([LdamRegularised()], TRAINING.model_copy(update={"restore_best": False}))
    assert result.epoch == 4
    assert np.array_equal(result.predictor.output.weight, result.last.output.weight)


def test_a_rerun_is_identical_and_another_seed_is_not():
    first, again, other = (train([LdamRegularised()], seed=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first.predictor.output.weight, again.predictor.output.weight)
    assert not np.allclose(first.predictor.output.weight, other.predictor.output.weight)


def test_a_block_that_runs_out_of_memory_is_halved(monkeypatch):
    configs = expand(LdamRegularised, {"rho": [1, 2, 3, 4, 5]})
    expected, logits = train(configs), LdamRegularised.logits

    def cramped(self, heads, inputs):
        if len(heads["rho"]) > 2:
            raise torch.OutOfMemoryError
        return logits(self, heads, inputs)

    monkeypatch.setattr(LdamRegularised, "logits", cramped)
    for halved, whole in zip(train(configs), expected, strict=True):
        assert_same(halved, whole)


def test_configurations_with_different_switches_never_share_a_block():
    configs = expand(LdamRegularised, {"rho": [1, 2, 3], "formula": ["coded", "printed"]})
    assert [len(block) for block in blocks(configs, 2)] == [2, 1, 2, 1]
    with pytest.raises(ValueError, match="cannot share a block"):
        train(configs)


@pytest.mark.parametrize("inputs_shape", [(4, 5), (2, 4, 5)])
def test_the_hand_written_gradients(inputs_shape):
    torch.manual_seed(0)
    weight, bias, inputs = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((2, 3, 4), (2, 3), inputs_shape)
    )

    def tanh_layer(weight, bias, inputs):
        return layers.tanh_layer({"a.weight": weight, "a.bias": bias}, "a", inputs)

    assert torch.autograd.gradcheck(tanh_layer, (weight, bias, inputs))
    assert torch.autograd.gradcheck(layers.cosines, (weight, inputs))


def test_a_layer_that_is_large_enough_for_onednn_computes_the_same():
    torch.manual_seed(0)
    weight, bias = (
        torch.randn(shape).div(10).requires_grad_() for shape in [(8, 99, 101), (8, 99)]
    )
    inputs, direction = torch.randn(127, 101).T, torch.randn(8, 99, 127)
    assert weight.numel() * 127 >= layers._LARGE_PRODUCT
    ours = layers.tanh_layer({"a.weight": weight, "a.bias": bias}, "a", inputs)
    plain = (weight @ inputs + bias.unsqueeze(2)).tanh()
    found = [[out, *torch.autograd.grad(out, (weight, bias), direction)] for out in (ours, plain)]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
