"""Two more corpora of short texts: offensive language by dialect, and happy moments."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fairpipe.corpora.dialect import AA, WHITE, DialectModel, dialect_files
from fairpipe.corpora.sentiment140 import tokenise
from fairpipe.corpora.tweets import DIALECT_CAVEAT, DIALECTS
from fairpipe.data.dataset import Dataset
from fairpipe.data.resampling import default_splits
from fairpipe.data.splitting import Seed
from fairpipe.downloads import Download, Sourced, fetch, pinned
from fairpipe.tables.bins import binned, quartile_edges

_NOT_WORDS = re.compile(r"\b(?:USER|URL|RT)\b|@\w+|http\S+")
_MIN_TOKENS = 3
_YEARS = re.compile(r"(\d+)(?:\.0|years)?")
_ADULT_AGES = range(18, 101)  # the authors were adults; 2 and 586 are typing errors


class DavidsonParams(Sourced):
    """Davidson, Warmsley, Macy and Weber (2017). The texts hold slurs: never quote one."""

    kind: Literal["davidson"] = "davidson"
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        rows = pinned("t-davidson/hate-speech-and-offensive-language/data/labeled_data.csv")
        return {"rows": rows} | dialect_files()

    def build(self) -> Dataset:
        classes: dict[str, int] = {}
        for row in _records(fetch(self.source("rows"))):
            tokens = tokenise(row["tweet"], _NOT_WORDS)
            if len(tokens) >= _MIN_TOKENS:
                classes.setdefault(" ".join(tokens), int(row["class"]))
        model = DialectModel.read(fetch(self.source("counts")), fetch(self.source("vocabulary")))
        shares = model.shares(text.split() for text in classes)
        known = ~np.isnan(shares[:, AA])
        texts = [text for text, keep in zip(classes, known, strict=True) if keep]
        labels = np.array([classes[text] for text in texts])
        groups = (shares[known, AA] > shares[known, WHITE]).astype(np.int64)
        return Dataset(
            texts=texts,
            labels=labels,
            groups=groups,
            splits=default_splits(labels, groups, texts, self.seed),
            class_names=["hate", "offensive", "neither"],
            group_names=DIALECTS,
            origin="real",
            description=f"Real tweets that CrowdFlower workers labelled as hate speech, offensive "
            f"or neither (Davidson et al. 2017); {DIALECT_CAVEAT}.",
        )


class _HappyMoments(Sourced):
    """HappyDB (Asai et al. 2018), as labelled for the CL-Aff task (Jaidka et al. 2019)."""

    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {
            "first": pinned("kj2013/claff-happydb/data/TRAIN/labeled_10k.csv"),
            "second": pinned("kj2013/claff-happydb/data/TEST/labeled_17k.csv"),
        }

    def _distinct_rows(self, column: str) -> list[dict[str, str]]:
        """The first row of each text that has a label and something in `column`."""
        distinct: dict[str, dict[str, str]] = {}
        for download in self.downloads():
            for row in _records(fetch(download)):
                if row["moment"].strip() and row["agency"] and row[column]:
                    distinct.setdefault(row["moment"].strip().lower(), row)
        return list(distinct.values())

    def _dataset(
        self, rows: list[dict[str, str]], groups: np.ndarray, group_names: list[str], reported: str
    ) -> Dataset:
        texts = [row["moment"].strip() for row in rows]
        labels = np.array([["no", "yes"].index(row["agency"]) for row in rows])
        return Dataset(
            texts=texts,
            labels=labels,
            groups=groups,
            splits=default_splits(labels, groups, texts, self.seed),
            class_names=["no agency", "agency"],
            group_names=group_names,
            origin="real",
            description="Real happy moments from HappyDB, labelled for the CL-Aff task by whether "
            f"the author was in control; the authors said {reported}.",
        )


class HappyParams(_HappyMoments):
    kind: Literal["happy"] = "happy"

    def build(self) -> Dataset:
        rows = [row for row in self._distinct_rows("parenthood") if row["parenthood"] in ("n", "y")]
        groups = np.array([["n", "y"].index(row["parenthood"]) for row in rows])
        return self._dataset(rows, groups, ["not a parent", "parent"], "whether they are parents")


class HappyAgeParams(_HappyMoments):
    """The attribute is the author's age, and the groups are its bins."""

    kind: Literal["happy_age"] = "happy_age"
    bins: tuple[float, ...] | None = None  # edges; by default, the quartiles

    def build(self) -> Dataset:
        given = self._distinct_rows("age")
        rows = [row for row in given if _years(row["age"]) in _ADULT_AGES]
        ages = np.array([_years(row["age"]) for row in rows], dtype=np.float64)
        bins = binned(ages, quartile_edges(ages, "age") if self.bins is None else self.bins, "age")
        dataset = self._dataset(rows, bins.codes.astype(np.int64), bins.names, "how old they are")
        left_out = f"{len(given) - len(rows):,} rows without an age from 18 to 100 are left out."
        return replace(dataset, attribute=ages).noting(left_out, *bins.notes)


def _years(cell: str) -> int | None:
    found = _YEARS.fullmatch(cell.strip())
    return int(found[1]) if found else None


def _records(file: Path) -> list[dict[str, str]]:
    # HappyDB's second file has a few bytes that are not UTF-8.
    with file.open(encoding="utf-8", errors="replace", newline="") as lines:
        return list(csv.DictReader(lines))
