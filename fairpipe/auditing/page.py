"""Rendering an audit as Markdown, as files and as terminal text. The wording is in templates/."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from tabulate import tabulate

from fairpipe.auditing.result import Audit
from fairpipe.auditing.wording import render
from fairpipe.evaluation.score_metrics import threshold_curves
from fairpipe.pages import Markdown, to_html
from fairpipe.storage import atomic_file, write_json, write_text
from fairpipe.tables import refuse_overwriting
from fairpipe.tables.strings import quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TERMINAL_WIDTH, _MAX_LEGEND_LENGTH = 100, 28
_PLOTTED = {
    "selection_rate": "selection rate",
    "recall": "true-positive rate",
    "false_positive_rate": "false-positive rate",
}


def opening(audit: Audit) -> Markdown:
    """Render the summary: the findings and the verdict, in a few paragraphs."""
    return render("opening", audit=audit)


def rates_table(audit: Audit) -> Markdown:
    return render("rates", audit=audit)


def cell_table(audit: Audit) -> Markdown:
    return render("cells", audit=audit)


def report(audit: Audit, title: str) -> Markdown:
    return render("report", audit=audit, title=title, brief=False, notes=[], plots={})


def write_report(audit: Audit, title: str, folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Write audit.md, .html and .json, and their plots. Refuse to overwrite any of `inputs`."""
    scored = dict(_audits_to_plot(audit, "audit-thresholds"))
    files = [folder / f"audit.{suffix}" for suffix in ("md", "html", "json")]
    refuse_overwriting(inputs, [folder] if folder.is_file() else [])
    refuse_overwriting(inputs, [*files, *(folder / name for name in scored)])
    plots = {}
    for name, part in scored.items():
        png, caption = _threshold_plot(part)
        plots[part] = {"file": name, "caption": caption}
        with atomic_file(folder / name) as scratch:
            scratch.write_bytes(png)
    page = render("report", audit=audit, title=title, brief=False, notes=audit.notes, plots=plots)
    write_text(files[0], page)
    write_text(files[1], to_html(page, title, folder))
    write_json(files[2], audit.to_dict())


def to_terminal(markdown: str) -> str:
    """Convert Markdown headings, paragraphs, lists and tables to plain text."""
    blocks = SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).children
    return "\n\n".join(filter(None, map(_block_text, blocks)))


def _block_text(node: SyntaxTreeNode, indent: str = "") -> str:
    if node.type == "table":
        header, *rows = (row.children for part in node.children for row in part.children)
        sides = ["right" if "right" in str(cell.attrs.get("style")) else "left" for cell in header]
        cells = [[*map(_inline_text, row)] for row in rows]
        return tabulate(cells, [*map(_inline_text, header)], disable_numparse=True, colalign=sides)
    if node.type in ("bullet_list", "ordered_list"):
        return "\n".join("- " + _block_text(item, "  ") for item in node.children)
    if node.type in ("fence", "code_block"):
        return textwrap.indent(node.content.rstrip(), "    ")
    return textwrap.fill(
        _inline_text(node),
        _TERMINAL_WIDTH - len(indent),
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _inline_text(node: SyntaxTreeNode) -> str:
    if node.type in ("text", "text_special", "code_inline"):
        return node.content
    if node.type == "image":
        return ""
    return " " if node.type == "softbreak" else "".join(map(_inline_text, node.children))


def _audits_to_plot(audit: Audit, name: str) -> Iterator[tuple[str, Audit]]:
    """Yield a plot's file name and the audit, for each part of the report that has scores."""
    parts = audit.each_group or audit.models
    for number, part in enumerate(parts.values(), start=1):
        yield from _audits_to_plot(part, f"{name}-{number}")
    if not parts and audit.scores is not None:
        yield f"{name}.png", audit


def _threshold_plot(audit: Audit) -> tuple[bytes, str]:
    """Plot the largest groups' rates against the threshold. Return the PNG and a caption."""
    from matplotlib.font_manager import findfont, get_font  # matplotlib is slow to import

    from fairpipe.pages.charts import COLOURS, chart

    assert audit.scores is not None and audit.goal.positive is not None
    curves = threshold_curves(audit.sample, audit.goal.positive, audit.scores)
    shown = np.sort(np.argsort(-audit.sizes.sum(axis=0), stable=True)[: len(COLOURS)]).tolist()
    glyphs = get_font(findfont("DejaVu Sans")).get_charmap()
    legend, caption = {group: audit.groups[group] for group in shown}, []
    for group, name in legend.items():
        if len(name) > _MAX_LEGEND_LENGTH or not all(ord(letter) in glyphs for letter in name):
            legend[group] = f"group {group + 1}"
            caption.append(f"Group {group + 1} is {quoted([name])}.")
    if len(shown) < len(audit.groups):
        caption.append(f"These are the {len(shown)} largest groups.")

    def draw(rate: str, axes: "Axes") -> None:
        for index, (group, label) in enumerate(legend.items()):
            line = ("-", "--", ":")[index % 3]
            # A label that starts with an underscore would be hidden.
            axes.plot(curves.thresholds, curves.rates[rate][:, group], line, label=f" {label}")
        if audit.threshold is not None:
            axes.axvline(audit.threshold, color="grey", linewidth=0.8)
        axes.set(xlabel="threshold", ylabel=_PLOTTED[rate], ylim=(-0.02, 1.02))

    rates = _PLOTTED if audit.labelled else ["selection_rate"]
    return chart([partial(draw, rate) for rate in rates], (2.7, 2.3)).png, " ".join(caption)
