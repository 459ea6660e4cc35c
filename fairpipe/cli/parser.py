"""The subcommands, with their flags and their help."""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from fairpipe.cli import commands, flags
from fairpipe.cli.flags import Flag, flag, out
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import CRITERIA
from fairpipe.fitting import DEFAULT_METHOD, EVERY_METHOD
from fairpipe.tables.notes import say_notes
from fairpipe.version import __version__


class _KeepLast(argparse.Action):
    """Keep the last value of a repeated flag, as argparse does, but print a note."""

    def __call__(self, parser: Any, options: Any, value: Any, name: str | None = None) -> None:
        seen = vars(options).setdefault("given", set())
        if self.dest in seen:
            say_notes([f"{name} takes one value, and was given again: {str(value)!r} is used"])
        seen.add(self.dest)
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **settings)
        self.register("action", None, _KeepLast)

    def error(self, message: str) -> NoReturn:
        raise FairpipeError(f"{message}. See `{self.prog} --help`.")

    def format_help(self) -> str:
        """Append the choices of --criterion and --method to the help."""
        text = super().format_help()
        if "--criterion NAME" in text:
            text += "\ncriteria, and what each compares between groups:\n"
            text += "".join(f"  {name:21}{kind.compared}\n" for name, kind in CRITERIA.items())
        if "--method NAME" in text:
            from fairpipe.methods import all_methods

            for tunes, title in (False, "methods"), (True, "methods that fine-tune the encoder"):
                names = [
                    name for name, kind in all_methods().items() if kind.trains_encoder == tunes
                ]
                text += f"\n{title}:\n{textwrap.indent(textwrap.fill(', '.join(names)), '  ')}\n"
        return text


def command_line_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fairpipe",
        description="Train and audit classifiers whose classes are tied to a protected group.",
        epilog="example:\n  fairpipe audit hires.csv --label hired --prediction model --group sex"
        "\n\nExit status: 0 done; 2 bad input; 3 a bound that was not shown to be met.",
    )
    parser.add_argument("--version", action="version", version=f"fairpipe {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(run: Callable[..., None], example: str, arguments: Sequence[Flag]) -> None:
        """Add a subcommand, whose name and help are the function's name and docstring."""
        command = subparsers.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=f"example:\n  fairpipe {run.__name__} {example}",
            allow_abbrev=False,
        )
        command.set_defaults(run=run, parser=command)
        for name, settings in arguments:
            command.add_argument(name, **settings)

    models: dict[str, Any] = {"dest": "models", "action": "append"}
    audit = [
        flags.FILE,
        flag("--label COL", "the true classes, which criteria of selection rates do not need"),
        flags.GROUP,
        flag("--prediction COL", "a model's classes", type=lambda c: (c, "prediction"), **models),
        flag("--score COL", "or its scores; repeat either", type=lambda c: (c, "score"), **models),
        flags.THRESHOLD,
        flag(
            "--reference GROUP", "divides selection rates (default: the highest)", action="append"
        ),
        flag("--each-group", "audit each --group column apart, not crossed"),
        flags.UNIT,
        flag("--out DIR", "also write audit.html, .md and .json there", type=Path),
        flags.JSON,
    ]
    example = "loans.csv --label repaid --score p --group sex --max-gap 0.05"
    add(commands.audit, example, audit + flags.JUDGING + flags.READING)

    fitting = [*flags.TRAINING, out("DIR", "where to save the model"), *flags.JUDGING]
    fit = [
        flag("--method NAME", f"one of those below, or {EVERY_METHOD} (default: {DEFAULT_METHOD})"),
        flag("--continuous", "--group is a number; gaps are over --bins, or quartiles"),
    ]
    example = "bios.csv --text bio --label job --group gender --out model"
    add(commands.fit, example, fitting + fit + flags.READING)

    repair = [
        flag("--score COL,...", "the positive class's, or one for each class", required=True),
        flags.THRESHOLD,
        flag(
            "--use-group", "read the group to predict, instead of estimating it from other inputs"
        ),
    ]
    example = "scored.csv --label y --group sex --score p --use-group --out model"
    add(commands.repair, example, fitting + repair + flags.READING)

    compare = [
        out("DIR", "for the page, the CSV file and the records"),
        flag("--vectors FILE.npy", "one vector for each row, in the place of an encoder"),
        flag(
            "--method NAME,...", "to set beside the plain model (default: all on frozen features)"
        ),
        flag(
            "--repeats N", "each with its own seed (default: 5)", type=flags.whole_number, default=5
        ),
    ]
    example = "bios.csv --text bio --label job --group gender --out comparison"
    add(commands.compare, example, flags.TRAINING + compare + flags.WEIGHT_AND_BINS + flags.READING)

    choose = [
        flag(
            "--max-gap X", "exit 3 unless rows show a gap under X", type=flags.bound, required=True
        ),
        out("DIR", "where to save the model"),
    ]
    example = "model --max-gap 0.03 --out stricter"
    add(commands.choose, example, [flags.MODEL, *choose, flags.JSON, flags.TRUST])

    predict = [
        flags.MODEL,
        flags.FILE,
        out("FILE", "its ending chooses the format"),
        flag("--prefix TEXT", "put before the names of the new columns", default=""),
        flag("--escape-formulas", "put ' before a CSV file's cells that a spreadsheet would run"),
        flags.TRUST,
        flags.DEVICE,
    ]
    add(commands.predict, "model new_bios.csv --out predictions.csv", predict + flags.READING)

    export = [flags.MODEL, out("DIR", "a new folder, or an earlier export")]
    add(commands.export, "model --out exported", export)

    reproduce = [
        flag("--profile NAME", "demo, sample or paper (default: as in the params)"),
        flag("--params FILE", "your own params.yaml", type=Path),
        flag("--paper NAME", "only that of subramanian or wang", choices=["subramanian", "wang"]),
        out("DIR", "where to write data and reports"),
    ]
    add(commands.reproduce, "--profile demo --out study", reproduce)
    return parser
