"""Tables of results, for a page and for a paper."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import pandas as pd

from fairpipe import pages
from fairpipe.evaluation.scores import HIGHER_IS_BETTER, not_worse_than_best
from fairpipe.pages.numbers import interval_text
from fairpipe.reporting.labels import METRIC_LABELS
from fairpipe.reporting.results import GAP, Result

BOLD_NOTE = "Bold: the best scores, unless most methods cannot be told from them."

_WITH_INTERVAL = re.compile(r"(\S+) (\[\S+, \S+\])")
_FAILED = "‡", "A run predicted one class or diverged. It still counts in the mean."
_MARKS = {
    "within_floor": ("°", "A perfectly fair model would show this gap one time in twenty or more."),
    "grid_edge": ("*", "Dev chose the end of a searched range, and was still gaining there."),
    "rule_not_met": ("†", "In some repeat, no run met the floor in the rule of choice."),
    "collapsed": _FAILED,
    "diverged": _FAILED,
    "levels_down": ("¶", "The gap closed only because the better-served group lost recall."),
    "infers_group": ("§", "It infers each row's group in order to predict."),
}
_SYMBOLS = {"ε": "varepsilon", "ρ": "rho", "λ": "lambda", "∞": "infty", "↑": "uparrow"}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"$\\{name}$" for character, name in (_SYMBOLS | {"↓": "downarrow"}).items()}
    | {character: f"${character}$" for character in "<>|"}
    | {character: f"{{{character}}}" for character in "[*"}  # or a line break would read them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "\N{NBSP}": "~", "\n": " "}
)


class Bold(str):
    pass


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    text: str
    rows: Sequence[dict[str, str]]  # the first row's keys are the headers
    notes: Sequence[str] = ()

    @property
    def markdown(self) -> pages.Markdown:
        return markdown_table(self.rows)

    @property
    def latex(self) -> str:
        """It needs the booktabs and graphicx packages."""
        rows = [{_latex(key): _latex(cell) for key, cell in row.items()} for row in self.rows]
        cells = pd.DataFrame(rows).fillna("")
        body = cells.to_latex(index=False, column_format="l" + "r" * (cells.shape[1] - 1))
        caption = _latex(" ".join([f"{self.title}.", self.text, *self.notes]))
        return (
            f"\\begin{{table*}}\n\\centering\n\\resizebox{{\\linewidth}}{{!}}{{%\n{body}}}\n"
            f"\\caption{{{caption}}}\n\\label{{tab:{self.name}}}\n\\end{{table*}}\n"
        )


def markdown_table(rows: Sequence[dict[str, str]]) -> pages.Markdown:
    cells = [{key: _markdown(cell) for key, cell in row.items()} for row in rows]
    return pages.table(cells, numbers="left")  # so that values line up before their marks


def header(metric: str) -> str:
    return f"{METRIC_LABELS[metric]}\N{NBSP}{'↓' if metric in (GAP, 'dto') else '↑'}"


def score_cells(results: Sequence[Result], metric: str) -> dict[Result, str]:
    """One score of results that compete, with the best in bold. A gap carries the marks."""
    is_gap = metric in (GAP, "fairness")
    best = _best(results, GAP if is_gap else metric)
    cells = {}
    for result in results:
        value, space, bounds = interval_text(result.interval(metric)).partition(" ")
        text = value + (marks(result) if is_gap else "") + space + bounds
        cells[result] = Bold(text) if result in best else text
    return cells


def marks(result: Result) -> str:
    return "".join(mark for mark, _ in _marks([result]))


def mark_notes(results: Iterable[Result]) -> list[str]:
    return [f"{mark} {note}" for mark, note in _marks(results)]


def method_rows(results: Sequence[Result], metrics: Sequence[str]) -> list[dict[str, str]]:
    """A row for each of some results that compete."""
    columns = {header(metric): score_cells(results, metric) for metric in metrics}
    return [
        {"Method": result.label} | {name: cells[result] for name, cells in columns.items()}
        for result in results
    ]


def _marks(results: Iterable[Result]) -> Iterable[tuple[str, str]]:
    flags = set()
    for result in results:
        flags.update(result.flags)
        if not result.failures and result.value(GAP) <= result.scored.gap().floor.p95:
            flags.add("within_floor")
    return dict.fromkeys(mark for flag, mark in _MARKS.items() if flag in flags)


def _best(results: Sequence[Result], metric: str) -> list[Result]:
    """From the best down to the first that a paired comparison shows to be worse."""
    sound = [result for result in results if not result.failures]
    tied = not_worse_than_best({result.method: result.scored for result in sound}, metric)
    ranked = sorted(
        sound, key=lambda result: result.value(metric), reverse=metric in HIGHER_IS_BETTER
    )
    best = list(takewhile(lambda result: result.method in tied, ranked))
    return best if 2 * len(best) <= len(results) else []


def _markdown(cell: str) -> pages.Markdown:
    """An interval is in small print, on the line of its value."""
    value, bounds = match.groups() if (match := _WITH_INTERVAL.fullmatch(cell)) else (cell, "")
    text = pages.bold(value) if isinstance(cell, Bold) else pages.escape(value)
    small = f" <sub>{pages.escape(bounds)}</sub>".replace(" ", "\N{NBSP}")
    return pages.Markdown(text + small if bounds else text)


def _latex(cell: str) -> str:
    text = cell.translate(_LATEX)
    return f"\\textbf{{{text}}}" if isinstance(cell, Bold) else text
