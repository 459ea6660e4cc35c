"""python -m checks [PROFILE] [--terms-off]"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from tabulate import tabulate

from checks.retraining import TOLERANCES, Check, Retraining, distance
from checks.terms import TERMS
from fairpipe.errors import FairpipeError, one_message
from fairpipe.experiment.params import load_params
from fairpipe.experiment.params_file import read_yaml


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m checks")
    parser.add_argument("profile", nargs="?", help="default: the one in params.yaml")
    parser.add_argument("--terms-off", action="store_true", help="show that a broken method fails")
    options = parser.parse_args()
    params = load_params(Path("params.yaml"), options.profile)
    listed = read_yaml(Path(__file__).with_name("runs.yaml"))
    if params.profile not in listed:
        raise FairpipeError(f"checks/runs.yaml lists no runs of the profile {params.profile}")
    checks = [
        Check(*place.split("."), method, tuple(config.items()))
        for place, methods in listed[params.profile].items()
        for method, config in methods.items()
    ]
    retraining = Retraining(params, Path(), checks)
    return switch_terms_off(retraining) if options.terms_off else compare(retraining)


def compare(retraining: Retraining) -> int:
    rows = []
    for check, scores in retraining.scores(retraining.checks).items():
        for metric, tolerance in TOLERANCES.items():
            recorded, now = retraining.recorded[check][metric], scores[metric]
            verdict = "" if abs(now - recorded) <= tolerance else "MOVED"
            rows.append([str(check), metric, recorded, now, now - recorded, tolerance, verdict])
    headers = ["run", "metric", "recorded", "now", "change", "tolerance", ""]
    print(tabulate(rows, headers, floatfmt=".4f"))
    moved = sum(bool(row[-1]) for row in rows)
    print(f"\n{moved} of {len(rows)} numbers moved beyond their tolerance")
    return 1 if moved else 0


def switch_terms_off(retraining: Retraining) -> int:
    """Train every run without its method's own term. Fails if one would pass all the same."""
    if unknown := {check.method for check in retraining.checks} - TERMS.keys():
        raise FairpipeError(f"say in checks/terms.py how to switch off {min(unknown)}'s own term")
    changes = {method: off.config for method, off in TERMS.items()}
    patched = [check for check in retraining.checks if TERMS[check.method].code]
    found = retraining.scores([c for c in retraining.checks if c not in patched], changes)
    for check in patched:
        with ExitStack() as patches:
            for target, replacement in TERMS[check.method].code.items():
                patches.enter_context(patch(target, replacement))
            found |= retraining.scores([check], in_this_process=True)
    distances = {check: distance(found[check], retraining.recorded[check]) for check in found}
    rows = [[str(c), away, "fails" if away > 1 else "MISSED"] for c, away in distances.items()]
    print(tabulate(rows, ["run without its term", "tolerances away", "its check"], floatfmt=".1f"))
    missed = sum(away <= 1 for away in distances.values())
    print(f"\n{missed} of {len(rows)} checks missed a term switched off")
    return 1 if missed else 0


if __name__ == "__main__":
    with one_message():
        raise SystemExit(main())
