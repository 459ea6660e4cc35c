"""Each command imports what it needs, so that the reports are made without torch."""

import argparse
import hashlib
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairpipe.errors import one_message
from fairpipe.experiment.params_file import read_params
from fairpipe.progress import say
from fairpipe.records import CONFIGURED, REPEAT, RecordFolder
from fairpipe.reporting.scores import write_scores
from fairpipe.storage import write_json, write_text
from stages.page import write_page_and_score

if TYPE_CHECKING:
    from fairpipe.experiment.pipeline import Pipeline

PARAMS = Path("params.yaml")


def train(options: argparse.Namespace) -> None:
    _pipeline(options).train(REPEAT)


def page(options: argparse.Namespace) -> None:
    """Write the front page, and keep the searched methods' scores for `results`."""
    profile = read_params(PARAMS)["profile"]
    records = RecordFolder(Path("data", profile, "runs"))
    scores = write_page_and_score(records, Path("reports", profile))
    write_json(Path("data", profile, "scores.json"), scores)


def results(options: argparse.Namespace) -> None:
    """Train the model under `loss`, and add it to the scores."""
    pipeline = _pipeline(options)
    pipeline.publish(RecordFolder(pipeline.outputs[REPEAT]).files())  # DVC may have restored them
    pipeline.train(CONFIGURED)
    scores = json.loads(Path("data", pipeline.params.profile, "scores.json").read_bytes())
    _write_results(pipeline.records, pipeline.reports, scores)


def report(options: argparse.Namespace) -> None:
    """Write all that `page` and `results` write, from the records alone."""
    folder = Path("reports", options.profile or read_params(PARAMS)["profile"])
    records = RecordFolder(folder / "records")
    _write_results(records, folder, write_page_and_score(records, folder))
    say(f"The report is {folder / 'index.html'}")


def repeat(options: argparse.Namespace) -> None:
    _pipeline(options).add_repeat(options.seed)


def fetch(options: argparse.Namespace) -> None:
    from fairpipe.experiment.corpus import fetch_datasets

    pipeline = _pipeline(options)
    fetch_datasets(pipeline.params, pipeline.plans[REPEAT])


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


def _write_results(records: RecordFolder, folder: Path, searched: dict[str, Any]) -> None:
    from fairpipe.reporting.report import write_compared

    runs = records.read()
    write_scores(runs, folder, searched)
    write_compared(runs, folder, read_params(PARAMS).get("report", {}).get("compare", []))


def _pipeline(options: argparse.Namespace) -> "Pipeline":
    from fairpipe.experiment.params import load_params
    from fairpipe.experiment.pipeline import Pipeline

    return Pipeline(load_params(PARAMS, options.profile), Path())


def main() -> None:
    commands = train, page, results, report, repeat, fetch, track, choose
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
