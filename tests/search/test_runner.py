import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.goal import Goal
from fairpipe.methods import expand, method_named, train_block
from fairpipe.methods.interface import Method
from fairpipe.methods.ldam import LdamRegularised
from fairpipe.search import runner
from fairpipe.search.store import RunStore
from fairpipe.storage import cache_folder
from fairpipe.training.network import Layer, Network
from fairpipe.training.predictor import Trained
from fairpipe.training.problem import TrainingParams
from fairpipe.training.workers import ComputeParams, run_jobs
from tests.problems import problem_with, rows_with

PROBLEM = problem_with([[150, 30], [20, 100], [40, 40]])
TEST = rows_with(np.full((3, 2), 100), seed=2)
TRAINING = TrainingParams(hidden=8, epochs=3, batch_size=64, learning_rate=0.05)
HERE = ComputeParams(device="cpu", workers=1)
VANILLA, INLP = method_named("vanilla")(), method_named("inlp")
GRID = expand(INLP, {"directions": [1, 2]}) + expand(LdamRegularised, {"rho": [1, 3, 10]})


def runs_of(configs, problem=PROBLEM, test=TEST, seed=0, compute=HERE, **options):
    return runner.train_runs(configs, problem, {"test": test}, TRAINING, seed, compute, **options)


@pytest.fixture
def trained(monkeypatch):
    """The configurations that have been trained."""
    configs = []

    def watched(block, *rest):
        configs.extend(block)
        return train_block(block, *rest)

    monkeypatch.setattr(runner, "train_block", watched)
    return configs


@pytest.mark.parametrize("name", ["vanilla", "ldam_reg", "adv", "inlp", "postprocess", "leace"])
@pytest.mark.parametrize("hidden", [0, 8])
def test_a_block_scores_as_each_of_its_predictors_does_alone(name, hidden):
    configs, training = (
        expand(method_named(name))[:3],
        TRAINING.model_copy(update={"hidden": hidden}),
    )
    runs = runner.train_runs(configs, PROBLEM, {"test": TEST}, training, 0, HERE, keep=configs)
    for run, alone in zip(runs, train_block(configs, PROBLEM, training, 0, HERE), strict=True):
        logits = alone.predictor.logits(TEST.features)
        np.testing.assert_array_equal(run.predictor.logits(TEST.features), logits)
        np.testing.assert_allclose(run.scores["test"], logits, rtol=2e-3, atol=1e-4)
        np.testing.assert_array_equal(run.predictions["test"], logits.argmax(axis=1))
        if alone.last:
            assert (run.predictions["test_last"] == alone.last.predict(TEST.features)).all()


def test_only_what_the_store_lacks_is_trained_and_a_baseline_once(trained):
    first = runs_of(GRID, store=RunStore())
    assert sorted(config.name for config in trained) == sorted(["vanilla"] + [c.name for c in GRID])
    trained.clear()
    added = [INLP(directions=3), LdamRegularised(rho=30)]
    again = runs_of([*GRID, VANILLA, *added], store=RunStore())
    assert trained == added
    for old, new in zip(first, again, strict=False):
        assert (old.config, old.predictor) == (new.config, None)
        np.testing.assert_array_equal(old.scores["test"], new.scores["test"])


@pytest.mark.parametrize(
    ("change", "retrains"),
    [
        ({"seed": 1}, True),
        ({"test": TEST.take(np.arange(50))}, True),
        ({"problem": replace(PROBLEM, train=PROBLEM.train.take(np.arange(300)))}, True),
        ({"problem": replace(PROBLEM, goal=Goal(positive=1))}, True),
        ({"keep": [VANILLA]}, True),
        ({"problem": replace(PROBLEM, pool=TEST)}, False),
        ({"test": replace(TEST, texts=np.array(["unread"] * len(TEST), object))}, False),
    ],
)
def test_a_stored_run_is_reused_unless_something_that_decides_it_changed(trained, change, retrains):
    runs_of([VANILLA], store=RunStore())
    runs_of([VANILLA], store=RunStore(), **change)
    assert len(trained) == 1 + retrains


def test_weights_that_a_block_shares_are_stored_once_and_come_back():
    configs = GRID[:2]
    first, again = (runs_of(configs, store=RunStore(), keep=configs) for _ in range(2))
    assert again[0].predictor.hidden[0].weight is again[1].predictor.hidden[0].weight
    for old, new in zip(first, again, strict=True):
        assert (old.predictor.logits(TEST.features) == new.predictor.logits(TEST.features)).all()


def test_a_method_gets_the_goal_and_inputs_and_its_held_out_predictions_are_kept():
    network = Network((), Layer(np.eye(3, 12, dtype=np.float32), np.zeros(3, np.float32)))

    class CrossValidating(Method):
        name, reads = "cross_validating", "inputs"

        def inputs(self, rows):
            return rows.inputs.table

        @classmethod
        def train(cls, configs, problem, *rest):
            held_out = np.full(len(problem.train.inputs) + len(problem.dev), problem.goal.positive)
            return [Trained(network, "ok", held_out=held_out)]

    train, dev, test = (
        replace(rows, inputs=Inputs(table=rows.features))
        for rows in (PROBLEM.train, PROBLEM.dev, TEST)
    )
    problem = replace(PROBLEM, train=train, dev=dev, goal=Goal(positive=2))
    [run] = runs_of([config := CrossValidating()], problem, test, keep=[config])
    assert run.predictions["held_out"].tolist() == [2] * (len(train) + len(dev))
    assert run.predictor is network
    assert not cache_folder("runs").exists()


def test_a_plug_in_does_not_pass_for_the_method_that_it_extends():
    class Mine(LdamRegularised):
        name = "mine"

    assert (Mine.label, Mine.family, Mine.infers_group) == ("mine", "other", False)
    assert Mine.colour != LdamRegularised.colour


def test_workers_give_the_same_runs():
    spread = runs_of(GRID, compute=ComputeParams(device="cpu", workers=2))
    for here, there in zip(runs_of(GRID), spread, strict=True):
        np.testing.assert_array_equal(here.scores["test"], there.scores["test"])


def test_cpu_only_jobs_run_in_workers_while_the_device_is_busy(tmp_path):
    def job(folder, name):
        (folder / name).touch()
        deadline = time.monotonic() + 120
        while name == "device" and not (folder / "cpu").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return name, os.getpid(), (folder / "cpu").exists()

    compute = ComputeParams(device="cuda", workers=2)  # which no job asks for
    device, cpu = run_jobs(job, tmp_path, ["cpu", "device"], compute, lambda name: name == "cpu")
    assert device == ("device", os.getpid(), True)
    assert cpu[1] != os.getpid()


def test_a_saved_network_loads_and_predicts_without_torch(tmp_path):
    [run] = runs_of([VANILLA], keep=[VANILLA])
    np.savez(path := tmp_path / "head.npz", **run.predictor.packed())
    program = f"""
import sys, numpy, fairpipe.search.runner
from fairpipe.training.predictor import Predictor
network = Predictor.unpacked(numpy.load({str(path)!r}))
print(network.predict(numpy.eye(12)).tolist(), "torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == f"{run.predictor.predict(np.eye(12)).tolist()} False\n"
