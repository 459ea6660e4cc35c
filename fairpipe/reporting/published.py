"""The papers' printed tables, under this project's names for settings, methods and scores."""

import math
from functools import cache
from importlib.resources import files

import yaml

from fairpipe.schema import Params


class PublishedTable(Params):
    key: str  # such as "wang2021.table1"
    title: str
    subject: str
    dataset: str | None  # ours that stands for the paper's; None if the settings' names say
    finetuned: bool
    rule: str  # of choice
    settings: list[str]
    columns: list[str]  # the settings, in a word each
    decimals: int
    baseline: str
    methods: dict[str, dict[str, list[float]]]  # method, metric, then a value for each setting
    notes: tuple[str, ...] = ()

    @property
    def metrics(self) -> list[str]:
        return list(next(iter(self.methods.values())))

    def headers(self, setting: str) -> tuple[str, str]:
        """Of the columns of our scores and of the paper's."""
        column = self.columns[self.settings.index(setting)]
        return f"Ours, {column}", f"Paper, {column}"

    def value(self, metric: str, method: str, setting: str) -> float:
        """NaN where the paper has no such cell."""
        printed = self.methods.get(method, {}).get(metric)
        return printed[self.settings.index(setting)] if printed else math.nan


@cache
def published_tables() -> dict[str, PublishedTable]:
    text = files("fairpipe.reporting").joinpath("published.yaml").read_text(encoding="utf-8")
    return {key: PublishedTable(key=key, **table) for key, table in yaml.safe_load(text).items()}
