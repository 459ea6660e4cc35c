"""The `report` group of params.yaml."""

from fairpipe.schema import Params


class ReportParams(Params):
    compare: list[str] = []  # methods for summary/compare.tex and summary/compare.pdf
    as_published: bool = False  # the runs kept the papers' quirks, and the page should say so
