"""The flags of every subcommand, and their help."""

import argparse
import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from fairpipe.cli import commands
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA, RECALL
from fairpipe.evaluation.goal import MIN_ROWS
from fairpipe.fitting import (
    CONTINUOUS_METHOD,
    DEFAULT_ENCODER,
    DEFAULT_METHOD,
    EVERY_METHOD,
)
from fairpipe.tables.notes import say_notes
from fairpipe.version import __version__

_TABLE = "CSV, TSV, Parquet (or a folder of it), Feather, JSON or xlsx; - is stdin"
_HELP_WIDTH = 78


class _KeepLast(argparse.Action):
    """What argparse does with a flag of one value that is given twice, but with a note."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        given = vars(options).setdefault("given", set())
        if self.dest in given:
            say_notes([f"{flag} takes one value, and was given again: {str(value)!r} is used"])
        given.add(self.dest)
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    listings: Sequence[Callable[[], str]] = ()  # worked out only for --help

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **settings)
        self.register("action", None, _KeepLast)

    def error(self, message: str) -> NoReturn:
        raise FairpipeError(f"{message}. See `{self.prog} --help`.")

    def format_help(self) -> str:
        return super().format_help() + "".join(f"\n{listing()}\n" for listing in self.listings)


def command_line_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fairpipe",
        description="Train and audit classifiers whose classes are tied to a protected group.",
        epilog=_example("audit hires.csv --label hired --prediction model --group gender")
        + "\n\nExit status: 0 done; 2 bad input; 3 a --max-gap that was not shown to be met.",
    )
    parser.add_argument("--version", action="version", version=f"fairpipe {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for run, describe, summary in (
        (commands.audit, _audit_options, "score anybody's predictions by class and group"),
        (commands.fit, _fit_options, "train a fairer classifier on a table, and test it"),
        (
            commands.repair,
            _repair_options,
            "make an existing model's scores fairer, without retraining it",
        ),
        (commands.compare, _compare_options, "compare methods on a table, over several repeats"),
        (commands.choose, _choose_options, "pick another point of a saved model's frontier"),
        (commands.predict, _predict_options, "add a saved model's predictions to a table"),
        (commands.export, _export_options, "write a fine-tuned model as a Hugging Face folder"),
        (
            commands.reproduce,
            _reproduce_options,
            "run the papers' experiments, without DVC or a checkout",
        ),
    ):
        command = subparsers.add_parser(
            run.__name__, help=summary, description=summary, allow_abbrev=False
        )
        command.set_defaults(run=run, parser=command)
        describe(command)
    return parser


def _example(*lines: str) -> str:
    """Wrapped between flags, as a shell allows."""
    tied = (f"fairpipe {line}".replace(" ", "\0").replace("\0--", " --") for line in lines)
    wrapped = (textwrap.wrap(line, _HELP_WIDTH - 6, break_on_hyphens=False) for line in tied)
    text = "\n".join("  " + " \\\n    ".join(parts) for parts in wrapped)
    return "example:\n" + text.replace("\0", " ")


def _criteria_listing() -> str:
    lines = [f"  {name:21}{one.compared}" for name, one in CRITERIA.items()]
    return "\n".join(["criteria, and what each compares between groups:", *lines])


def _methods_listing() -> str:
    from fairpipe.methods import all_methods  # it imports torch

    methods = all_methods().items()
    kinds = {
        "methods": [DEFAULT_METHOD, *(name for name, one in methods if one.reads == "features")],
        "methods that fine-tune the encoder": [name for name, one in methods if one.trains_encoder],
    }
    lines = {kind: textwrap.fill(", ".join(names), _HELP_WIDTH) for kind, names in kinds.items()}
    return "\n\n".join(f"{kind}:\n{textwrap.indent(text, '  ')}" for kind, text in lines.items())


def _device_option(command: _Parser) -> None:
    help_ = "cpu, cuda, cuda:N or mps (default: auto, a CUDA GPU if one works)"
    command.add_argument("--device", metavar="NAME", default="auto", help=help_)


def _reading_options(command: _Parser) -> None:
    add = command.add_argument_group("reading the file").add_argument
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251 (default: detected)")
    add(
        "--missing",
        metavar="WORD,...",
        type=_names,
        action="extend",
        default=[],
        help="words that stand for an empty cell, such as NULL",
    )


def _labelled_table_options(command: _Parser, needs_label: bool = True) -> None:
    add = command.add_argument
    add("file", metavar="FILE", type=Path, help=_TABLE)
    add("--label", metavar="COL", required=needs_label, help="the column of true classes")
    add("--group", metavar="COL", required=True, action="append", help="repeat it to cross columns")
    add("--json", action="store_true", help="print one JSON object instead of tables")


def _fairness_options(command: _Parser) -> None:
    command.listings = [*command.listings, _criteria_listing]
    add = command.add_argument_group("what is judged").add_argument
    add("--criterion", metavar="NAME", default=RECALL.name, help="see below (default: %(default)s)")
    add("--positive", metavar="CLASS", help="the class of interest (default: 1, true or yes)")
    add(
        "--min-rows",
        metavar="N",
        type=_whole_number,
        default=MIN_ROWS,
        help="a cell with fewer rows, or units, is too small to judge (default: %(default)s)",
    )
    _weight_and_bins(add)


def _weight_and_bins(add: Callable[..., Any]) -> None:
    add("--weight", metavar="COL", help="the column of survey weights")
    add(
        "--bins",
        metavar="COL=EDGE,...",
        type=_column_and_edges,
        action="append",
        default=[],
        help="cut a --group column of numbers, as in age=30,50",
    )


def _audit_options(command: _Parser) -> None:
    command.epilog = _example(
        "audit hires.csv --label hired --prediction old --prediction new --group gender",
        "audit loans.csv --label repaid --score p --threshold 0.7 --group age --bins age=30,50 "
        "--criterion equal_opportunity --max-gap 0.05 --out report",
        "audit decisions.csv --prediction approved --group sex --criterion disparate_impact "
        "--max-gap 0.2",
    )
    _labelled_table_options(command, needs_label=False)
    add = command.add_argument
    for kind, holds in (("prediction", "predicted classes"), ("score", "scores for --positive")):
        add(
            f"--{kind}",
            metavar="COL",
            dest="models",
            type=partial(lambda kind, column: (column, kind), kind),
            action="append",
            default=[],
            help=f"a column of {holds}; name several to compare models",
        )
    add(
        "--threshold",
        metavar="X",
        type=float,
        help="the lowest score that is positive (default for probabilities: 0.5)",
    )
    add(
        "--reference",
        metavar="GROUP",
        action="append",
        default=[],
        help="selection rates are divided by this group's (default: the most selected)",
    )
    add("--each-group", action="store_true", help="audit each --group column apart, not crossed")
    add("--max-gap", metavar="X", type=_bound, help="exit 3 unless the rows show a gap under X")
    add(
        "--min-recall",
        metavar="X",
        type=float,
        help="exit 3 unless the rows show a recall of --positive of at least X in every group",
    )
    add("--unit", metavar="COL", help="rows that share this value, a person say, are related")
    add("--out", metavar="DIR", type=Path, help="also write audit.html, .md and .json there")
    _fairness_options(command)
    _reading_options(command)


def _fit_options(command: _Parser) -> None:
    command.epilog = _example(
        "fit bios.csv --text bio --label job --group gender --out model",
        "fit loans.csv --features 'age,income,region,emb_*' --categorical zip --label repaid "
        "--group sex --criterion equalized_odds --max-gap 0.05 --out model",
    )
    command.listings = [_methods_listing]
    _training_options(command)
    command.add_argument(
        "--method",
        metavar="NAME",
        help=f"the method to search, or {EVERY_METHOD} frozen ones (default: {DEFAULT_METHOD})",
    )
    command.add_argument(
        "--continuous",
        action="store_true",
        help=f"--group is a number, which {CONTINUOUS_METHOD} regresses; gaps are over --bins, "
        "or quartiles",
    )


def _repair_options(command: _Parser) -> None:
    command.epilog = _example(
        "repair scored.csv --label repaid --group sex --score p --use-group --out repaired"
    )
    _training_options(command)
    help_ = "the positive class's scores, or a column for each class"
    _column_list(command, "--score", help_, required=True)
    command.add_argument(
        "--threshold",
        metavar="X",
        type=_finite,
        help="the lowest score that is positive today (default for probabilities: 0.5)",
    )
    command.add_argument(
        "--use-group",
        action="store_true",
        help="read the group to predict, instead of estimating it from --text or --features",
    )


def _choose_options(command: _Parser) -> None:
    command.epilog = _example("choose model --max-gap 0.03 --out stricter")
    add = command.add_argument
    add("model", metavar="DIR", type=Path, help="a folder that `fit` or `repair` wrote")
    add(
        "--max-gap",
        metavar="X",
        type=_bound,
        required=True,
        help="exit 3 unless rows show a gap under X",
    )
    add("--out", metavar="DIR", type=Path, required=True, help="where to save the model")
    add("--json", action="store_true", help="print one JSON object instead of sentences")
    _trust_option(command)


def _trust_option(command: _Parser) -> None:
    help_ = "types in a wrapped estimator that may be opened"
    command.add_argument("--trust", metavar="TYPE,...", type=_names, default=(), help=help_)


def _column_list(command: _Parser, flag: str, help: str, required: bool = False) -> None:
    settings: Any = {"type": _names, "action": "extend", "default": [], "required": required}
    command.add_argument(flag, metavar="COL,...", help=help, **settings)


def _training_options(command: _Parser) -> None:
    _input_options(command)
    add = command.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="where to save the model")
    add("--max-gap", metavar="X", type=_bound, help="exit 3 unless test shows a gap under X")
    add(
        "--min-recall",
        metavar="X",
        type=_finite,
        help="exit 3 unless test shows a recall of --positive of at least X in every group",
    )
    _fairness_options(command)
    _reading_options(command)


def _input_options(command: _Parser) -> None:
    _labelled_table_options(command)
    add = command.add_argument
    add("--text", metavar="COL", action="append", default=[], help="a column of texts; repeatable")
    _column_list(command, "--features", "numbers, categories or vectors; * is a wildcard")
    _column_list(command, "--categorical", "features whose numbers are names, such as postcodes")
    _column_list(command, "--exclude", "columns that must not be features, whatever * matches")
    add(
        "--encoder",
        metavar="NAME",
        help="hashing (no download), a Hugging Face model as name[@revision], or a folder "
        f"(default: {DEFAULT_ENCODER.partition('@')[0]})",
    )
    add("--split", metavar="COL", help="a column that says train, dev or test")
    add("--unit", metavar="COL", help="rows that share this value stay in one split")
    add(
        "--seed",
        metavar="N",
        type=_whole_number,
        default=0,
        help="for the split and training (default: 0)",
    )
    _device_option(command)


def _compare_options(command: _Parser) -> None:
    command.epilog = _example(
        "compare bios.csv --text bio --label job --group gender --out comparison",
        "compare rows.csv --vectors rows.npy --label job --group gender --method ldam_reg,inlp "
        "--out comparison",
    )
    command.listings = [_methods_listing]
    _input_options(command)
    add = command.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="for the page, CSV and records")
    add("--vectors", metavar="FILE.npy", help="one vector for each row, in the place of an encoder")
    help_ = "methods to set beside the plain model (default: all on frozen features)"
    add("--method", metavar="NAME,...", type=_names, action="extend", default=[], help=help_)
    help_ = "each has its own seed, cut of train and dev, and choice (default: %(default)s)"
    add("--repeats", metavar="N", type=_whole_number, default=5, help=help_)
    _weight_and_bins(add)
    _reading_options(command)


def _predict_options(command: _Parser) -> None:
    command.epilog = _example("predict model new_bios.csv --out predictions.csv")
    add = command.add_argument
    add("model", metavar="DIR", type=Path, help="a folder that `fit`, `repair` or `choose` wrote")
    add("file", metavar="FILE", type=Path, help=_TABLE)
    add("--out", metavar="FILE", type=Path, required=True, help="its ending chooses the format")
    add("--prefix", metavar="TEXT", default="", help="put before the names of the new columns")
    add(
        "--escape-formulas",
        action="store_true",
        help="in CSV output, put ' before a cell that a spreadsheet would run",
    )
    _trust_option(command)
    _device_option(command)
    _reading_options(command)


def _export_options(command: _Parser) -> None:
    command.epilog = _example("export model --out exported")
    add = command.add_argument
    add("model", metavar="DIR", type=Path, help="a folder that `fit --method perturb_word` wrote")
    add("--out", metavar="DIR", type=Path, required=True, help="a new folder, or an earlier export")


def _reproduce_options(command: _Parser) -> None:
    command.epilog = _example("reproduce --profile demo --out study")
    add = command.add_argument
    add("--profile", metavar="NAME", help="demo, sample or paper (default: as in the params)")
    add("--params", metavar="FILE", type=Path, help="your own params.yaml")
    add("--paper", choices=["subramanian", "wang"], help="only this paper's experiments")
    add("--out", metavar="DIR", type=Path, required=True, help="where to write data and reports")


def _names(text: str) -> tuple[str, ...]:
    if names := tuple(filter(None, map(str.strip, text.split(",")))):
        return names
    raise argparse.ArgumentTypeError("name at least one")


def _column_and_edges(text: str) -> tuple[str, tuple[float, ...]]:
    column, _, edges = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, tuple(map(float, edges.split(",")))
    raise argparse.ArgumentTypeError(f"{text!r} is not a column and its edges, as age=30,50 is")


def _bound(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most 1, as 0.05 is")


def _finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _whole_number(text: str) -> int:
    if text.isdecimal() and int(text) < 2**32:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
