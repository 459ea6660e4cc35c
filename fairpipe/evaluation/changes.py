"""Paired differences between two models on the same rows: the second minus the first."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fairpipe.evaluation.criteria import RECALL, Criterion, Term
from fairpipe.evaluation.estimates import LEVEL, Interval, normal_quantile
from fairpipe.evaluation.gaps import MIN_ROWS, Predictions, in_canonical_order, rate_statistics
from fairpipe.evaluation.intervals import gap_estimate
from fairpipe.evaluation.metrics import ratio
from fairpipe.evaluation.noise import rate_deviations, standard_errors
from fairpipe.evaluation.old_sample import Statistic
from fairpipe.evaluation.performance import macro_f1
from fairpipe.evaluation.rates import Rates


@dataclass(frozen=True, eq=False)
class Changes:
    """Both models must be for one `Sample`."""

    before: Predictions
    after: Predictions
    _measured: dict[Term, tuple[Rates, np.ndarray]] = field(default_factory=dict, init=False)

    def overall(self) -> dict[str, Interval]:
        """accuracy and macro_f1, over all rows."""
        pooled, models = self.before.sample.pooled(), (self.before.codes, self.after.codes)
        return {
            "accuracy": difference(*(pooled.mean(one == pooled.labels) for one in models))[0],
            "macro_f1": difference(*(macro_f1(pooled, one) for one in models))[0],
        }

    def group_accuracies(self) -> Rates:
        known = self.before.sample.groups >= 0
        sample, models = self.before.sample.select(known), (self.before, self.after)
        return difference(*(sample.mean(one.codes[known] == sample.labels) for one in models))

    def rate(self, term: Term) -> Rates:
        """By group."""
        return self._rate_and_margin(term)[0]

    def gap(
        self,
        criterion: Criterion = RECALL,
        min_rows: int = MIN_ROWS,
        compare: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Interval:
        """`compare` joins the terms' gaps in another way than the criterion's."""
        gaps = self.before.gap(criterion, min_rows), self.after.gap(criterion, min_rows)
        margins = [self._rate_and_margin(term)[1] for term in gaps[0].terms]
        paired = np.sqrt(max(gap.inflation for gap in gaps)) * np.array(margins) / normal_quantile()
        deviations = [rate_deviations(gap.rates, gap.sizes) for gap in gaps]
        *rates, first, second, paired = in_canonical_order(
            *(gap.rates for gap in gaps), *deviations, paired
        )
        # Each cell's two errors are as correlated as the margin of their difference says.
        correlation = ratio(first**2 + second**2 - paired**2, 2 * first * second)
        correlation = np.nan_to_num(correlation).clip(-1, 1)
        shared, own = standard_errors(gaps[0].fraction[1], sets=2)
        errors = first * shared, second * (correlation * shared + np.sqrt(1 - correlation**2) * own)
        before, after = (
            gap_estimate(compare or criterion.compare, *pair, "")
            for pair in zip(rates, errors, strict=True)
        )
        return (after - before).interval().clipped(-1, 1)

    def _rate_and_margin(self, term: Term) -> tuple[Rates, np.ndarray]:
        if term not in self._measured:
            models = self.before.codes, self.after.codes
            before, after = rate_statistics(self.before.sample, term, *models)
            change = after - before
            self._measured[term] = _bounded(change), change.margin()
        return self._measured[term]


def difference(before: Statistic, after: Statistic) -> Rates:
    return _bounded(after - before)


def _bounded(change: Statistic) -> Rates:
    low, high = np.clip(change.value + np.outer([-1, 1], change.margin()), -1, 1)
    return Rates(change.value, low, high)


def direction(change: Interval, comparisons: int = 1) -> int:
    """1 for a clear rise, -1 for a clear fall, or 0; with Bonferroni's allowance."""
    margin = change.value - change.low if change.value > 0 else change.high - change.value
    stretch = normal_quantile(LEVEL, comparisons) / normal_quantile()
    return int(np.sign(change.value)) if abs(change.value) > stretch * margin else 0
