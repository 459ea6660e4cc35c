"""The ranges that the papers searched, and whether one of our grids stopped short of them."""

import math

import pandas as pd

from fairpipe.reporting.labels import STEREO
from fairpipe.reporting.results import Result

SMALLEST_EPSILON = 0.1
EPSILON_PLATEAU = (0.7, 6.6)  # the range of ε outside which Wang et al.'s own gain falls

_PAPER_NORM = 4.0  # the norm of DeepMoji's word embeddings, according to Wang et al.


def paper_epsilon(run: pd.Series) -> float:
    """A run's ε on the paper's scale. For another encoder, it is rescaled by the embedding norm."""
    epsilon: float = run.config["epsilon"]
    share: float = run.details.get("epsilon_share", epsilon)
    as_in_paper = run.origin == "paper" and not math.isclose(epsilon, share)
    return round(epsilon if as_in_paper else share * _PAPER_NORM, 6)


def stops_short_of_the_paper(result: Result) -> bool:
    """Whether dev was still improving at an edge of our grid, and the paper searched further."""
    setting = result.setting.name
    in_table_1 = setting in STEREO  # where Subramanian et al.'s grid is narrower
    ranges = {
        "scale": (0.5 if in_table_1 else 0.01, 30),
        "rho": (0.01 if in_table_1 else 1e-4, 100),
        "lam": (0.01 if in_table_1 else 1e-4, 100),
        "directions": (1, {"professions": 300, "professions-static": 150}.get(setting, 200)),
        "epsilon": (SMALLEST_EPSILON, EPSILON_PLATEAU[1]),
    }
    for key, end in result.grid_edges.items():
        run = result.runs[[config[key] == end for config in result.runs.config]].iloc[0]
        lowest, highest = ranges.get(key, (0, 0))
        if lowest < (paper_epsilon(run) if key == "epsilon" else end) < highest:
            return True
    return False
