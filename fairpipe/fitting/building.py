"""The chosen run as a model that can be saved: calibrated, or with its frontier and thresholds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fairpipe.data.dataset import TEST
from fairpipe.data.source import InputColumns
from fairpipe.errors import FairpipeError
from fairpipe.fitting.fitted import Fitted
from fairpipe.fitting.head import Head, fit_calibration
from fairpipe.fitting.model import Choice, Model
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.methods.interface import Method
from fairpipe.search.choice import Candidate, Decision, frontier


def build_model(fitted: Fitted, candidates: list[Candidate], decision: Decision) -> Model:
    dataset, options, goal = fitted.dataset, fitted.options, fitted.options.goal
    if fitted.trained[fitted.rivals[0]].status == "diverged":
        raise FairpipeError("training diverged. Check the inputs for extreme values.")
    config, source = fitted.rivals[decision.chosen.rule], dataset.source or InputColumns()
    is_local = Path(options.encoder).is_absolute() and not source.encoder
    has_bound = goal.max_gap is not None or goal.min_recall is not None
    choice = Choice(
        method=config.name,
        config=config.model_dump(mode="json"),
        reason=decision.reason,
        infers_group=config.infers_group and dataset.shape[1] > 1 and not source.groups,
        criterion=goal.criterion.name,
        positive=goal.positive,
        gap_name=goal.criterion.label,
        min_rows=goal.min_rows,
        max_gap=goal.max_gap,
        min_recall=goal.min_recall,
        verdict=decision.chosen.verdict(goal) if has_bound and TEST not in fitted.rows else None,
        searched=options.method,
        encoder=(Path(options.encoder).name if is_local else options.encoder)
        if source.texts
        else None,
        seed=options.seed,
    )
    decider = decider_of(fitted, config)
    model = Model(source, dataset.class_names, dataset.classes_are_text, decider, choice)
    if not isinstance(fitted.trained[fitted.rivals[0]].predictor, CrossFitted):
        return model
    plain, *others = dict.fromkeys([*frontier(candidates), decision.chosen])
    points = [plain, *sorted(others, key=lambda point: -point.gap)]
    if source.groups and source.scores and source.scores.threshold is not None:
        points = _with_thresholds(points, fitted, source.scores.threshold)
    model = replace(model, choice=choice.model_copy(update={"frontier": tuple(points)}))
    return model.at(decision.chosen.rule, decision.reason)


def decider_of(fitted: Fitted, config: Method) -> CrossFitted | Head:
    """`auto` calibrates itself. Any other method is calibrated on dev."""
    predictor = fitted.trained[config].predictor
    assert predictor is not None
    if isinstance(predictor, CrossFitted):
        return predictor
    head = Head(fitted.scaling, predictor, 1.0, np.zeros(fitted.dataset.shape[0]))
    dev = fitted.dataset.take(fitted.held_out([config])[0])
    logits = head.decide(dev.inputs, fitted.options.compute.device)[0]
    temperature, bias = fit_calibration(logits, dev.labels, dev.weights)
    return replace(head, temperature=temperature, bias=bias)


def _with_thresholds(points: list[Candidate], fitted: Fitted, given: float) -> list[Candidate]:
    """With one score and the group, a rule is a threshold for each group. The model uses those."""
    dataset, positive = fitted.dataset, fitted.options.goal.positive
    assert dataset.scores is not None
    ids, predictions = fitted.held_out(fitted.rivals)
    members = [dataset.groups[ids] == group for group in range(dataset.shape[1])]
    ordered = [np.sort(dataset.scores[ids[rows], 0]) for rows in members]

    def thresholds(point: Candidate) -> tuple[float, ...]:
        rejected = [int((predictions[point.rule][rows] != positive).sum()) for rows in members]
        return tuple(_cut(*pair, given) for pair in zip(ordered, rejected, strict=True))

    return [point.model_copy(update={"thresholds": thresholds(point)}) for point in points]


def _cut(ordered: np.ndarray, rejected: int, given: float) -> float:
    """A threshold that so many of the scores lie under: the given one, or else a short number."""
    if np.searchsorted(ordered, given) == rejected:
        return given
    step = (np.ptp(ordered) or 1) / len(ordered)
    low, high = np.r_[ordered[0] - step, ordered, ordered[-1] + step][rejected : rejected + 2]
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in rounded if low < cut < high), float(high))
