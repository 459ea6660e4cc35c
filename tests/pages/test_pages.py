"""Whatever users call their classes, groups and files, a page shows it as text."""

import html
import re

import pytest

from fairpipe import pages
from fairpipe.pages.charts import chart

NAMES = [
    *("<script>x</script>", "![a](b.png)", "[a](b)", "a|b", "*a*", "_a_", "`a`", "a\\", "&amp;"),
    *("# a", "- a", "1. a", "~~a~~", "$a$", "> a", "---", "+ a"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_paragraph_a_table_and_bold_type(name):
    parts = pages.escape(name), pages.table([{"x": name}]), pages.bold(name), pages.code(name)
    page = pages.to_html("\n\n".join(parts), "title")
    for tag in "p", "td", "strong", "code":
        assert html.unescape(re.search(rf"<{tag}\b[^>]*>([^<]*)</{tag}>", page)[1]) == name


def test_a_chart_draws_a_name_that_looks_like_broken_mathematics():
    def draw(axes):
        axes.plot([1, 2], label=r"$\nothing{$")

    first, second = (chart([draw], (3, 2), pdf=True) for _ in range(2))
    assert first.png.startswith(b"\x89PNG")
    assert first == second
