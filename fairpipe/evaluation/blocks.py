"""Resampling of counts over independent blocks: single rows, units, or the records' test blocks.

Every score is a function of rates, and every rate is a ratio of two counts. A jackknife over the
blocks gives each rate's effective sample size. A multiplier bootstrap over the same blocks gives
joint draws of all the rates' errors, paired between models that share their blocks.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from fairpipe.evaluation.bounds import Rates
from fairpipe.evaluation.criteria import RATES, Fraction
from fairpipe.evaluation.estimate import DRAWS, quantile
from fairpipe.evaluation.metrics import ratio

MAX_VALUES = 4_000_000  # per array of blocks or draws, to limit memory on huge tables
_MIN_DRAWS = 208
_MAX_BLOCK_SHARE = 0.99


def tally(counts: np.ndarray) -> np.ndarray:
    """Reduce count tables to each cell's true positives, support and predicted count.

    The result is [3, ..., class, group + 1]. The extra group is for rows without a group.
    """
    hits, predicted = np.einsum("...cgc->...cg", counts), counts.sum(axis=-3).swapaxes(-1, -2)
    tallies = np.stack([hits, counts.sum(axis=-1), predicted])
    return np.concatenate([tallies, np.zeros_like(tallies[..., :1])], axis=-1)


def fraction(tallies: np.ndarray, rate: str) -> Fraction:
    """A rate's numerator and denominator [..., class, group]. Summed axes have length 1."""
    if rate == "accuracy":
        return tuple(tallies[:2].sum(axis=(-2, -1), keepdims=True))
    if rate == "jaccard":  # F1 = 2 J / (1 + J), and J, unlike F1, is a proportion of rows
        hits, support, predicted = tallies.sum(axis=-1, keepdims=True)
        return hits, support + predicted - hits
    if rate == "group_accuracy":
        return tuple(tallies[:2, ..., :-1].sum(axis=-2, keepdims=True))
    hits, support, predicted = tallies[..., :-1]
    rows = np.broadcast_to(support.sum(axis=-2, keepdims=True), support.shape)
    return RATES[rate](hits, support, predicted, rows)


