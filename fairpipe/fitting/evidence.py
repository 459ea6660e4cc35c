"""What the test rows say about the chosen model, beside the plain one."""

from dataclasses import dataclass

import numpy as np

from fairpipe.auditing.rows import audit_codes
from fairpipe.auditing.scores import Audit
from fairpipe.evaluation.comparisons import Scored, paired_difference
from fairpipe.evaluation.estimates import LEVEL, Interval
from fairpipe.evaluation.records import Truth
from fairpipe.fitting.bound import Verdict, judge, unit_widening
from fairpipe.fitting.dataset import Dataset
from fairpipe.fitting.splitting import SHARES, TEST, cells_of
from fairpipe.tables import MISSING


@dataclass(frozen=True)
class GroupChange:
    group: str
    rows: int
    plain_accuracy: float
    accuracy: float
    change: Interval


@dataclass(frozen=True)
class Evidence:
    chosen: Audit
    plain: Audit
    changes: dict[str, Interval]  # chosen minus plain, on the same rows
    groups: list[GroupChange]
    verdict: Verdict | None


def weigh(dataset: Dataset, chosen: np.ndarray, plain: np.ndarray, bound: float | None) -> Evidence:
    """`chosen` and `plain` are the two models' predictions for the test rows."""
    rows = dataset.rows_of(TEST)
    labels, groups = dataset.labels.codes[rows], dataset.groups.codes[rows]
    known = groups != MISSING
    names = dataset.labels.names, dataset.groups.names
    audit, plain_audit = (audit_codes(labels, one, groups, *names) for one in (chosen, plain))

    def change(metrics: list[str], some: np.ndarray, by_group: bool) -> dict[str, Interval]:
        if np.array_equal(chosen, plain):
            return dict.fromkeys(metrics, Interval(0.0, 0.0, 0.0))
        shape = dataset.shape if by_group else (dataset.shape[0], 1)
        truth = Truth(labels[some], groups[some] * by_group, shape, "test")
        pair = [Scored(truth, one[None, some]) for one in (chosen, plain)]
        return {
            metric: _credible(paired_difference(pair[0], pair[1], metric), int(some.sum()))
            for metric in metrics
        }

    changes = change(["accuracy", "macro_f1"], np.ones_like(known), by_group=False)
    if not np.isnan(audit.gap_rms):
        changes |= change(["gap_rms", "gap_mean"], known, by_group=True)
    by_group = [
        GroupChange(
            name,
            int(own.sum()),
            float((plain == labels)[own].mean()),
            float((chosen == labels)[own].mean()),
            change(["accuracy"], own, by_group=False)["accuracy"],
        )
        for code, name in enumerate(dataset.groups.names)
        if (own := groups == code).any()
    ]

    verdict = None
    if bound is not None:
        occurring = np.any([dataset.sizes(split)[:, :-1] for split in SHARES], axis=0)
        cells = cells_of(labels[known], groups[known])
        widening = unit_widening((chosen == labels)[known], cells, dataset.units[rows][known])
        untested = int((occurring & (audit.sizes == 0)).sum())
        abandoned = [names[0][code] for code in np.setdiff1d(labels, labels[chosen == labels])]
        verdict = judge(audit.intervals["gap_rms"], bound, untested, widening, abandoned)
    return Evidence(audit, plain_audit, changes, by_group, verdict)


def _credible(change: Interval, rows: int) -> Interval:
    """Within ±1, and never certain: models that agree on a few rows may differ on others."""
    unseen = 1 - ((1 - LEVEL) / 2) ** (1 / rows)  # the largest share that no row need show
    low, high = min(change.low, change.value - unseen), max(change.high, change.value + unseen)
    return Interval(change.value, low, high).clipped(-1, 1)
