import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from fairpipe.methods import all_methods, blocks, expand, method_named, train_block
from fairpipe.methods.base import StackedMethod
from fairpipe.training.problem import TrainingParams
from fairpipe.training.workers import ComputeParams
from tests.methods.oracle import dev_logits_by_epoch
from tests.problems import problem_with

GRIDS = {
    "vanilla": {},
    "cw": {"beta": [0.9, 0.9999]},
    "iw": {"beta": [0.9, 0.9999]},
    "focal": {"gamma": [0.5, 2], "beta": 0.99},
    "balanced": {},
    "logit_adjust": {"tau": [0.5, 2]},
    "auto_logit": {"tau": [1, 2], "class_balance": [0, 0.6], "dropout": [0, 0.3]},
    "group_dro": {"step": [0.01, 0.2]},
    "ldam": {"scale": [1, 10]},
    "ldam_cw": {"scale": [1, 10], "beta": 0.99},
    "ldam_iw": {"scale": [1, 10], "beta": 0.99},
    "ldam_reg": {"rho": [1, 30], "formula": ["coded", "printed"], "absent_cell": ["skip", "zero"]},
    "ldam_adv": {"scale": 5, "lam": [0.1, 3]},
    "adv": {"lam": [0.1, 3], "diversity": 10, "adversary_width": 8},
    "perturb_sentence": {
        "epsilon": [0.05, 0.3],
        "objective": ["cross_entropy", "entropy", "noise"],
        "update_protected": [True, False],
    },
}
# The smallest cells are missing from many batches of 32.
COUNTS = {"2x2": [[90, 4], [15, 50]], "4x3": [[40, 3, 9], [5, 30, 9], [9, 9, 9], [2, 6, 20]]}


def test_every_stacked_method_that_ships_has_an_oracle():
    stacked = {name for name, cls in all_methods().items() if issubclass(cls, StackedMethod)}
    assert stacked == set(GRIDS)


@pytest.mark.parametrize(("counts", "hidden"), [("4x3", 16), ("2x2", 0)])
@pytest.mark.parametrize("name", GRIDS)
def test_a_stack_trains_each_head_as_a_plain_loop_would(name, counts, hidden):
    problem = problem_with(COUNTS[counts], dev_cell=20)
    training = TrainingParams(hidden=hidden, epochs=3, batch_size=32, learning_rate=0.01)
    for block in blocks(expand(method_named(name), GRIDS[name]), size=8):
        results = train_block(block, problem, training, 3, ComputeParams(device="cpu"))
        for config, trained in zip(block, results, strict=True):
            expected = dev_logits_by_epoch(config, problem, training, 3)
            f1 = [f1_score(problem.dev.labels, z.argmax(dim=1), average="macro") for z in expected]
            assert trained.details["history"] == pytest.approx(f1)
            assert trained.epoch == np.argmax(f1) + 1
            for network, epoch in ((trained.predictor, trained.epoch), (trained.last, 3)):
                actual = torch.from_numpy(network.logits(problem.dev.features))
                torch.testing.assert_close(actual, expected[epoch - 1], atol=3e-4, rtol=0)
