"""Building the model to save from the chosen run: its calibration, or frontier and thresholds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fairpipe.data.dataset import TEST
from fairpipe.errors import FairpipeError
from fairpipe.fitting.calibrated import CalibratedModel, fit_calibration
from fairpipe.fitting.candidates import SearchResults
from fairpipe.fitting.model import Choice, Model
from fairpipe.methods.auto.model import AutoModel
from fairpipe.search.choice import Candidate, Decision, frontier


def build_model(
    trained: SearchResults,
    candidates: list[Candidate],
    decision: Decision,
    method: str,
    encoder: str,
) -> Model:
    """Return the chosen run as a `Model`. `method` and `encoder` are the names the user gave."""
    dataset, plan, goal = trained.dataset, trained.plan, trained.plan.goal
    plain, config = plan.configs[0], plan.configs[decision.chosen.index]
    if trained.run_of[plain].status == "diverged":
        raise FairpipeError("training diverged. Check the inputs for extreme values.")
    verdict = None
    if (goal.max_gap or goal.min_recall) and TEST not in plan.rows:
        overrides = {"verifiable": False} if dataset.has_synthetic_rows else {}
        verdict = decision.chosen.model_copy(update=overrides).verdict(goal)
    if plan.encoder and Path(encoder).is_absolute():  # such a path may contain a user name
        encoder = Path(encoder).name
    choice = Choice(
        method=config.name,
        config=config.model_dump(mode="json"),
        reason=decision.reason,
        infers_group=config.infers_group and dataset.shape[1] > 1 and not dataset.columns.groups,
        criterion=goal.criterion.name,
        positive=goal.positive,
        gap_name=goal.criterion.label,
        min_rows=goal.min_rows,
        max_gap=goal.max_gap,
        min_recall=goal.min_recall,
        verdict=verdict,
        searched=method,
        encoder=encoder if dataset.columns.texts else None,
        seed=plan.seed,
    )
    decider = trained.run_of[config].predictor
    assert decider is not None
    if not isinstance(decider, AutoModel):  # `auto` is calibrated during training
        head = CalibratedModel(trained.scaling, decider, 1.0, np.zeros(dataset.shape[0]))
        dev = dataset.take(trained.dev)
        logits = head.decide(dev.inputs, plan.compute.device)[0]
        temperature, bias = fit_calibration(logits, dev.labels, dev.weights)
        head = replace(head, temperature=temperature, bias=bias)
        return Model(dataset.columns, dataset.class_names, dataset.classes_are_text, head, choice)
    model = Model(dataset.columns, dataset.class_names, dataset.classes_are_text, decider, choice)
    if plain.name != config.name:  # `auto` won under --method all, so no frontier is saved
        return model
    first, *others = dict.fromkeys([*frontier(candidates), decision.chosen])
    points = _with_thresholds([first, *sorted(others, key=lambda point: -point.gap)], trained)
    choice = choice.model_copy(update={"frontier": tuple(points)})
    return replace(model, choice=choice).with_rule(decision.chosen.index, decision.reason)


def _with_thresholds(points: list[Candidate], trained: SearchResults) -> list[Candidate]:
    """For a repair of one score with --use-group, convert each rule to per-group thresholds."""
    dataset, scores = trained.dataset, trained.dataset.columns.scores
    if (
        dataset.scores is None
        or not (scores and dataset.columns.groups)
        or scores.threshold is None
    ):
        return points
    ids, predictions = trained.held_out(trained.plan.configs)
    members = [dataset.groups[ids] == group for group in range(dataset.shape[1])]
    ordered = [np.sort(dataset.scores[ids[rows], 0]) for rows in members]
    converted = []
    for point in points:
        rejected = [(predictions[point.index][rows] != scores.positive).sum() for rows in members]
        cuts = [_threshold(*pair, scores.threshold) for pair in zip(ordered, rejected, strict=True)]
        converted.append(point.model_copy(update={"thresholds": tuple(cuts)}))
    return converted


def _threshold(ordered: np.ndarray, rejected: int, original: float) -> float:
    """Return a threshold with `rejected` scores below it: `original`, or else a round number."""
    if np.searchsorted(ordered, original) == rejected:
        return original
    step = (np.ptp(ordered) or 1) / len(ordered)
    low, high = np.r_[ordered[0] - step, ordered, ordered[-1] + step][rejected : rejected + 2]
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in rounded if low < cut < high), float(high))
