"""How every page prints a number and its interval."""

import math
from typing import Protocol


class Bounded(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """Format with fixed decimals and a true minus sign, or as a dash if not finite."""
    if not math.isfinite(value):
        return "–"
    return format(value, f"{'+' if signed else ''}z,.{digits}f").replace("-", "−")


def interval_text(interval: Bounded, *, signed: bool = False) -> str:
    ends = interval.value, interval.low, interval.high
    value, low, high = (number(end, signed=signed) for end in ends)
    return value if math.isnan(interval.value) else f"{value} [{low}, {high}]"
