"""The default method for `fit`: its whole frontier from one training, and a point on it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fairpipe.auditing.question import Question
from fairpipe.data.inputs import Inputs
from fairpipe.evaluation.gaps import judged_gap
from fairpipe.evaluation.metrics import count_table
from fairpipe.evaluation.sample import Sample
from fairpipe.fitting.found import PLAIN, Found
from fairpipe.fitting.request import DEFAULT_METHOD
from fairpipe.methods.auto.training import cross_fit
from fairpipe.progress import progress_bar
from fairpipe.search import selection
from fairpipe.search.selection import Candidate, Decision
from fairpipe.training.problem import Rows
from fairpipe.training.workers import one_thread

EMPHASES = 0.35, 0.6, 1.0, 1.5, 2.2, 3.5, 6.0  # of the gap against macro-F1
_REPAIR_EMPHASIS = 1.5  # a repair is there to close the gap
_LOWEST_DTO = "It is the point of the frontier nearest to a macro-F1 of 1 with no gap."
_REPAIRED = f"It is the frontier's best point if the gap weighs {_REPAIR_EMPHASIS} times macro-F1."


def search_frontier(
    inputs: Inputs,
    rows: Rows,
    shape: tuple[int, int],
    question: Question,
    seed: int,
    *,
    is_dev: np.ndarray | None = None,
    test_rows: int | None = None,
    estimator: Any = None,
) -> Found:
    """Every row counts for the choice. `test_rows` is how many will judge a bound afterwards."""
    with one_thread():  # so that the result does not depend on the number of cores
        fitted = cross_fit(
            inputs,
            rows,
            shape,
            seed,
            is_dev=is_dev,
            criterion=question.criterion,
            emphases=EMPHASES,
            estimator=estimator,
            progress=_with_bar,
        )
    if shape[1] == 1:  # nothing to weigh: the likeliest class
        likeliest = np.tile(np.array([[1], [0]], np.float32), (1, shape[0], 1, 1))
        fitted = replace(fitted, model=replace(fitted.model, rules=likeliest))
    model, sample = fitted.model, Sample(rows.labels, rows.groups, shape, rows.units, rows.weights)

    def candidate(predictions: np.ndarray) -> Candidate:
        # Macro-F1 and recalls sum over groups, so a row without one may stand in any.
        counts = count_table(rows.labels, rows.groups.clip(0), predictions, shape, rows.weights)
        gap = judged_gap(sample, predictions, question.criterion, question.min_rows)
        healthy = bool((predictions != predictions[0]).any())
        return Candidate({}, counts, healthy, selection.over_judged_cells(gap))

    every = [candidate(fitted.predictions(rule)) for rule in range(len(model.rules))]
    widening = max(len(rows) / (test_rows or len(rows)), 1) ** 0.5
    # A repair's first rule is calibrated anew, and may already lack the gap of the given scores.
    given = [] if inputs.scores is None else [candidate(inputs.scores.argmax(axis=1))]
    gaps = [one.judged for one in (every[0], *given)]
    has_gap = fitted.shows_gap or selection.shows_gap(gaps, question.max_gap)
    emphasis, reason = (_REPAIR_EMPHASIS, _REPAIRED) if given else (1, _LOWEST_DTO)
    default = (len(every) - 1) // len(EMPHASES) * (EMPHASES.index(emphasis) + 1) * has_gap
    frontier = selection.frontier_points(every, default, widening)
    candidates = [every[point.rule] for point in frontier]
    if not has_gap:
        decision = selection.choose(candidates, False, question.max_gap)
    elif question.max_gap is not None:
        decision = selection.choose_point(frontier, question.max_gap)
    elif default in (rules := [point.rule for point in frontier])[1:]:
        decision = Decision(rules.index(default), "replaced", reason)
    else:  # that point gives up on a class
        decision = selection.choose(candidates, True, None)
    if given and has_gap:
        decision = replace(decision, outcome="replaced")
    return Found(
        names=["recalibrated" if given else "plain", *[DEFAULT_METHOD] * (len(frontier) - 1)],
        candidates=candidates,
        decision=decision,
        method=DEFAULT_METHOD if decision.index else PLAIN,
        config={"point": decision.index} if decision.index else {},
        decider=replace(model, point=frontier[decision.index].rule),
        plain=replace(model, point=0),
        plain_has_gap=has_gap,
        infers_group=shape[1] > 1 and inputs.groups is None,
        frontier=frontier,
    )


def _with_bar(members: list[str]) -> Iterator[str]:
    with progress_bar("Training", len(members), "model") as bar:
        for member in members:
            yield member
            bar.update()
