"""Each tool's predictions for all of a task's rows, one array for each of its settings."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.peers.tasks import Split
from fairpipe.auditing.options import AuditOptions
from fairpipe.data.table import TableSpec, read_dataset
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.fitting.fit import FitOptions
from fairpipe.fitting.fit import fit as fit_dataset
from fairpipe.fitting.model import Model
from fairpipe.fitting.predict import predict_file
from fairpipe.search.choice import choose

FAIRLEARN_BOUNDS = 0.01, 0.03  # on a group's distance from the mean. Each is a whole training.
OXONFAIR_BOUNDS = 0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.2
DEFAULT = Goal()


def plain(split: Split, weights: np.ndarray | None = None) -> list[np.ndarray]:
    model, rows = split.task.base_model(), split.train
    model.fit(split.features[rows], split.task.labels[rows], sample_weight=weights)
    return [model.predict(split.features)]


def balanced(split: Split) -> list[np.ndarray]:
    """Within each class, every group weighs the same."""
    labels, groups = split.task.labels[split.train], split.task.groups[split.train]
    sizes = cell_counts(labels, groups, (labels.max() + 1, groups.max() + 1))
    return plain(split, (sizes.mean(axis=1, keepdims=True) / sizes)[labels, groups])


def exponentiated_gradient(split: Split, goal: Goal = DEFAULT) -> list[np.ndarray]:
    """With two classes, equal recalls are equalised odds. It takes no sparse features."""
    return _reductions(split, goal.criterion.name == "demographic_parity")


@cache
def _reductions(split: Split, is_parity: bool) -> list[np.ndarray]:
    from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient

    task, rows, moment = split.task, split.fit, DemographicParity if is_parity else EqualizedOdds
    return [
        ExponentiatedGradient(task.base_model(), moment(difference_bound=bound))
        .fit(task.dense[rows], task.labels[rows], sensitive_features=task.groups[rows])
        .predict(task.dense, random_state=split.seed)
        for bound in FAIRLEARN_BOUNDS
    ]


def oxonfair(split: Split, goal: Goal = DEFAULT) -> list[np.ndarray]:
    """It infers the group with a second base model, and is given macro-F1 as its objective."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    def macro_f1(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return sum(hits / np.maximum(2 * hits + fp + fn, 1) for hits in (tp, tn))

    task, dev = split.task, split.dev
    chances = np.hstack([_chances(split, "labels"), _chances(split, "groups")])
    predictor = FairPredictor(
        lambda rows: rows[:, :2].copy(),
        DataDict(task.labels[dev], chances[dev], task.groups[dev]),
        inferred_groups=lambda rows: rows[:, 2:].copy(),
    )
    objective = group_metrics.GroupMetric(macro_f1, "Macro-F1").overall
    constraint = {
        "recall": group_metrics.equalized_odds,
        "equalized_odds": group_metrics.equalized_odds_max,
        "demographic_parity": group_metrics.demographic_parity,
        "disparate_impact": group_metrics.disparate_impact,
    }[goal.criterion.name]
    bounds: Any = OXONFAIR_BOUNDS
    slack = np.array([0, *OXONFAIR_BOUNDS[:-1]])  # a floor is tried from the exact one upwards
    if goal.min_recall is not None:
        constraint, bounds = group_metrics.recall.min, goal.min_recall + slack
    elif goal.criterion.ratio and goal.max_gap:
        bounds = 1 - goal.max_gap + slack
    everyone = DataDict(task.labels, chances)
    return [
        predictor.fit(objective, constraint, bound, recompute=False).predict(everyone)
        for bound in bounds
    ]


def threshold_optimizer(split: Split, goal: Goal) -> list[np.ndarray]:
    """It is given the group to predict."""
    from fairlearn.postprocessing import ThresholdOptimizer

    task, dev, model = split.task, split.dev, _base_model(split, "labels")
    settings = {
        "constraints": goal.criterion.name,
        "prefit": True,
        "predict_method": "predict_proba",
    }
    return [
        ThresholdOptimizer(estimator=model, objective=objective, **settings)
        .fit(task.dense[dev], task.labels[dev], sensitive_features=task.groups[dev])
        .predict(task.dense, sensitive_features=task.groups, random_state=split.seed)
        for objective in ("accuracy_score", "balanced_accuracy_score")
    ]


def fit(split: Split, goal: Goal = DEFAULT, margin: bool = True) -> list[np.ndarray]:
    result = fitted(split, goal, is_repair=False)
    return [result.predictions if margin else result.without_margin]


def repair(split: Split, goal: Goal, margin: bool = True) -> list[np.ndarray]:
    """Of the same scores, on the same rows, as `threshold_optimizer`."""
    result = fitted(split, goal, is_repair=True)
    return [result.predictions if margin else result.without_margin]


class CommandResult(NamedTuple):
    predictions: np.ndarray
    without_margin: np.ndarray  # of the model that the peers' rule takes from the same frontier
    verdict: str | None


@cache
def fitted(split: Split, goal: Goal, is_repair: bool) -> CommandResult:
    """Runs the command. Under a bound it never sees the `fresh` rows, which check its verdict."""
    task, inputs, trained = split.task, split.task.inputs, split.train
    options: dict[str, Any] = {"features": tuple(inputs), "categorical": tuple(task.categories)}
    if is_repair:
        inputs, trained = pd.DataFrame({"p": _chances(split, "labels")[:, 1]}), split.dev
        options = {"score": ("p",), "use_group": True}
    elif task.is_text:
        options = {"text": ("text",)}
    bounds: dict[str, Any] = {"max_gap": goal.max_gap, "min_recall": goal.min_recall}
    constraints = AuditOptions(criterion=goal.criterion.name, **bounds)
    tested = split.test if goal == DEFAULT else split.test & ~split.fresh
    table = inputs.assign(y=task.labels, g=task.groups, split=np.where(trained, "train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.parquet"), Path(folder, "model")

        def on_test(values: Any) -> np.ndarray:
            predictions = np.zeros(len(table), int)
            predictions[split.test] = values
            return predictions

        def predicted_by(model: Model) -> np.ndarray:
            model.write_into(out)
            table[split.test].to_parquet(file)
            predict_file(out, file, scored := Path(folder, "scored.parquet"))
            return on_test(pd.read_parquet(scored).prediction)

        table[trained | tested].to_parquet(file)
        spec = TableSpec(file=file, label="y", group=("g",), split="split", **options)
        card = fit_dataset(read_dataset(spec), FitOptions(constraints=constraints, out=out))
        assert card.test is not None
        if goal == DEFAULT:
            predictions = on_test(card.test.chosen.predictions)
            return CommandResult(predictions, predictions, None)
        both = predicted_by(card.model), predicted_by(_without_margin(card.model))
        return CommandResult(*both, card.test.chosen.verdict)


def _without_margin(model: Model) -> Model:
    assert model.choice is not None
    exact = {"margin": 0, "recall_margin": 0}
    points = [point.model_copy(update=exact) for point in model.choice.frontier]
    return model.with_rule(choose(points, model.choice.goal).chosen.index, "")


@cache
def _base_model(split: Split, target: str) -> Any:
    rows = split.fit
    return split.task.base_model().fit(split.features[rows], getattr(split.task, target)[rows])


def _chances(split: Split, target: str) -> np.ndarray:
    return _base_model(split, target).predict_proba(split.features)
