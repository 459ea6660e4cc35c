"""Each tool's predictions for all of a task's rows, one array for each of its settings."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.tasks import Split
from fairpipe.evaluation.criteria import RECALL, Criterion
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.fitting.commands import fit_file
from fairpipe.fitting.model import Model
from fairpipe.fitting.predict import predict_file
from fairpipe.fitting.request import FitRequest
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.search.choice import choose

FAIRLEARN_BOUNDS = 0.01, 0.03  # on a group's distance from the mean. Each is a whole training.
OXONFAIR_BOUNDS = 0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.2


def plain(split: Split, weights: np.ndarray | None = None) -> list[np.ndarray]:
    model, rows = split.task.base_model(), split.train
    model.fit(split.features[rows], split.task.labels[rows], sample_weight=weights)
    return [model.predict(split.features)]


def balanced(split: Split) -> list[np.ndarray]:
    """Within each class, every group weighs the same."""
    labels, groups = split.task.labels[split.train], split.task.groups[split.train]
    sizes = cell_counts(labels, groups, (labels.max() + 1, groups.max() + 1))
    return plain(split, (sizes.mean(axis=1, keepdims=True) / sizes)[labels, groups])


def exponentiated_gradient(split: Split, criterion: Criterion = RECALL) -> list[np.ndarray]:
    """With two classes, equal recalls are equalised odds. It takes no sparse features."""
    return _reductions(split, criterion.name == "demographic_parity")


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


def oxonfair(split: Split, criterion: Criterion = RECALL) -> list[np.ndarray]:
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
    }[criterion.name]
    everyone = DataDict(task.labels, chances)
    return [
        predictor.fit(objective, constraint, bound, recompute=False).predict(everyone)
        for bound in OXONFAIR_BOUNDS
    ]


def threshold_optimizer(split: Split, criterion: Criterion) -> list[np.ndarray]:
    """It is given the group to predict."""
    from fairlearn.postprocessing import ThresholdOptimizer

    task, dev, model = split.task, split.dev, _fitted(split, "labels")
    settings = {"constraints": criterion.name, "prefit": True, "predict_method": "predict_proba"}
    return [
        ThresholdOptimizer(estimator=model, objective=objective, **settings)
        .fit(task.dense[dev], task.labels[dev], sensitive_features=task.groups[dev])
        .predict(task.dense, sensitive_features=task.groups, random_state=split.seed)
        for objective in ("accuracy_score", "balanced_accuracy_score")
    ]


def fit(split: Split, criterion: Criterion = RECALL, **options: Any) -> list[np.ndarray]:
    task = split.task
    columns = {"features": tuple(task.inputs), "categorical": tuple(task.categories)}
    options |= {"text": "text"} if task.is_text else columns
    return _command(split, task.inputs, split.train, criterion=criterion.name, **options)


def repair(split: Split, criterion: Criterion, **options: Any) -> list[np.ndarray]:
    """Of the same scores, on the same rows, as `threshold_optimizer`."""
    scores = pd.DataFrame({"p": _chances(split, "labels")[:, 1]})
    options |= {"scores": ("p",), "use_group": True, "criterion": criterion.name}
    return _command(split, scores, split.dev, **options)


def _command(
    split: Split, inputs: pd.DataFrame, trained: np.ndarray, margin: bool = True, **options: Any
) -> list[np.ndarray]:
    """Only the test rows get predictions: fairpipe has chosen already.

    `--max-gap` keeps a safety margin. Without it, the point is chosen by the peers' own rule.
    """
    task, names = split.task, np.select([trained, split.test], ["train", "test"], "")
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.parquet"), Path(folder, "model")
        inputs.assign(y=task.labels, g=task.groups, split=names).to_parquet(file)
        request = FitRequest(file=file, label="y", groups=("g",), split="split", out=out, **options)
        card, predictions = fit_file(request).card, np.zeros(len(names), int)
        if margin:
            predictions[split.test] = card.test.chosen.predictions
        else:
            _without_margin(card.model).write_into(out)
            predict_file(out, file, scored := Path(folder, "scored.parquet"))
            predictions[split.test] = pd.read_parquet(scored).prediction[split.test]
    return [predictions]


def _without_margin(model: Model) -> Model:
    assert model.choice and model.choice.max_gap and isinstance(model.decider, CrossFitted)
    exact = {"margin": 0, "recall_margin": 0}
    points = [point.model_copy(update=exact) for point in model.choice.frontier]
    return model.at(choose(points, model.choice.goal).chosen.rule, "")


@cache
def _fitted(split: Split, target: str) -> Any:
    rows = split.fit
    return split.task.base_model().fit(split.features[rows], getattr(split.task, target)[rows])


def _chances(split: Split, target: str) -> np.ndarray:
    return _fitted(split, target).predict_proba(split.features)
