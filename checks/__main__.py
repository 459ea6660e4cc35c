"""Train the runs in checks/runs.yaml again, and fail if one differs from its record."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from checks.retraining import Check, find_check, has_moved, recorded_scores, retrained_scores
from checks.terms import TERMS
from fairpipe.errors import FairpipeError, exit_on_user_error
from fairpipe.experiment.params import load_params, require_known
from fairpipe.experiment.params_file import read_yaml
from fairpipe.experiment.pipeline import Pipeline


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m checks", description=__doc__)
    parser.add_argument("profile", nargs="?", help="default: the one in params.yaml")
    parser.add_argument("--datasets", nargs="*", default=[], help="check only their runs")
    parser.add_argument("--terms-off", action="store_true", help="show that a broken method fails")
    options = parser.parse_args(arguments)
    params = load_params(Path("params.yaml"), options.profile)
    listed = read_yaml(Path(__file__).with_name("runs.yaml"))
    if params.profile not in listed:
        raise FairpipeError(f"checks/runs.yaml lists no runs of the profile {params.profile}")
    datasets = {place: place.partition(".")[0] for place in listed[params.profile]}
    require_known("checks/runs.yaml", options.datasets, set(datasets.values()))
    if options.terms_off:  # a patch reaches no other process
        compute = params.compute.model_copy(update={"workers": 1, "scheduler": None})
        params = params.model_copy(update={"compute": compute})
    pipeline = Pipeline(params, Path())
    checks = [
        find_check(pipeline, place, method, keys)
        for place, methods in listed[params.profile].items()
        if not options.datasets or datasets[place] in options.datasets
        for method, keys in methods.items()
    ]
    return switch_terms_off(pipeline, checks) if options.terms_off else compare(pipeline, checks)


def compare(pipeline: Pipeline, checks: Sequence[Check]) -> int:
    recorded = recorded_scores(pipeline, checks)
    change = retrained_scores(pipeline, checks) - recorded
    moved = has_moved(change)
    table = pd.concat({"recorded": recorded, "change": change}, axis=1)
    table["", ""] = moved.any(axis=1).map({True: "MOVED", False: ""})
    print(table.to_string(float_format="{:z.4f}".format))
    print(f"\n{moved.sum().sum()} of {moved.size} numbers moved beyond their tolerance")
    return int(moved.any(axis=None))


def switch_terms_off(pipeline: Pipeline, checks: Sequence[Check]) -> int:
    """Train every run without its method's own term. Fails if one would pass all the same."""
    if unknown := {check.method for check in checks} - TERMS.keys():
        raise FairpipeError(f"say in checks/terms.py how to switch off {min(unknown)}'s own term")
    recorded = recorded_scores(pipeline, checks)
    reconfigured = [
        replace(check, config=check.config.model_copy(update=TERMS[check.method].config))
        for check in checks
        if not TERMS[check.method].code
    ]
    scores = [retrained_scores(pipeline, reconfigured)] if reconfigured else []
    for check in (check for check in checks if TERMS[check.method].code):
        with ExitStack() as patches:
            for target, replacement in TERMS[check.method].code.items():
                patches.enter_context(patch(target, replacement))
            scores.append(retrained_scores(pipeline, [check]))
    change = pd.concat(scores) - recorded
    missed = ~has_moved(change).any(axis=1)
    change["its check"] = missed.map({True: "MISSED", False: "fails"})
    print(change.to_string(float_format="{:z.4f}".format))
    print(f"\n{missed.sum()} of {len(missed)} checks missed a term switched off")
    return int(missed.any())


if __name__ == "__main__":
    with exit_on_user_error():
        raise SystemExit(main())
