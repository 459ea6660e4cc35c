"""The ranges that the papers searched, and whether one of our grids stopped short of them."""

import math

import pandas as pd

from fairpipe.reporting.labels import STEREO
from fairpipe.reporting.results import Result

PLATEAU = (0.7, 6.6)  # of Wang et al.'s ε: beyond it, their own gain falls again
SMALLEST_EPSILON = 0.1
_PAPER_NORM = 4.0  # of DeepMoji's word embeddings, as they give it

Ranges = dict[str, tuple[float, float]]
_RANGES: Ranges = {
    "directions": (1, 200),
    "scale": (0.01, 30),
    "rho": (1e-4, 100),
    "lam": (1e-4, 100),
    "epsilon": (SMALLEST_EPSILON, PLATEAU[1]),
}
# Subramanian et al.'s Table 1 has a narrower grid.
_TABLE_1_RANGES: Ranges = {"scale": (0.5, 30), "rho": (0.01, 100), "lam": (0.01, 100)}
_RANGES_BY_SETTING: dict[str, Ranges] = {
    **dict.fromkeys(STEREO, _TABLE_1_RANGES),
    "professions": {"directions": (1, 300)},
    "professions-static": {"directions": (1, 150)},
}


def paper_epsilon(run: pd.Series) -> float:
    """A run's ε on the paper's scale. Another encoder's carries over as a share of its norm."""
    epsilon: float = run.config["epsilon"]
    share: float = run.details.get("epsilon_share", epsilon)
    as_in_paper = run.origin == "paper" and not math.isclose(epsilon, share)
    return round(epsilon if as_in_paper else share * _PAPER_NORM, 6)


def stops_short_of_the_paper(result: Result) -> bool:
    """Whether a range ended before the paper's, with dev still gaining."""
    ranges = _RANGES | _RANGES_BY_SETTING.get(result.setting.name, {})
    for key, end in result.grid_edges.items():
        run = result.runs[[config[key] == end for config in result.runs.config]].iloc[0]
        lowest, highest = ranges.get(key, (0, 0))
        if lowest < (paper_epsilon(run) if key == "epsilon" else end) < highest:
            return True
    return False
