"""Choosing a device, and training on one, without a GPU."""

import warnings

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from fairpipe import hardware
from fairpipe.encoders.tokens.params import ScratchDeepMojiParams, TrainableTransformerParams
from fairpipe.errors import FairpipeError
from fairpipe.hardware import device_name
from fairpipe.methods import all_methods, blocks, expand, train_block
from fairpipe.methods.base import StackedMethod
from fairpipe.methods.ldam import LdamRegularised
from fairpipe.methods.perturb_tokens import Finetuned, PerturbNoise, PerturbWord
from fairpipe.training.problem import Problem, Rows, TrainingParams
from fairpipe.training.tokens import protected
from fairpipe.training.tokens.params import TokenTrainingParams
from fairpipe.training.trainer import Stack
from fairpipe.training.workers import ComputeParams
from tests.encoders.conftest import bert
from tests.training.simulated_gpu import WrongDevice, simulated_gpu, without_reads

__all__ = ["bert"]

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)"
STACKED = [method for method in all_methods().values() if issubclass(method, StackedMethod)]
TEXTS = np.array(["a b", "c", "b", "a"] * 2, dtype=object)
ROWS = Rows(
    np.eye(8, dtype=np.float32),
    np.arange(8) % 2,
    np.arange(8) // 4,
    TEXTS,
    attribute=np.arange(8.0),
)
DEEPMOJI = ScratchDeepMojiParams(word_width=4, units=2)


@pytest.fixture
def machine(monkeypatch):
    """Pretend to have so many GPUs, on which a computation raises `error`."""

    def pretend(gpus=0, error=None, cuda="13.0", driver=False, mps=False):
        def ones(*shape, device):
            if error:
                warnings.warn("CUDA initialization", stacklevel=1)
                raise error
            return torch.full(shape, 1.0)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(hardware.shutil, "which", lambda name: name if driver else None)
        monkeypatch.setattr(hardware, "parent_process", lambda: None)
        forget()

    def forget():
        hardware._fault.cache_clear()
        hardware._automatic.cache_clear()

    yield pretend
    forget()


def test_a_gpu_that_computes_is_used(machine):
    machine(gpus=2, mps=True)
    assert list(map(device_name, ["auto", "cuda:1", "mps"])) == ["cuda", "cuda:1", "mps"]
    assert ComputeParams(device="mps").on_gpu()


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"gpus": 1, "error": RuntimeError(f"{OLD_DRIVER}. Update it")}, [OLD_DRIVER, "CUDA 13"]),
        ({"gpus": 1, "error": RuntimeError("CUDA error: out of memory")}, ["Free its memory"]),
        ({"cuda": None, "driver": True}, ["built without CUDA"]),
    ],
)
def test_auto_says_once_why_it_falls_back_and_a_named_gpu_is_an_error(
    machine, capsys, state, words
):
    machine(**state)
    assert device_name("auto") == device_name("auto") == "cpu"
    [note] = capsys.readouterr().err.splitlines()
    with pytest.raises(FairpipeError) as refusal:
        device_name("cuda")
    assert all(word in text for word in words for text in (note, str(refusal.value)))


def test_without_a_gpu_auto_is_silent(machine, capsys):
    machine()
    assert (device_name("auto"), capsys.readouterr().err) == ("cpu", "")


@pytest.mark.parametrize(
    ("name", "cause"), [("mps", "Apple silicon"), ("cuda:1", "only 1"), ("gpu", "no device is")]
)
def test_an_unusable_name_is_refused_by_its_cause(machine, name, cause):
    machine(gpus=1)
    with pytest.raises(FairpipeError, match=cause):
        device_name(name)


def test_the_params_refuse_an_unknown_device():
    with pytest.raises(ValidationError, match="mps"):
        ComputeParams(device="gpu")


def train_heads(method):
    configs, training = blocks(expand(method), 2)[0], TrainingParams(hidden=4, epochs=1)
    with simulated_gpu() as compute:
        trained, *_ = train_block(configs, Problem(ROWS, ROWS, (2, 2)), training, 0, compute)
        return trained.predictor.logits(ROWS.features, compute.device)


def train_encoder(config, encoder=DEEPMOJI):
    problem = Problem(ROWS, ROWS, (2, 2), encoder=encoder)
    training = TokenTrainingParams(hidden=4, epochs=1, protected_epochs=1)
    with pytest.MonkeyPatch.context() as patch, simulated_gpu() as compute:
        patch.setattr(protected, "_pretrained", {})  # these hold no values
        [trained] = train_block([config], problem, training, 0, compute)
        return trained.predictor.logits(TEXTS, compute.device)


@pytest.mark.parametrize("method", STACKED, ids=lambda method: method.name)
def test_the_stacked_trainer_leaves_no_tensor_on_the_host_and_no_step_waits(method, monkeypatch):
    monkeypatch.setattr(Stack, "step", without_reads(Stack.step))
    assert train_heads(method).shape == (8, 2)


@pytest.mark.parametrize("config", [Finetuned(), PerturbNoise(), PerturbWord(continuous=True)])
def test_the_token_trainer_leaves_no_tensor_on_the_host(config):
    assert train_encoder(config).shape == (8, 2)


def test_nor_does_it_with_a_transformer(bert):
    encoder = TrainableTransformerParams(model=bert["model"])
    assert train_encoder(PerturbWord(), encoder).shape == (8, 2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda tensor: tensor + torch.zeros(tensor.shape), "mixes"),
        (lambda tensor: tensor * tensor.sum().item(), "waits"),
        (lambda tensor: tensor.double().float(), "float64"),
        (lambda tensor: tensor.clone().normal_(generator=torch.Generator()), "generator"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, fault, cause):
    loss = LdamRegularised.loss
    monkeypatch.setattr(LdamRegularised, "loss", lambda *given: fault(loss(*given)))
    monkeypatch.setattr(Stack, "step", without_reads(Stack.step))
    with pytest.raises(WrongDevice, match=cause):
        train_heads(LdamRegularised)
