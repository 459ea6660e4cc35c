"""Results as JSON values."""

import math
from typing import Any

import numpy as np

from fairpipe.evaluation.estimate import Interval


def jsonable(value: Any) -> Any:
    """An interval becomes its `value`, `low` and `high`, and an undefined number becomes null."""
    if isinstance(value, Interval):
        value = vars(value)
    if isinstance(value, dict):
        return {key: jsonable(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(jsonable, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.item() if isinstance(value, np.generic) else value
