"""The `report` group of params.yaml."""

from pydantic import Field

from fairpipe.schema import Params


class ReportParams(Params):
    compare: list[str] = Field(default_factory=list)  # for summary/compare.tex and compare.pdf
    as_published: bool = False  # the runs kept the papers' quirks, and the page should say so
