"""The flags that several subcommands share, and parsers for their values."""

from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairpipe.evaluation.criteria import RECALL
from fairpipe.evaluation.goal import MIN_ROWS
from fairpipe.fitting import DEFAULT_ENCODER

Flag = tuple[str, dict[str, Any]]  # the arguments of `add_argument`


def flag(usage: str, help: str, **settings: Any) -> Flag:
    """Build a flag from its name and metavar, as in "--label COL". "COL,..." takes a list."""
    name, _, value = usage.partition(" ")
    if not value:
        return name, {"help": help, "action": "store_true"}
    if value.endswith(",..."):
        settings = {"type": _names, "action": "extend"} | settings
    if settings.get("action") in ("append", "extend"):
        settings["default"] = []
    return name, {"metavar": value, "help": help} | settings


def out(value: str, help: str) -> Flag:
    return flag(f"--out {value}", help, type=Path, required=True)


def _names(text: str) -> list[str]:
    if names := list(filter(None, map(str.strip, text.split(",")))):
        return names
    raise ArgumentTypeError("name at least one")


def _column_and_edges(text: str) -> tuple[str, tuple[float, ...]]:
    column, _, edges = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, tuple(map(float, edges.split(",")))
    raise ArgumentTypeError(f"{text!r} is not a column and its edges, as age=30,50 is")


def bound(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not above 0 and at most 1, as 0.05 is")


def whole_number(text: str) -> int:
    if text.isdecimal() and int(text) < 2**32:
        return int(text)
    raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")


FILE = flag("file FILE", "CSV, TSV, Parquet, Feather, JSON or xlsx; - is stdin", type=Path)
MODEL = flag("model DIR", "a folder that `fit`, `repair` or `choose` wrote", type=Path)
GROUP = flag("--group COL", "repeat it to cross columns", required=True, action="append")
UNIT = flag("--unit COL", "rows that share this value, a person say, are related")
THRESHOLD = flag("--threshold X", "the lowest positive score (for probabilities: 0.5)", type=float)
JSON = flag("--json", "print one JSON object instead")
DEVICE = flag("--device NAME", "cpu, cuda, cuda:N or mps (default: CUDA if any)", default="auto")
TRUST = flag("--trust TYPE,...", "types in a wrapped estimator that may be opened")
READING = [
    flag("--encoding NAME", "of a text file, such as cp1251 (default: detected)"),
    flag("--missing WORD,...", "words that stand for an empty cell, such as NULL"),
]
WEIGHT_AND_BINS = [
    flag("--weight COL", "the column of survey weights"),
    flag(
        "--bins COL=EDGE,...",
        "cut a --group column of numbers, as in age=30,50",
        type=_column_and_edges,
        action="append",
    ),
]
JUDGING = [
    flag("--criterion NAME", "see below (default: %(default)s)", default=RECALL.name),
    flag("--positive CLASS", "the class of interest (default: 1, true or yes)"),
    flag("--max-gap X", "exit 3 unless the rows show a gap under X", type=bound),
    flag("--min-recall X", "likewise, a floor on every group's --positive recall", type=float),
    flag(
        "--min-rows N",
        "a cell with fewer rows, or units, is too small to judge (default: %(default)s)",
        type=whole_number,
        default=MIN_ROWS,
    ),
    *WEIGHT_AND_BINS,
]
TRAINING = [
    FILE,
    flag("--label COL", "the column of true classes", required=True),
    GROUP,
    flag("--text COL", "a column of texts; repeatable", action="append"),
    flag("--features COL,...", "numbers, categories or vectors; * is a wildcard"),
    flag("--categorical COL,...", "features whose numbers are names, such as postcodes"),
    flag("--exclude COL,...", "columns that must not be features, whatever * matches"),
    flag(
        "--encoder NAME",
        "hashing (no download), a Hugging Face model as name[@revision], or a folder "
        f"(default: {DEFAULT_ENCODER.partition('@')[0]})",
    ),
    flag("--split COL", "a column that says train, dev or test"),
    UNIT,
    flag("--seed N", "for the split and the training (default: 0)", type=whole_number, default=0),
    DEVICE,
    JSON,
]
