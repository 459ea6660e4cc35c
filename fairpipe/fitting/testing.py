"""What the test rows say about the chosen model, beside the plain one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fairpipe.auditing.changes import Changes
from fairpipe.auditing.jsonable import json_interval
from fairpipe.auditing.result import Audit
from fairpipe.data.dataset import SPLITS, TEST, Dataset, RowIds
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.goal import Goal
from fairpipe.evaluation.metrics import cell_counts
from fairpipe.evaluation.sample import Sample
from fairpipe.evaluation.scores import Scored
from fairpipe.evaluation.verdict import judge
from fairpipe.fitting.building import decider_of
from fairpipe.fitting.card import Card, Tested
from fairpipe.fitting.fitted import Fitted, with_plain
from fairpipe.fitting.head import Head, joined_texts
from fairpipe.fitting.model import Model
from fairpipe.fitting.plan import ON_BINS, config_name
from fairpipe.search.choice import LIKELY, Candidate, Decision, choose, why_plain_stays
from fairpipe.tables.headers import listed

_TYPICAL_RECALL = 0.8


def tested_card(
    fitted: Fitted,
    model: Model,
    candidates: list[Candidate],
    decision: Decision,
    note: Callable[[list[str]], None],
) -> Card:
    """Without test rows, the card has only what held-out rows showed."""
    dataset, options, rivals = fitted.dataset, fitted.options, fitted.rivals
    names = ["plain", *map(config_name, rivals[1:])]
    facts: dict[str, Any] = {
        "candidates": [
            {"name": name} | candidate.model_dump(include={"macro_f1", "gap", "eligible", "helps"})
            for name, candidate in zip(names, candidates, strict=True)
        ],
        "chosen": names[decision.chosen.rule],
        "split_rows": {split: len(rows) for split, rows in dataset.row_ids.items()},
        "cell_rows": _cell_rows(dataset),
        "seed": options.seed,
        "device": options.compute.device,
    }
    if TEST not in fitted.rows:
        return Card(model, decision.outcome, decision.reason, facts)

    rows, device = dataset.take(fitted.rows[TEST]), options.compute.device
    sample = Sample(rows.labels, rows.groups, rows.shape, rows.units, rows.weights)

    def predictions(model: Model) -> np.ndarray:
        return model.decide(rows.inputs, device)[0].argmax(axis=1)

    def audit(codes: np.ndarray) -> Audit:
        names = dataset.class_names, dataset.group_names
        return Audit(sample, codes, *names, options.goal, unscored=dataset.unscored)

    def of_rule(rule: int) -> np.ndarray:
        if model.thresholds:
            return predictions(model.at(rule, ""))
        return fitted.trained[rivals[rule]].predictions[TEST].astype(np.int64)

    codes = predictions(model)
    plain_codes = of_rule(0) if decision.chosen.rule else codes
    chosen = audit(codes)
    plain = audit(plain_codes) if decision.chosen.rule else chosen
    tested = Tested(chosen, plain, Changes(plain, chosen), int((codes != plain_codes).sum()))
    note([f"on test, {caveat}" for caveat in chosen.notes])
    if chosen.abandoned:
        note([f"on test, the model recognised no row of {listed(chosen.abandoned)}"])
    if decision.outcome in ("nothing_to_fix", "too_few_rows"):
        decision = why_plain_stays(decision.chosen, chosen.judged, options.goal)
    if options.goal.min_recall is not None:
        floor = replace(options.goal, max_gap=None)
        likely = [other.eligible and not other.shortfall(floor, LIKELY) for other in candidates]
        facts["floor_is_reachable"] = any(likely) or chosen.verdict == "met"
    if model.choice and model.choice.frontier:
        scored = Scored.from_rows(sample, *(of_rule(point.rule) for point in model.choice.frontier))
        facts["met_above"] = [
            None if dataset.unscored else _least_met_bound(point, options.goal) for point in scored
        ]
    if ON_BINS in fitted.grids:
        facts["continuous"] = _beside_bins(fitted, model, rows, tested, audit, facts["chosen"])
    return Card(model, decision.outcome, decision.reason, facts, tested)


def bound_notes(dataset: Dataset, ids: RowIds, goal: Goal) -> list[str]:
    """A warning, before training, if even a fair model is unlikely to show `--max-gap`."""
    if goal.max_gap is None or TEST not in ids:
        return []
    rows = ids[TEST][dataset.groups[ids[TEST]] >= 0]
    if dataset.units is not None:  # one row for each unit in a cell
        keys = np.c_[dataset.units[rows], dataset.labels[rows], dataset.groups[rows]]
        rows = rows[np.unique(keys, axis=0, return_index=True)[1]]
    sizes = cell_counts(dataset.labels[rows], dataset.groups[rows], dataset.shape)
    if (showable := smallest_showable_gap(sizes, goal)) < goal.max_gap:
        return []
    limit = "no bound at all" if np.isnan(showable) else f"a bound of about {showable:.2f} at best"
    return [
        f"the test cells are too small for --max-gap {goal.max_gap:g}: the smallest has "
        f"{sizes.min():,} independent row(s), and a fair model could expect to show {limit}. "
        "Add rows to the smallest cells, merge them, or raise the bound"
    ]


def smallest_showable_gap(sizes: np.ndarray, goal: Goal) -> float:
    """About the upper bound that a perfectly fair model would get on cells [class, group]."""
    classes = np.arange(len(sizes))
    counts = np.zeros((*sizes.shape, len(sizes)), dtype=np.int64)
    counts[classes, :, classes] = hits = np.rint(_TYPICAL_RECALL * sizes)
    counts[classes, :, classes - 1] = sizes - hits
    gap = Scored.from_counts(counts).gap(goal.criterion, goal.min_rows)
    return np.nan if gap.left_out else min(gap.floor.mean + gap.interval.high - gap.value, 1.0)


def check_probe_rows(dataset: Dataset) -> None:
    """For `--continuous`, before training, so that it is not wasted."""
    from fairpipe.evaluation.recovery import LEAST_ROWS

    known = [int(dataset.sizes(split)[:, :-1].sum()) for split in SPLITS[1:]]
    if min(known) < LEAST_ROWS:
        raise FairpipeError(
            f"--continuous needs {LEAST_ROWS} dev and {LEAST_ROWS} test rows with a value for its "
            f"probe, but there are {known[0]} and {known[1]}. Add rows."
        )


def _least_met_bound(scored: Scored, goal: Goal) -> float | None:
    """The `--max-gap` above which these predictions get the verdict "met", if they ever do."""
    gap = scored.gap(goal.criterion, goal.min_rows)
    bound = float(np.fmax.reduce(gap.by_term.low, initial=gap.interval.high))
    if not 0 <= bound < 1:
        return None
    is_met = judge(scored, replace(goal, max_gap=np.nextafter(bound, 1))).result == "met"
    return bound if is_met else None


def _cell_rows(dataset: Dataset) -> list[dict[str, Any]]:
    splits = [split for split in SPLITS if split in dataset.splits]
    sizes = np.stack([dataset.sizes(split) for split in splits], axis=-1)
    groups = [*dataset.group_names, "(no group)"]
    return [
        {"class": dataset.class_names[label], "group": groups[group]}
        | dict(zip(splits, sizes[label, group].tolist(), strict=True))
        for label, group in np.argwhere(sizes.any(axis=-1))
    ]


def _beside_bins(
    fitted: Fitted,
    model: Model,
    test: Dataset,
    tested: Tested,
    audit: Callable[[np.ndarray], Audit],
    name: str,
) -> dict[str, Any]:
    """A regression on a continuous attribute, beside plain fine-tuning and training on its bins."""
    from fairpipe.evaluation.recovery import recovered_variance

    options, rivals = fitted.options, with_plain(fitted.grids[ON_BINS])
    dev = fitted.dataset.take(fitted.held_out(rivals)[0])
    candidates = fitted.candidates(rivals)
    nearest = min(candidates[1:], key=lambda candidate: candidate.dto)
    on_bins = rivals[choose(candidates, options.goal).chosen.rule or nearest.rule]

    def recovered(describe: Callable[[Dataset], np.ndarray]) -> dict[str, float]:
        assert dev.attribute is not None and test.attribute is not None
        rows = describe(dev), dev.attribute, describe(test), test.attribute
        return recovered_variance(*rows, options.seed)

    def compared(name: str, head: Any, result: Audit) -> dict[str, Any]:
        assert isinstance(head, Head)
        vectors_of, device = head.finetuned.sentence_vectors, options.compute.device
        return {
            "name": name,
            "macro_f1": json_interval(result.intervals["macro_f1"]),
            "gap": json_interval(result.judged.interval),
            "probe_r2": recovered(
                lambda rows: vectors_of(joined_texts(rows.inputs).tolist(), device)
            ),
        }

    binned = audit(fitted.trained[on_bins].predictions[TEST].astype(np.int64))
    return {
        "label_r2": recovered(lambda rows: np.eye(rows.shape[0])[rows.labels])["linear"],
        "plain": compared("plain", decider_of(fitted, rivals[0]), tested.plain),
        "bins": compared(f"on bins: {config_name(on_bins)}", decider_of(fitted, on_bins), binned),
        "chosen": compared(f"chosen: {name}", model.decider, tested.chosen),
    }
