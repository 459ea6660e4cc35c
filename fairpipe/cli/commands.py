"""What each subcommand does. Each imports what it needs, so that `audit` starts quickly."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from fairpipe.fitting import CONTINUOUS_METHOD, DEFAULT_ENCODER, DEFAULT_METHOD
from fairpipe.progress import say
from fairpipe.tables import ReadOptions, refuse_overwriting
from fairpipe.tables.notes import say_notes
from fairpipe.tables.strings import file_name

if TYPE_CHECKING:
    from fairpipe.fitting.card import Card

EXIT_BOUND_NOT_MET = 3


def audit(options: Namespace) -> None:
    """score anybody's predictions by class and group"""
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
        tuple(dict.fromkeys(options.group)),
        AuditOptions(**_fields(AuditOptions, options), references=options.reference),
        unit=options.unit,
        weight=options.weight,
        bins=_bins(options),
        reading=ReadOptions(options.encoding, options.missing),
    )
    say_notes(audit.notes)
    title = f"Audit of {' and '.join(models)} in {file_name(options.file)}"
    if options.out:
        page.write_report(audit, title, options.out, [options.file])
    _print(audit.to_dict() if options.json else page.to_terminal(page.report(audit, title)))
    if audit.verdict not in (None, "met"):
        bounds = {"--max-gap": options.max_gap, "--min-recall": options.min_recall}
        limits = " ".join(f"{flag} {bound:g}" for flag, bound in bounds.items() if bound)
        say(f"fairpipe: {limits}: {audit.verdict}")
        raise SystemExit(EXIT_BOUND_NOT_MET)


def fit(options: Namespace) -> None:
    """train a fairer classifier on a table, and test it"""
    if not (options.text or options.features or options.categorical):
        options.parser.error("name the inputs with --text or --features")
    default = CONTINUOUS_METHOD if options.continuous else DEFAULT_METHOD
    _fit(options, default if options.method is None else options.method)


def repair(options: Namespace) -> None:
    """make an existing model's scores fairer, without retraining it"""
    if options.use_group == bool(options.text or options.features or options.categorical):
        options.parser.error(
            "give either --use-group, or the --text or --features to estimate the group from"
        )
    _fit(options, DEFAULT_METHOD)


def _fit(options: Namespace, method: str) -> None:
    if options.encoder and not options.text:
        options.parser.error("--encoder reads text, so it cannot go with --features alone")

    from fairpipe.auditing.options import AuditOptions
    from fairpipe.data.table import TableSpec, read_dataset
    from fairpipe.fitting.fit import FitOptions, fit
    from fairpipe.fitting.model_folder import check_replaceable

    refuse_overwriting([options.file], [options.out])
    check_replaceable(options.out)  # fail before training; saving checks again
    settings = FitOptions(
        constraints=AuditOptions(**_fields(AuditOptions, options)),
        method=method,
        encoder=options.encoder or DEFAULT_ENCODER,
        device=options.device,
        seed=options.seed,
        out=options.out,
        command=options.command_line,
    )
    card = fit(read_dataset(TableSpec(**_fields(TableSpec, options))), settings)
    _print_card(card, options.json)
    if card.test and card.test.chosen.verdict not in (None, "met"):
        raise SystemExit(EXIT_BOUND_NOT_MET)


def choose(options: Namespace) -> None:
    """pick another point of a saved model's frontier"""
    from fairpipe.fitting.choose import choose_again

    command = options.command_line
    card = choose_again(options.model, options.max_gap, options.out, options.trust, command)
    say(f"Saved the model in {options.out}; its report is {options.out / 'card.html'}")
    _print_card(card, options.json)
    if not card.bound_is_met:
        raise SystemExit(EXIT_BOUND_NOT_MET)


def predict(options: Namespace) -> None:
    """add a saved model's predictions to a table"""
    from fairpipe.fitting.predict import predict_file

    rows = predict_file(
        options.model,
        options.file,
        options.out,
        options.prefix,
        ReadOptions(options.encoding, options.missing),
        options.escape_formulas,
        options.device,
        options.trust,
    )
    say(f"Wrote {rows:,} row(s) to {options.out}")


def export(options: Namespace) -> None:
    """write a fine-tuned model as a Hugging Face folder"""
    from fairpipe.fitting.export import export_model

    say_notes(export_model(options.model, options.out))
    say(f'Wrote {options.out}, which transformers.pipeline("text-classification") loads')


def compare(options: Namespace) -> None:
    """compare methods on a table, over several repeats"""
    if not (options.text or options.features or options.categorical or options.vectors):
        options.parser.error("name the inputs with --text, --features or --vectors")
    if options.encoder and (options.vectors or not options.text):
        options.parser.error("--encoder reads --text, and cannot go with --vectors")
    if not options.repeats:
        options.parser.error("--repeats must be at least 1")
    results, page = options.out / "results.csv", options.out / "index.html"
    refuse_overwriting([options.file], [results, page])

    from fairpipe.data.table import TableSpec
    from fairpipe.experiment.compare import compare

    corpus = _fields(TableSpec, options) | {"file": str(options.file), "vectors": options.vectors}
    dataset: dict[str, Any] = {"corpus": corpus | {"dev_share": TableSpec.dev_share}}
    if options.text and not options.vectors:
        dataset["encoder"] = options.encoder or DEFAULT_ENCODER
    seeds = range(options.seed, options.seed + options.repeats)
    table = compare(dataset, options.method, seeds, options.device, options.out)
    say(f"The comparison is {page}")
    if options.json:
        import pandas as pd

        table = '{"results": ' + pd.read_csv(results).to_json(orient="records") + "}"
    _print(table)


def reproduce(options: Namespace) -> None:
    """run the papers' experiments, without DVC or a checkout"""
    from fairpipe.experiment.pipeline import reproduce

    reproduce(
        out=options.out, profile=options.profile, params_file=options.params, paper=options.paper
    )


def _fields(kind: Any, options: Namespace) -> dict[str, Any]:
    """Return the flags that match fields of the dataclass `kind`, with lists deduplicated."""
    values = {
        field.name: vars(options)[field.name] for field in fields(kind) if field.name in options
    }
    for name, value in values.items():
        if isinstance(value, list):
            values[name] = _bins(options) if name == "bins" else tuple(dict.fromkeys(value))
    return values


def _bins(options: Namespace) -> dict[str, tuple[float, ...]]:
    if len(bins := dict(options.bins)) < len(options.bins):
        say_notes(["--bins was given more than once for a column; the last is used"])
    return bins


def _print_card(card: "Card", as_json: bool) -> None:
    from fairpipe.auditing.page import to_terminal

    _print(card.to_dict() if as_json else to_terminal(card.markdown(brief=True)))


def _print(result: str | dict[str, Any]) -> None:
    text = json.dumps(result, allow_nan=False) if isinstance(result, dict) else result
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the reader closed the pipe, as `| head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
