"""Each command imports what it needs, so that the reports are made without torch."""

import argparse
import hashlib
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING

from fairpipe.errors import one_message
from fairpipe.experiment.params_file import read_params
from fairpipe.experiment.study import CONFIGURED, REPEAT, Study
from fairpipe.progress import say
from fairpipe.storage import write_json, write_text

if TYPE_CHECKING:
    from fairpipe.experiment.pipeline import Pipeline

PARAMS = Path("params.yaml")


def train(options: argparse.Namespace) -> None:
    _pipeline(options).train(REPEAT)


def results(options: argparse.Namespace) -> None:
    """Train the model under `loss`, and write the reports."""
    pipeline = _pipeline(options)
    study, compare = pipeline.study, pipeline.params.report.compare
    pipeline.publish(study.local(REPEAT).files())  # DVC may have restored them from its cache
    if CONFIGURED in compare:  # only then do the pages wait for it
        pipeline.train(CONFIGURED)
    with ProcessPoolExecutor(1, get_context("spawn")) as other_core:
        pages = other_core.submit(study.write_pages, compare)
        if CONFIGURED not in compare:
            pipeline.train(CONFIGURED)
        study.write_scores()
        pages.result()


def report(options: argparse.Namespace) -> None:
    params = read_params(PARAMS)
    study = Study(Path(), options.profile or params["profile"])
    with ProcessPoolExecutor(1, get_context("spawn")) as other_core:
        pages = other_core.submit(study.write_pages, params.get("report", {}).get("compare", []))
        study.write_scores()
        pages.result()


def repeat(options: argparse.Namespace) -> None:
    _pipeline(options).add_repeat(options.seed)


def fetch(options: argparse.Namespace) -> None:
    _pipeline(options).fetch()


def track(options: argparse.Namespace) -> None:
    """Pass a change in a user's table on to the stages that train."""
    path = Path(read_params(PARAMS)["own"][options.names[0]]["corpus"]["file"]).expanduser()
    hashes = []
    for file in sorted(filter(Path.is_file, [path, *path.rglob("*")])):
        with file.open("rb") as content:
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest())
    write_json(Path("data/own", f"{options.names[0]}.json"), hashes)


def choose(options: argparse.Namespace) -> None:
    """Rewrite the lines `profile` and `only` of params.yaml, since `dvc repro` has no -S."""
    from fairpipe.experiment.params import require_known

    changes = {"only": f"[{', '.join(options.names)}]"} if options.names else {}
    if options.profile:
        require_known("PROFILE", [options.profile], read_params(PARAMS)["profiles"])
        changes["profile"] = options.profile
    for key, value in changes.items():
        before = PARAMS.read_text(encoding="utf-8")
        after = re.sub(rf"(?m)^{key}:[^#\n]*?(?=\s*#|$)", f"{key}: {value}", before)
        if after != before:
            write_text(PARAMS, after)
            say(f"params.yaml now says `{key}: {value}`. Change it back before you commit.")


def _pipeline(options: argparse.Namespace) -> "Pipeline":
    from fairpipe.experiment.params import load_params
    from fairpipe.experiment.pipeline import Pipeline

    return Pipeline(load_params(PARAMS, options.profile), Path())


def main() -> None:
    commands = train, results, report, repeat, fetch, track, choose
    by_name = {command.__name__: command for command in commands}
    parser = argparse.ArgumentParser("python -m stages")
    parser.add_argument("command", choices=by_name)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--profile", help="default: the one in params.yaml")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    with one_message():
        by_name[options.command](options)


if __name__ == "__main__":
    main()
