"""Rendering of Jinja templates to Markdown, and of Markdown to self-contained HTML pages.

Every value that a template prints is escaped unless it is `Markdown`, so users' text is not markup.
"""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from tabulate import tabulate

# An underscore inside a word is not markup, and the source reads better without the backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|#~&$]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)((?<=\d)[.)](?= )|(?<!\d)[-+](?= |--+$))")
_NUMBER = re.compile(r"\W*(\d|$)")


class Markdown(str):
    """Text that is already Markdown, and so is not escaped."""


def escape(value: object) -> Markdown:
    if isinstance(value, Markdown):
        return value
    escaped = _MARKUP.sub(r"\\\g<0>", _one_line(value))
    return Markdown(_LIST_MARKER.sub(r"\1\\\2", escaped))


def bold(value: object) -> Markdown:
    return Markdown(f"**{escape(value).strip()}**")


def code(value: object) -> Markdown:
    text = _one_line(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return Markdown(f"{fence} {text} {fence}" if "`" in text else f"`{text}`")


def table(rows: Iterable[Mapping[str, object]], numbers: str = "right") -> Markdown:
    """A Markdown table whose headers are the first row's keys.

    `numbers` is the alignment of numeric columns, except that the first is always left-aligned.
    """
    rows = list(rows)
    if not rows:
        return Markdown("")
    cells = [[escape(row.get(header, "")) for header in rows[0]] for row in rows]
    numeric = [all(map(_NUMBER.match, column)) for column in zip(*cells, strict=True)]
    align: Sequence[Any] = ["left", *(numbers if flag else "left" for flag in numeric[1:])]
    headers = [escape(header) for header in rows[0]]
    return Markdown(tabulate(cells, headers, "pipe", colalign=align, disable_numparse=True))


def render(template: str, /, **values: Any) -> Markdown:
    """Render a template, named by its path in the package, such as "fitting/card.md.jinja"."""
    text = _environment(autoescape=False).get_template(template).render(values)
    return Markdown(re.sub(r"\n{3,}", "\n\n", text).strip() + "\n")


def to_html(markdown: str, title: str, folder: Path | None = None) -> str:
    """Convert Markdown to an HTML page, embedding its PNG images from `folder`."""
    parser = MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(markdown)
    for token in (child for block in tokens for child in block.children or []):
        if token.type == "image" and folder:
            png = (folder / str(token.attrs["src"])).read_bytes()
            token.attrs["src"] = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    body = parser.renderer.render(tokens, parser.options, {})
    page = _environment(autoescape=True).get_template("pages/page.html")
    return page.render(title=title, body=body)


def _one_line(value: object) -> str:
    """Replace whitespace and control characters, which a terminal would interpret, with a space."""
    return re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", str(value))


@cache
def _environment(autoescape: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=autoescape,
        finalize=None if autoescape else escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"bold": bold, "code": code, "table": table, "markdown": Markdown}
    return environment