def ranks(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank the classes, and the groups, by a hash of their counts.

    Random numbers are assigned in this order, so that renaming a class changes no interval.
    """
    shares = np.abs(tallies.T) / max(tallies.max(), 1e-300)  # [group, class, ..., 3]
    cells = np.log1p(np.sqrt(shares * [2, 3, 5]).reshape(*shares.shape[:2], -1).sum(axis=-1))
    return _rank(cells.sum(axis=0).round(9)), _rank(cells.sum(axis=1).round(9))


class Jackknife:
    """The leave-one-block-out variance of a weighted mean. Axis 0 indexes the blocks."""

    def __init__(
        self, residuals: np.ndarray, shares: np.ndarray, copies: np.ndarray | int = 1
    ) -> None:
        """`shares` are the blocks' weight fractions; `residuals` are share × (value - mean)."""
        self.deviations = residuals / (1 - shares.clip(max=_MAX_BLOCK_SHARE))
        self.deviations[np.abs(self.deviations) < 1e-14] = 0  # ignore rounding error
        squares = self.deviations**2
        total = (copies * squares).sum(axis=0)
        self.variance = total * (1 - 1 / np.maximum((copies * (shares > 0)).sum(axis=0), 1))
        self.kish = (copies * shares**2).sum(axis=0)  # 1 / Kish's effective number of blocks
        # Satterthwaite's degrees of freedom. The 3 is the kurtosis of a normal distribution.
        observed = 3 * ratio(total**2, (copies * squares**2).sum(axis=0)) - 2
        self.dof = np.nan_to_num(np.minimum(observed, ratio(1 - self.kish, self.kish))).clip(0)

    def inverse_size(self, rate: np.ndarray, worst_case: np.ndarray) -> np.ndarray:
        """1 / the rate's effective sample size.

        With few units it is shrunk towards `worst_case`, its value if a unit's rows were identical.
        """
        measured = np.nan_to_num(ratio(self.variance * (1 - worst_case), rate * (1 - rate)))
        return (self.dof * measured + worst_case) / (self.dof + 1)

    def t_corrected(self, inverse_size: np.ndarray, worst_case: np.ndarray) -> np.ndarray:
        """Inflate `inverse_size` by (t / z)², but not beyond `worst_case`."""
        inflated = inverse_size * _student_factor(self.dof)
        return np.minimum(inflated, np.maximum(inverse_size, worst_case))

    def margin(self) -> float:
        """The half-width of a 95% interval, smoothed so that it is never 0 on a few equal rows."""
        smoothing = 2 * (self.kish / (1 + 2 * self.kish)) ** 2  # Bonett and Price's adjustment
        variance = np.maximum(self.variance * _student_factor(self.dof), smoothing)
        return float(quantile() * np.sqrt(variance + smoothing))


@dataclass(frozen=True, eq=False)
class Blocks:
    """One model's `tally` in each independent block of rows, with an optional axis of repeats."""

    tallies: np.ndarray  # [3, block, (repeat,) class, group + 1], weighted
    copies: np.ndarray  # [block]: the number of identical units that each block represents
    rows: np.ndarray  # [3, (repeat,) class, group + 1]: the unweighted totals
    squares: np.ndarray  # shaped like `rows`: the totals of the squared weights
    independent: bool = False  # every row is its own unit, and all weights are equal
    merged: bool = False  # a block holds several units
    units: dict[str, np.ndarray] = field(default_factory=dict)  # per rate: each cell's unit count
    rows_key: str = ""  # equal for blocks of the same rows
    dof: float = np.inf  # degrees of freedom; finite only for the records' few fixed blocks
    _values: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _rates: dict[str, Rates] = field(default_factory=dict, init=False)

    @classmethod
    def from_tables(cls, tables: np.ndarray, rows_key: str, shares: np.ndarray | None) -> "Blocks":
        """Build from counts [repeat, block, class, group, predicted], reweighted to `shares`."""
        tables = tables[:, tables.any(axis=(0, 2, 3, 4))].swapaxes(0, 1)
        total = tables.sum(axis=0)
        weights: np.ndarray | float = 1.0
        if shares is not None:
            # Give each block an equal part of every cell, so that resampling keeps the shares.
            sizes = total.sum(axis=-1, keepdims=True)
            parts = np.nan_to_num(ratio(tables.sum(axis=-1, keepdims=True), sizes))
            weights = np.nan_to_num(ratio(shares[..., None], sizes))
            tables = weights * (tables + (1 / len(tables) - parts) * total)
        return cls(
            tally(tables),
            np.ones(len(tables)),
            tally(total),
            tally(total * weights**2),
            merged=True,
            rows_key=rows_key,
            dof=max(len(tables) - 1, 1),
        )

    @cached_property
    def total(self) -> np.ndarray:
        return self.rows if self.independent else np.tensordot(self.tallies, self.copies, (1, 0))

    @cached_property
    def draws(self) -> int:
        cells = self.rows.shape[-2] * self.rows.shape[-1]
        return int(np.clip(MAX_VALUES // cells, _MIN_DRAWS, DRAWS)) // 2 * 2

    def values(self, rate: str) -> np.ndarray:
        """The rates [(repeat,) class, group]; NaN where there are no rows."""
        if rate not in self._values:
            events, sizes = fraction(self.total, rate)
            # Use the unweighted counts: a difference of weighted sums may not be exactly zero.
            has_rows = fraction(self.rows, rate)[1] > 0
            self._values[rate] = ratio(events, sizes * has_rows).round(14).clip(0, 1)
        return self._values[rate]

    def rates(self, rate: str) -> Rates:
        if rate not in self._rates:
            rows = fraction(self.rows, rate)[1]
            size = rows if self.independent else self._effective_size(rate) * (rows > 0)
            self._rates[rate] = Rates(self.values(rate), size, rows, self.units.get(rate, rows))
        return self._rates[rate]

    # One model's scores reuse these draws, but they are too large to cache for every model.
    @lru_cache(maxsize=3)  # noqa: B019
    def errors(self, rate: str) -> np.ndarray:
        """Antithetic bootstrap draws of the rates' errors: [draws, (repeat,) class, group]."""
        value = self.values(rate)
        size = self.rates(rate).size * _student_factor(self.dof)  # `Estimate` applies t itself
        deviations = self._jackknife(rate).deviations.T * np.sqrt(self.copies)  # blocks last
        norms = np.linalg.norm(deviations, axis=-1).T
        empirical = value * (1 - value) / np.maximum(size - 1, 1) * (norms > 0)
        smoothing = self._extra_variance(rate, size, has_variance=norms > 0)

        scaled = deviations.T * np.nan_to_num(ratio(np.sqrt(empirical), norms))
        multipliers = _multipliers(self.rows_key, len(self.copies), self.draws // 2)
        errors = np.tensordot(scaled, multipliers, (0, 0))
        errors += np.sqrt(smoothing)[..., None] * self._unpaired_noise(rate, value.shape)
        # The draws' axis stays last in memory, which makes reductions over a few groups fast.
        return np.moveaxis(np.concatenate([errors, -errors], axis=-1), -1, 0)

    def _extra_variance(self, rate: str, size: np.ndarray, has_variance: np.ndarray) -> np.ndarray:
        """Extra variance from Agresti-Coull smoothing, so that a rate of 0 or 1 still has some.

        Its sample size is the smaller of `size` and Kish's, which the heaviest rows dominate.
        """
        value = self.values(rate)
        rows = np.fmin(size, ratio(np.ones(1), self._inverse_kish_size(rate)))
        smoothed = (value * rows + 2) / (rows + 4)
        empirical = value * (1 - value) / np.maximum(rows - 1, 1) * has_variance
        extra = np.maximum(ratio(smoothed * (1 - smoothed), rows) - empirical, 1 / (rows + 2) ** 2)
        if rate != "jaccard":
            return extra
        # A heavily weighted row of any other class could become a false positive. The factor 2
        # is there because one error affects two classes.
        squares, total = (fraction(sums, "accuracy")[1] for sums in (self.squares, self.total))
        heavy_rows = ratio(fraction(self.total, rate)[1] * total, squares)
        return 2 * np.maximum(extra, (value / (heavy_rows + 2)) ** 2)

    def _jackknife(self, rate: str) -> Jackknife:
        events, sizes = fraction(self.tallies, rate)
        total = fraction(self.total, rate)[1]
        scale = np.nan_to_num(ratio(~np.isnan(self.values(rate)), total))
        residuals = (events - np.nan_to_num(self.values(rate)) * sizes) * scale
        shares = (sizes * scale).round(14)
        return Jackknife(residuals, shares, self.copies.reshape(-1, *[1] * total.ndim))

    def _inverse_kish_size(self, rate: str) -> np.ndarray:
        """1 / Kish's effective number of rows."""
        return ratio(fraction(self.squares, rate)[1], fraction(self.total, rate)[1] ** 2)

    def _effective_size(self, rate: str) -> np.ndarray:
        jackknife = self._jackknife(rate)
        row_kish = self._inverse_kish_size(rate)
        # Uneven merged blocks imply large units: take Kish's term, less that of equal blocks.
        equal_kish = 1 / len(self.copies) if self.merged else 0
        worst_case = np.fmax(jackknife.kish - equal_kish, row_kish)
        inverse = jackknife.inverse_size(self.values(rate), worst_case)
        if np.isinf(self.dof):  # clustering must never raise the size above Kish's
            inverse = np.fmax(jackknife.t_corrected(inverse, worst_case), row_kish)
        return np.nan_to_num(ratio(np.ones(1), inverse.clip(max=1))) / _student_factor(self.dof)

    def _unpaired_noise(self, rate: str, shape: tuple[int, ...]) -> np.ndarray:
        """Standard normal draws [class, group, draws / 2], seeded by the rate and the counts."""
        seed, classes, groups = self._seed_and_ranks
        noise = np.random.default_rng([seed, *rate.encode()]).standard_normal(
            (*shape[-2:], self.draws // 2)
        )
        noise /= np.sqrt((noise**2).mean(axis=-1, keepdims=True))
        return noise[np.ix_(_rank(classes[: shape[-2]]), _rank(groups[: shape[-1]]))]

    @cached_property
    def _seed_and_ranks(self) -> tuple[int, np.ndarray, np.ndarray]:
        counts = np.sort((self.rows + 1e-6).astype("<i8"), axis=None)
        return zlib.crc32(counts.tobytes()), *ranks(self.total)


def _rank(keys: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(keys, stable=True))


def _student_factor(dof: np.ndarray | float) -> np.ndarray:
    """(t / z)² at 95%, by the Cornish-Fisher series, so that an audit need not import scipy."""
    return np.polyval([1.3, 1.44, 1.21, 1], 1 / np.maximum(dof, 1)) ** 2


@lru_cache(maxsize=16)
def _multipliers(rows_key: str, blocks: int, draws: int) -> np.ndarray:
    """Standard normal draws [blocks, draws], made exactly orthogonal if draws >= blocks."""
    normal = np.random.default_rng([blocks, *rows_key.encode()]).standard_normal((draws, blocks))
    return (np.linalg.qr(normal).Q * np.sqrt(draws) if blocks <= draws else normal).T
