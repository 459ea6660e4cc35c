"""Fairness criteria: a rate of the count table, and how it is compared between groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.evaluation import metrics

Fraction = tuple[np.ndarray, np.ndarray]  # a rate's numerator (events) and denominator (rows)
Term = tuple[str, int]  # a rate and a class

# One-vs-rest rates, from a class's true positives, support and predicted count, and all rows.
RATES: dict[str, Callable[..., Fraction]] = {
    "recall": lambda hits, labelled, predicted, rows: (hits, labelled),
    "precision": lambda hits, labelled, predicted, rows: (hits, predicted),
    "false_positive_rate": lambda hits, labelled, predicted, rows: (
        predicted - hits,
        rows - labelled,
    ),
    "selection_rate": lambda hits, labelled, predicted, rows: (predicted, rows),
}


def term_fractions(counts: np.ndarray, terms: Sequence[Term]) -> Fraction:
    """The numerator and denominator of each term's rate, both [..., term, group]."""
    support, predicted = counts.sum(axis=-1), np.swapaxes(counts.sum(axis=-3), -1, -2)
    group_rows = np.broadcast_to(support.sum(axis=-2, keepdims=True), support.shape)
    parts = metrics.cell_hits(counts), support, predicted, group_rows
    fractions = {rate: np.stack(RATES[rate](*parts)) for rate in dict(terms)}
    events, rows = np.stack([fractions[rate][..., label, :] for rate, label in terms], axis=-2)
    return events, rows


@dataclass(frozen=True)
class Criterion:
    """Compares some *terms* between groups. A term is one rate of one class, such as its recall.

    A term's gap is its largest minus its smallest value over the groups.
    """

    name: str
    label: str  # in sentences
    score_name: str  # in tables and JSON
    rates: tuple[str, ...]
    power: int | None = None  # exponent of the power mean over terms (2 is RMS); None: the maximum
    ratio: bool = False  # a term's gap is 1 - smallest / largest instead
    needs_positive: bool = False
    positive: int | None = None  # the only class whose rates are compared; None for all classes

    @property
    def rms(self) -> bool:
        return self.power == 2

    @property
    def widest(self) -> bool:
        return self.power is None

    @property
    def needs_labels(self) -> bool:
        return self.rates != ("selection_rate",)

    @property
    def compared(self) -> str:
        """A phrase for --help that says which rates are compared."""
        rates = " and ".join(rate.replace("_", " ") for rate in self.rates)
        if self.ratio:
            return f"the --positive class's {rates}, as 1 - lowest / highest"
        return f"the --positive class's {rates}" if self.widest else f"each class's {rates}"

    def terms(self, class_count: int) -> list[Term]:
        # With two classes, both have the same largest gap, so one is enough.
        all_classes = range(1 if class_count == 2 and self.widest else class_count)
        classes = all_classes if self.positive is None else [self.positive]
        return [(rate, label) for rate in self.rates for label in classes]

    def fractions(self, counts: np.ndarray) -> Fraction:
        return term_fractions(counts, self.terms(counts.shape[-1]))

    def term_gaps(self, rates: np.ndarray) -> np.ndarray:
        """Each term's gap, from rates [..., term, group]; NaN with fewer than two groups."""
        if not self.ratio:
            return metrics.class_gaps(rates)
        rates = rates.clip(0, 1)
        return metrics.class_gaps(rates) / np.maximum(np.fmax.reduce(rates, axis=-1), 1e-300)

    def join(self, gaps: np.ndarray) -> np.ndarray:
        """Aggregate the terms' gaps [..., term] into one number."""
        if self.power is None:
            return np.fmax.reduce(gaps, axis=-1)
        return metrics.nanmean(gaps**self.power) ** (1 / self.power)

    def compare(self, rates: np.ndarray) -> np.ndarray:
        """The gap of rates [..., term, group]; NaN if no term has two groups."""
        return self.join(self.term_gaps(rates))

    def gap(self, counts: np.ndarray) -> np.ndarray:
        return self.compare(metrics.ratio(*self.fractions(counts)))

    def served(self, rates: np.ndarray) -> np.ndarray:
        """Orient rates [..., term, group] so that higher is better for the group."""
        kinds = np.repeat(self.rates, rates.shape[-2] // len(self.rates))[:, None]
        if not self.needs_labels and self.positive is None and len(kinds) == 1:
            return np.minimum(rates, 1 - rates)  # two classes, with no known favourable one
        return np.where(kinds == "false_positive_rate", 1 - rates, rates)

    def worst_rate(self, counts: np.ndarray, min_rows: int = 0) -> np.ndarray:
        """The lowest `served` rate among the cells that have at least `min_rows` rows."""
        events, rows = self.fractions(counts)
        rates = metrics.ratio(events, rows)
        if self.rates == ("precision",):
            # A group must not drop out of the comparison because the model stops selecting it.
            rates = np.nan_to_num(rates)
            rows = replace(self, rates=("recall",)).fractions(counts)[1]
        served = np.where((rows >= min_rows) & (rows > 0), self.served(rates), np.nan)
        return np.fmin.reduce(served, axis=(-2, -1))


RECALL = Criterion("recall", "recall gap", "gap_rms", ("recall",), power=2)
MEAN_RECALL = replace(RECALL, score_name="gap_mean", power=1)
DEMOGRAPHIC_PARITY = Criterion(
    "demographic_parity", "selection-rate gap", "demographic_parity", ("selection_rate",)
)
DISPARATE_IMPACT = Criterion(
    "disparate_impact",
    "selection-ratio gap",
    "disparate_impact",
    ("selection_rate",),
    ratio=True,
    needs_positive=True,
)
EQUALIZED_ODDS = Criterion(
    "equalized_odds", "equalised-odds gap", "equalised_odds", ("recall", "false_positive_rate")
)
_ONE_CLASS = [
    Criterion(name, label, f"{name}_gap", (rate,), needs_positive=True)
    for name, label, rate in (
        ("equal_opportunity", "true-positive-rate gap", "recall"),
        ("false_positive_rate", "false-positive-rate gap", "false_positive_rate"),
        ("precision", "precision gap", "precision"),
    )
]
CRITERIA = {
    criterion.name: criterion
    for criterion in (RECALL, *_ONE_CLASS, EQUALIZED_ODDS, DEMOGRAPHIC_PARITY, DISPARATE_IMPACT)
}


def criterion_named(name: str, positive: int | None = None) -> Criterion:
    """Look up a criterion. `positive` is a class code, which the recall criterion ignores."""
    criterion = CRITERIA.get(str(name).replace("equalised", "equalized"))
    if criterion is None:
        raise FairpipeError(f"there is no criterion {name!r}. Choose one of {', '.join(CRITERIA)}.")
    if criterion.needs_positive and positive is None:
        raise FairpipeError(f"{name} compares a rate of one class. Name it with --positive.")
    return criterion if criterion.rms else replace(criterion, positive=positive)
