"""python -m checks [PROFILE] [--record]"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import yaml
from tabulate import tabulate

from checks.scoring import Fixed, prepare_data, score
from fairpipe.errors import FairpipeError, one_message
from fairpipe.experiment.params_file import load_params, read_yaml
from fairpipe.experiment.study import Study
from fairpipe.storage import write_text

SPREADS = 3  # the tolerance, in standard deviations over seeds
# A few seeds can agree by chance. A gap rests on the smallest cells, so it moves the most.
LEAST_TOLERANCE = {"accuracy": 0.01, "macro_f1": 0.01, "gap_rms": 0.03}
HEADER = f"""\
# Test scores with the first seed, as [value, tolerance]. No pipeline stage writes this file.
# A tolerance is {SPREADS} standard deviations over the seeds, and at least 0.01 (a gap: 0.03).
# After a change that is meant to move them: python -m checks PROFILE --record
"""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m checks")
    parser.add_argument("profile", nargs="?", help="default: the one in params.yaml")
    parser.add_argument("--expected", type=Path, help="default: checks/PROFILE.yaml")
    parser.add_argument("--record", action="store_true", help="rewrite the expected values")
    options = parser.parse_args()
    params = load_params(Path("params.yaml"), options.profile)
    path = options.expected or Path(__file__).with_name(f"{params.profile}.yaml")
    if not path.exists():
        raise FairpipeError(f"the profile {params.profile} has no expected values at {path}")
    listed = read_yaml(path)
    checks, seeds = [Fixed(**check) for check in listed["checks"]], listed["seeds"]

    with TemporaryDirectory() as scratch:
        study = Study(params, Path(scratch))
        prepare_data(study, checks)
        if options.record:
            record(study, checks, seeds, path)
            return 0
        # The features are read by now, and an empty cache means an empty run store.
        with patch.dict(os.environ, FAIRPIPE_CACHE=scratch):
            return compare(study, checks, seeds[0])


def compare(study: Study, checks: list[Fixed], seed: int) -> int:
    rows, moved = [], 0
    for check, (scores,) in zip(checks, score(study, checks, [seed]), strict=True):
        for metric in LEAST_TOLERANCE:
            (expected, tolerance), now = check.expected[metric], getattr(scores, metric)
            holds = abs(now - expected) <= tolerance
            moved += not holds
            method = " ".join([check.method, *(f"{k}={v}" for k, v in check.config.items())])
            numbers = expected, now, round(now, 4) - expected, tolerance
            rows.append([check.setting, method, metric, *numbers, "" if holds else "MOVED"])
    headers = ["setting", "method", "metric", "expected", "now", "change", "tolerance", ""]
    print(tabulate(rows, headers, floatfmt=".4f"))
    print(f"\n{study.params.profile}: {moved} of {len(rows)} numbers moved beyond their tolerance")
    return 1 if moved else 0


def record(study: Study, checks: list[Fixed], seeds: list[int], path: Path) -> None:
    recorded = []
    for check, by_seed in zip(checks, score(study, checks, seeds), strict=True):
        expected = {}
        for metric in LEAST_TOLERANCE:
            values = [getattr(scores, metric) for scores in by_seed]
            tolerance = max(SPREADS * float(np.std(values, ddof=1)), LEAST_TOLERANCE[metric])
            expected[metric] = [round(values[0], 4), round(tolerance, 4)]
        recorded.append(check.model_dump() | {"expected": expected})
    text = yaml.dump({"seeds": seeds, "checks": recorded}, sort_keys=False, default_flow_style=None)
    write_text(path, HEADER + text)


if __name__ == "__main__":
    with one_message():
        raise SystemExit(main())
