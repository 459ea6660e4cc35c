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


def term_fractions(counts: np.ndarray, terms: Sequence[Term]) -> Fraction:
    """Events and rows, each [..., term, group]."""
    labelled, predicted = counts.sum(axis=-1), np.swapaxes(counts.sum(axis=-3), -1, -2)
    every = np.broadcast_to(labelled.sum(axis=-2, keepdims=True), labelled.shape)
    parts = metrics.cell_hits(counts), labelled, predicted, every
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
    power: int | None = None  # of the mean that joins the terms' gaps; None takes the widest
    ratio: bool = False  # a term's gap is 1 - smallest / largest instead
    needs_positive: bool = False
    positive: int | None = None  # the one class whose rates count; None for every class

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
        """What it compares, for --help."""
        rates = " and ".join(rate.replace("_", " ") for rate in self.rates)
        if self.ratio:
            return f"the --positive class's {rates}, as 1 - lowest / highest"
        return f"the --positive class's {rates}" if self.widest else f"each class's {rates}"

    def terms(self, class_count: int) -> list[Term]:
        # With two classes, either one's widest gap mirrors the other's.
        every = range(1 if class_count == 2 and self.widest else class_count)
        classes = every if self.positive is None else [self.positive]
        return [(rate, label) for rate in self.rates for label in classes]

    def fractions(self, counts: np.ndarray) -> Fraction:
        return term_fractions(counts, self.terms(counts.shape[-1]))

    def term_gaps(self, rates: np.ndarray) -> np.ndarray:
        """From rates [..., term, group] to [..., term]; NaN for a term without two groups."""
        if not self.ratio:
            return metrics.class_gaps(rates)
        rates = rates.clip(0, 1)
        return metrics.class_gaps(rates) / np.maximum(np.fmax.reduce(rates, axis=-1), 1e-300)

    def join(self, gaps: np.ndarray) -> np.ndarray:
        """The terms' gaps [..., term] as one number."""
        if self.power is None:
            return np.fmax.reduce(gaps, axis=-1)
        return metrics.nanmean(gaps**self.power) ** (1 / self.power)

    def compare(self, rates: np.ndarray) -> np.ndarray:
        """The gap of rates [..., term, group]; NaN if no term has two groups."""
        return self.join(self.term_gaps(rates))

    def gap(self, counts: np.ndarray) -> np.ndarray:
        return self.compare(metrics.ratio(*self.fractions(counts)))

    def served(self, rates: np.ndarray) -> np.ndarray:
        """Rates [..., term, group], turned so that higher is better for the group."""
        kinds = np.repeat(self.rates, rates.shape[-2] // len(self.rates))[:, None]
        if not self.needs_labels and self.positive is None and len(kinds) == 1:
            return np.minimum(rates, 1 - rates)  # of two classes, neither is known to be wanted
        return np.where(kinds == "false_positive_rate", 1 - rates, rates)

    def worst_rate(self, counts: np.ndarray, min_rows: int = 0) -> np.ndarray:
        """How well the worst-served cell of at least `min_rows` is served. Higher is better."""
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
_OF_ONE_CLASS = [
    Criterion(name, label, f"{name}_gap", (rate,), needs_positive=True)
    for name, label, rate in (
        ("equal_opportunity", "true-positive-rate gap", "recall"),
        ("false_positive_rate", "false-positive-rate gap", "false_positive_rate"),
        ("precision", "precision gap", "precision"),
    )
]
CRITERIA = {
    criterion.name: criterion
    for criterion in (RECALL, *_OF_ONE_CLASS, EQUALIZED_ODDS, DEMOGRAPHIC_PARITY, DISPARATE_IMPACT)
}


def criterion_named(name: str, positive: int | None = None) -> Criterion:
    """`positive` is a class code. The recall criterion covers every class, whatever it is."""
    criterion = CRITERIA.get(str(name).replace("equalised", "equalized"))
    if criterion is None:
        raise FairpipeError(f"there is no criterion {name!r}. Choose one of {', '.join(CRITERIA)}.")
    if criterion.needs_positive and positive is None:
        raise FairpipeError(f"{name} compares a rate of one class. Name it with --positive.")
    return criterion if criterion.rms else replace(criterion, positive=positive)
