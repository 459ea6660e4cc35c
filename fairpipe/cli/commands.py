"""What each subcommand does. Each imports what it needs, so that `audit` starts quickly."""

import argparse
import json
import os
import sys
from typing import Any

from fairpipe.errors import FairpipeError
from fairpipe.fitting import CONTINUOUS_METHOD, DEFAULT_ENCODER, DEFAULT_METHOD
from fairpipe.fitting.request import FitRequest
from fairpipe.progress import say
from fairpipe.tables import ReadOptions, refuse_overwriting
from fairpipe.tables.headers import file_name
from fairpipe.tables.notes import say_notes

BOUND_NOT_SHOWN = 3


def audit(options: argparse.Namespace) -> None:
    from fairpipe.auditing import audit_file, page
    from fairpipe.auditing.options import AuditOptions

    if not (models := dict(options.models)):
        options.parser.error("name the model's column with --prediction or --score")
    if len(models) < len(set(options.models)):
        options.parser.error("one column cannot be both a --prediction and a --score")
    audit = audit_file(
        options.file,
        options.label,
        models,
        _groups(options),
        AuditOptions(
            criterion=options.criterion,
            positive=options.positive,
            references=options.reference,
            threshold=options.threshold,
            min_rows=options.min_rows,
            max_gap=options.max_gap,
            min_recall=options.min_recall,
            each_group=options.each_group,
        ),
        unit=options.unit,
        weight=options.weight,
        bins=_bins(options),
        reading=_reading(options),
    )
    say_notes(audit.notes)
    title = f"Audit of {' and '.join(models)} in {file_name(options.file)}"
    if options.out:
        page.write_report(audit, title, options.out, [options.file])
    _print(audit.to_dict() if options.json else page.to_terminal(page.report(audit, title)))
    if audit.verdict not in (None, "met"):
        bounds = {"--max-gap": options.max_gap, "--min-recall": options.min_recall}
        given = " ".join(f"{flag} {bound:g}" for flag, bound in bounds.items() if bound)
        say(f"fairpipe: {given}: {audit.verdict}")
        raise SystemExit(BOUND_NOT_SHOWN)


def fit(options: argparse.Namespace) -> None:
    if not (options.text or options.features or options.categorical):
        options.parser.error("name the inputs with --text or --features")
    default = CONTINUOUS_METHOD if options.continuous else DEFAULT_METHOD
    method = default if options.method is None else options.method
    _train(options, method=method, continuous=options.continuous)


def repair(options: argparse.Namespace) -> None:
    if options.use_group == bool(options.text or options.features or options.categorical):
        options.parser.error(
            "give either --use-group, or the --text or --features to estimate the group from"
        )
    scores = tuple(dict.fromkeys(options.score))
    _train(options, scores=scores, threshold=options.threshold, use_group=options.use_group)


def _train(options: argparse.Namespace, **particular: Any) -> None:
    if options.encoder and not options.text:
        raise FairpipeError("--encoder reads text, so it cannot go with --features alone.")

    from fairpipe.fitting.commands import fit_file

    card = fit_file(
        FitRequest(
            file=options.file,
            out=options.out,
            label=options.label,
            groups=_groups(options),
            text=tuple(dict.fromkeys(options.text)),
            features=tuple(dict.fromkeys(options.features)),
            categorical=tuple(dict.fromkeys(options.categorical)),
            exclude=tuple(options.exclude),
            split=options.split,
            unit=options.unit,
            encoder=options.encoder or DEFAULT_ENCODER,
            device=options.device,
            max_gap=options.max_gap,
            min_recall=options.min_recall,
            criterion=options.criterion,
            positive=options.positive,
            min_rows=options.min_rows,
            weight=options.weight,
            bins=_bins(options),
            reading=_reading(options),
            seed=options.seed,
            command=options.command_line,
            **particular,
        )
    ).card
    assert card is not None and card.test is not None
    _print_card(card, options.json)
    if card.test.chosen.verdict not in (None, "met"):
        raise SystemExit(BOUND_NOT_SHOWN)


def choose(options: argparse.Namespace) -> None:
    from fairpipe.fitting.commands import choose_again

    given = options.model, options.max_gap, options.out, tuple(options.trust)
    _print_card(card := choose_again(*given, options.command_line), options.json)
    if not card.facts["bound_shown"]:
        raise SystemExit(BOUND_NOT_SHOWN)


def _print_card(card: Any, as_json: bool) -> None:
    from fairpipe.auditing.page import to_terminal

    _print(card.to_dict() if as_json else to_terminal(card.markdown(brief=True)))


def predict(options: argparse.Namespace) -> None:
    from fairpipe.fitting.predict import predict_file

    rows = predict_file(
        options.model,
        options.file,
        options.out,
        options.prefix,
        _reading(options),
        options.escape_formulas,
        options.device,
        options.trust,
    )
    say(f"Wrote {rows:,} row(s) to {options.out}")


def export(options: argparse.Namespace) -> None:
    from fairpipe.fitting.export import export_model

    say_notes(export_model(options.model, options.out))
    say(f'Wrote {options.out}, which transformers.pipeline("text-classification") loads')


def compare(options: argparse.Namespace) -> None:
    if not (options.text or options.features or options.categorical or options.vectors):
        options.parser.error("name the inputs with --text, --features or --vectors")
    if options.encoder and (options.vectors or not options.text):
        options.parser.error("--encoder reads --text, and cannot go with --vectors")
    if not options.repeats:
        options.parser.error("--repeats must be at least 1")
    results, page = options.out / "results.csv", options.out / "index.html"
    refuse_overwriting([options.file], [results, page])

    from fairpipe.experiment.compare import compare

    lists = "group", "text", "features", "categorical", "exclude", "missing"
    corpus: dict[str, Any] = {key: list(dict.fromkeys(vars(options)[key])) for key in lists}
    corpus |= {key: vars(options)[key] for key in ("label", "split", "unit", "weight", "encoding")}
    corpus |= {"file": str(options.file), "vectors": options.vectors, "bins": _bins(options)}
    own: dict[str, Any] = {
        "corpus": corpus | {"seed": options.seed, "dev_share": FitRequest.dev_share}
    }
    if options.text and not options.vectors:
        own["encoder"] = options.encoder or DEFAULT_ENCODER
    seeds = range(options.seed, options.seed + options.repeats)
    table = compare(own, options.method, seeds, options.device, options.out)
    say(f"The comparison is {page}")
    if options.json:
        import pandas as pd

        table = '{"results": ' + pd.read_csv(results).to_json(orient="records") + "}"
    _print(table)


def reproduce(options: argparse.Namespace) -> None:
    from fairpipe.experiment.pipeline import reproduce

    reproduce(
        out=options.out, profile=options.profile, params_file=options.params, paper=options.paper
    )


def _groups(options: argparse.Namespace) -> tuple[str, ...]:
    return tuple(dict.fromkeys(options.group))


def _bins(options: argparse.Namespace) -> dict[str, tuple[float, ...]]:
    if len(bins := dict(options.bins)) < len(options.bins):
        say_notes(["--bins was given more than once for a column; the last is used"])
    return bins


def _reading(options: argparse.Namespace) -> ReadOptions:
    return ReadOptions(options.encoding, tuple(options.missing))


def _print(result: str | dict[str, Any]) -> None:
    text = json.dumps(result, allow_nan=False) if isinstance(result, dict) else result
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as in `| head`: the reader has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
