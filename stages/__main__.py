"""The stages' commands. Each imports what it needs, so that reports are made without torch."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairpipe.errors import exit_on_user_error
from fairpipe.experiment.params_file import read_params
from fairpipe.progress import say
from fairpipe.records import CONFIGURED, REPEAT, RecordFolder
from fairpipe.reporting.score_files import write_scores
from fairpipe.storage import sha256_of, write_json, write_text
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
    """Train the model under `loss`, and write its scores with those of the grid searches."""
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
    """Hash a user's table, vectors and local encoder, so that DVC retrains when they change."""
    own = read_params(PARAMS)["own"][options.names[0]]
    encoder = own.get("encoder")
    encoder = encoder.get("model") if isinstance(encoder, dict) else encoder
    names = filter(None, [own["corpus"]["file"], own["corpus"].get("vectors"), encoder])
    paths = [Path(name).expanduser() for name in names]
    files = [file for path in paths for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    write_json(Path("data/own", f"{options.names[0]}.json"), list(map(sha256_of, files)))


def select(options: argparse.Namespace) -> None:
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
    from fairpipe.reporting.report import write_selected_methods

    runs = records.read()
    write_scores(runs, folder, searched)
    write_selected_methods(runs, folder, read_params(PARAMS).get("report", {}).get("compare", []))


def _pipeline(options: argparse.Namespace) -> "Pipeline":
    from fairpipe.experiment.params import load_params
    from fairpipe.experiment.pipeline import Pipeline

    return Pipeline(load_params(PARAMS, options.profile), Path())


def main() -> None:
    commands = train, page, results, report, repeat, fetch, track, select
    by_name = {command.__name__: command for command in commands}
    parser = argparse.ArgumentParser("python -m stages")
    parser.add_argument("command", choices=by_name)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--profile", help="default: the one in params.yaml")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    with exit_on_user_error():
        by_name[options.command](options)


if __name__ == "__main__":
    main()
