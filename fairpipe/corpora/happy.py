"""HappyDB (Asai et al. 2018), as labelled for the CL-Aff task (Jaidka et al. 2019)."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from fairpipe.corpora.texts import read_csv, text_corpus, with_default_splits
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed
from fairpipe.downloads import Download, DownloadableParams, pinned
from fairpipe.tables.bins import binned, quartile_edges

_ADULT_AGES = range(18, 101)  # the authors were adults; 2 and 586 are typing errors


class _HappyMoments(DownloadableParams):
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {
            "first": pinned("kj2013/claff-happydb/data/TRAIN/labeled_10k.csv"),
            "second": pinned("kj2013/claff-happydb/data/TEST/labeled_17k.csv"),
        }

    def _distinct_rows(self, column: str) -> list[dict[str, str]]:
        """The first row of each distinct text, among rows with a label and a value in `column`."""
        distinct: dict[str, dict[str, str]] = {}
        for row in read_csv(self.path("first")) + read_csv(self.path("second")):
            if row["moment"].strip() and row["agency"] and row[column]:
                distinct.setdefault(row["moment"].strip().lower(), row)
        return list(distinct.values())

    def _dataset(
        self, rows: list[dict[str, str]], groups: list[int], group_names: list[str], reported: str
    ) -> Dataset:
        moments = [
            (row["moment"].strip(), ["no", "yes"].index(row["agency"]), group)
            for row, group in zip(rows, groups, strict=True)
        ]
        description = (
            "Real happy moments from HappyDB, labelled for the CL-Aff task by whether the author "
            f"was in control; the authors said {reported}."
        )
        corpus = text_corpus(moments, ["no agency", "agency"], group_names, "real", description)
        return with_default_splits(corpus, self.seed)


class HappyParams(_HappyMoments):
    kind: Literal["happy"] = "happy"

    def build(self) -> Dataset:
        rows = [row for row in self._distinct_rows("parenthood") if row["parenthood"] in ("n", "y")]
        groups = [int(row["parenthood"] == "y") for row in rows]
        return self._dataset(rows, groups, ["not a parent", "parent"], "whether they are parents")


class HappyAgeParams(_HappyMoments):
    """The attribute is the author's age, and the groups are its bins."""

    kind: Literal["happy_age"] = "happy_age"
    bins: tuple[float, ...] | None = None  # edges; by default, the quartiles

    def build(self) -> Dataset:
        with_age = self._distinct_rows("age")
        rows = [row for row in with_age if _years(row["age"]) in _ADULT_AGES]
        ages = np.array([_years(row["age"]) for row in rows], dtype=np.float64)
        bins = binned(ages, quartile_edges(ages, "age") if self.bins is None else self.bins, "age")
        dataset = self._dataset(rows, bins.codes.tolist(), bins.names, "how old they are")
        left_out = f"{len(with_age) - len(rows):,} rows without an age from 18 to 100 are left out."
        return replace(dataset, attribute=ages).with_notes(left_out, *bins.notes)


def _years(cell: str) -> int | None:
    found = re.fullmatch(r"(\d+)(?:\.0|years)?", cell.strip())
    return int(found[1]) if found else None
