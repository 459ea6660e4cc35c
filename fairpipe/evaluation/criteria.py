"""Fairness criteria: a rate of the count table, and how it is compared between groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairpipe.errors import FairpipeError
from fairpipe.evaluation import metrics

Fraction = tuple[np.ndarray, np.ndarray]  # events, and the rows among which they are counted
Term = tuple[str, int]  # a rate and a class

# Of one class against the rest: from its hits, its labels, its predictions and all rows.
RATES: dict[str, Callable[..., Fraction]] = {
    "recall": lambda hits, labelled, predicted, rows: (hits, labelled),
    "precision": lambda hits, labelled, predicted, rows: (hits, predicted),
    "false_positive_rate": lambda hits, labelled, predicted, rows: (
        predicted - hits,
        rows - labelled,
    ),
    "selection_rate": lambda hits, labelled, predicted, rows: (predicted, rows),
}


def rate_fraction(counts: np.ndarray, rate: str) -> Fraction:
    """Events and rows, each [..., class, group]."""
    labelled, predicted = counts.sum(axis=-1), np.swapaxes(counts.sum(axis=-3), -1, -2)
    rows = np.broadcast_to(labelled.sum(axis=-2, keepdims=True), labelled.shape)
    return RATES[rate](metrics.cell_hits(counts), labelled, predicted, rows)


def term_fractions(counts: np.ndarray, terms: Sequence[Term]) -> Fraction:
    """Events and rows, each [..., term, group]."""
    fractions = {rate: np.stack(rate_fraction(counts, rate)) for rate in dict(terms)}
    events, rows = np.stack([fractions[rate][..., label, :] for rate, label in terms], axis=-2)
    return events, rows


@dataclass(frozen=True)
class Criterion:
    """Each term, one rate of one class, has a gap: its largest minus its smallest over groups."""

    name: str
    label: str
    score_name: str
    rates: tuple[str, ...]
    rms: bool = False  # the terms' gaps are joined by their root mean square, or else by the widest
    needs_positive: bool = False
    positive: int | None = None  # the one class whose rates count; None for every class

    @property
    def compared(self) -> str:
        rates = " and ".join(rate.replace("_", " ") for rate in self.rates)
        return f"each class's {rates}" if self.rms else f"the --positive class's {rates}"

    def terms(self, class_count: int) -> list[Term]:
        # With two classes, either one's widest gap mirrors the other's.
        every = range(1 if class_count == 2 and not self.rms else class_count)
        classes = every if self.positive is None else [self.positive]
        return [(rate, label) for rate in self.rates for label in classes]

    def fractions(self, counts: np.ndarray) -> Fraction:
        return term_fractions(counts, self.terms(counts.shape[-1]))

    def compare(self, rates: np.ndarray) -> np.ndarray:
        """The gap of rates [..., term, group]; NaN if no term has two groups."""
        if self.rms:
            return metrics.gap_rms(rates)
        return np.fmax.reduce(metrics.class_gaps(rates), axis=-1)

    def gap(self, counts: np.ndarray) -> np.ndarray:
        return self.compare(metrics.ratio(*self.fractions(counts)))

    def worst_rate(self, counts: np.ndarray) -> np.ndarray:
        """The rate of the worst-served cell, signed so that higher is better."""
        terms = self.terms(counts.shape[-1])
        signs = np.array([-1 if rate == "false_positive_rate" else 1 for rate, _ in terms])
        rates = metrics.ratio(*self.fractions(counts))  # [..., term, group]
        served = np.where(signs[:, None] > 0, rates, 1 - rates)
        return np.fmin.reduce(served, axis=(-2, -1))


RECALL = Criterion("recall", "recall gap", "gap_rms", ("recall",), rms=True)
DEMOGRAPHIC_PARITY = Criterion(
    "demographic_parity", "selection-rate gap", "demographic_parity", ("selection_rate",)
)
EQUALIZED_ODDS = Criterion(
    "equalized_odds", "equalised-odds gap", "equalised_odds", ("recall", "false_positive_rate")
)
_OF_ONE_CLASS = [
    Criterion(name, label, f"{name}_gap", (rate,), needs_positive=True)
    for name, label, rate in (
        ("equal_opportunity", "true-positive-rate gap", "recall"),
        ("false_positive_rate", "false-positive-rate gap", "false_positive_rate"),
        ("precision", "precision gap", "precision"),
    )
]
CRITERIA = {one.name: one for one in (RECALL, *_OF_ONE_CLASS, EQUALIZED_ODDS, DEMOGRAPHIC_PARITY)}


def criterion_named(name: str, positive: int | None = None) -> Criterion:
    """`positive` is a class code. The recall criterion covers every class, whatever it is."""
    criterion = CRITERIA.get(str(name).replace("equalised", "equalized"))
    if criterion is None:
        raise FairpipeError(f"there is no criterion {name!r}. Choose one of {', '.join(CRITERIA)}.")
    if criterion.needs_positive and positive is None:
        raise FairpipeError(f"{name} compares a rate of one class. Name it with --positive.")
    return criterion if criterion.rms else replace(criterion, positive=positive)
