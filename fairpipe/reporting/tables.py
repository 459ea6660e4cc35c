"""Tables of results, as Markdown for a page and as LaTeX for a paper."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from fairpipe import pages
from fairpipe.evaluation.scores import HIGHER_IS_BETTER, not_worse_than_best
from fairpipe.pages.numbers import interval_text
from fairpipe.reporting.labels import GAP, METRIC_LABELS
from fairpipe.reporting.results import Result

Row = dict[str, str]  # header -> text; a missing header is left blank

_FAILED = "‡ A run predicted one class or diverged. It still counts in the mean."
_FOOTNOTES = {  # by flag; each starts with its mark
    "within_floor": "° A perfectly fair model would show this gap one time in twenty or more.",
    "grid_edge": "* Dev chose the end of a searched range, and was still gaining there.",
    "rule_not_met": "† In some repeat, no run met the floor in the rule of choice.",
    "collapsed": _FAILED,
    "diverged": _FAILED,
    "levels_down": "¶ The gap closed only because the better-served group lost recall.",
    "infers_group": "§ It infers each row's group in order to predict.",
}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {character: f"{{{character}}}" for character in "[*"}  # or a preceding \\ would consume them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"ε": r"$\varepsilon$", "∞": r"$\infty$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | {"−": "$-$", "\N{NBSP}": "~", "\n": " "}
)


class Bold(str):
    """A cell in bold type."""


@dataclass(frozen=True)
class ReportTable:
    name: str  # the stem of its file name
    title: str
    caption: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def latex(self) -> str:
        """The table as LaTeX, scaled down if too wide. It needs booktabs and graphicx."""
        headers = _headers(self.rows)
        cells = [headers, *([row.get(header, "") for header in headers] for row in self.rows)]
        head, *body = (" & ".join(map(_latex, line)) + r" \\" for line in cells)
        caption = _latex(" ".join([f"{self.title}.", self.caption, *self.notes]))
        lines = [
            r"\begin{table*}\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(headers)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"),
            rf"\caption{{{caption}}}\label{{tab:{self.name}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def markdown_table(rows: Sequence[Row]) -> pages.Markdown:
    cells = [{header: _markdown(row.get(header, "")) for header in _headers(rows)} for row in rows]
    return pages.table(cells, numbers="left")  # so that values line up before their marks


def metric_header(metric: str) -> str:
    return f"{METRIC_LABELS[metric]}\N{NBSP}{'↓' if metric in (GAP, 'dto') else '↑'}"


def score_cells(results: Sequence[Result], metric: str) -> list[str]:
    """Each result's score as text, with the best in bold. Gaps also get the footnote marks."""
    is_gap = metric in (GAP, "fairness")
    best = _best(results, GAP if is_gap else metric)
    cells = []
    for result in results:
        value, space, bounds = interval_text(result.interval(metric)).partition(" ")
        marks = "".join(note[0] for note in footnotes([result])) if is_gap else ""
        text = value + marks + space + bounds
        cells.append(Bold(text) if result in best else text)
    return cells


def method_rows(results: Sequence[Result], metrics: Sequence[str]) -> list[Row]:
    """A table row for each result, with each metric's best scores in bold."""
    rows = [{"Method": result.label} for result in results]
    for metric in metrics:
        for row, cell in zip(rows, score_cells(results, metric), strict=True):
            row[metric_header(metric)] = cell
    return rows


def footnotes(results: Iterable[Result]) -> list[str]:
    flags = set()
    for result in results:
        flags.update(result.flags)
        if not result.failures and result.value(GAP) <= result.scored.gap().floor.p95:
            flags.add("within_floor")
    return list(dict.fromkeys(note for flag, note in _FOOTNOTES.items() if flag in flags))


def _best(results: Sequence[Result], metric: str) -> list[Result]:
    """The results ranked above the first significantly worse one; none if that is over half."""
    valid = [result for result in results if not result.failures]
    tied = not_worse_than_best({result.method: result.scored for result in valid}, metric)
    valid.sort(key=lambda result: result.value(metric), reverse=metric in HIGHER_IS_BETTER)
    best = list(takewhile(lambda result: result.method in tied, valid))
    return best if len(best) <= len(results) / 2 else []


def _headers(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(header for row in rows for header in row))


def _markdown(cell: str) -> pages.Markdown:
    """Format a table entry as Markdown, with any interval in small print on the same line."""
    with_interval = re.fullmatch(r"(\S+) (\[\S+, \S+\])", cell)
    value = with_interval[1] if with_interval else cell
    text: str = pages.bold(value) if isinstance(cell, Bold) else pages.escape(value)
    if with_interval:
        text += f" <sub>{pages.escape(with_interval[2])}</sub>".replace(" ", "\N{NBSP}")
    return pages.Markdown(text)


def _latex(cell: str) -> str:
    text = cell.translate(_LATEX)
    return f"\\textbf{{{text}}}" if isinstance(cell, Bold) else text
