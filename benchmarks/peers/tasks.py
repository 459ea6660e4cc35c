"""Four real tasks, their splits, and the base model that every other tool is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fairpipe.corpora.census import AcsIncomeParams, AdultParams
from fairpipe.corpora.davidson import DavidsonParams
from fairpipe.corpora.happy import HappyParams
from fairpipe.encoders import encode
from fairpipe.evaluation.metrics import count_table
from fairpipe.fitting import DEFAULT_ENCODER
from fairpipe.fitting.text_encoder import text_encoder

TEST_SHARE, DEV_SHARE = 0.4, 0.2  # of all rows, and of the others


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    inputs: pd.DataFrame  # one column "text", or numbers and categories
    labels: np.ndarray
    groups: np.ndarray

    @property
    def is_text(self) -> bool:
        return "text" in self.inputs

    @cached_property
    def dense(self) -> np.ndarray:
        """The encoder's vectors at unit length, or the table with codes for its categories."""
        if not self.is_text:
            return self.inputs.apply(_coded).to_numpy(float)
        encoder = text_encoder(DEFAULT_ENCODER)
        assert encoder
        return normalize(encode(self.inputs.text.tolist(), encoder.params))

    @property
    def categories(self) -> list[str]:
        return [] if self.is_text else list(self.inputs.select_dtypes(exclude="number").columns)

    def base_model(self) -> Any:
        if self.is_text:
            return LogisticRegression(C=3, max_iter=300)
        is_category = self.inputs.columns.isin(self.categories)
        settings = {"max_iter": 120, "max_leaf_nodes": 16, "early_stopping": False}
        return HistGradientBoostingClassifier(categorical_features=is_category, **settings)

    def held_out(self, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
        """A mask over all rows: that share of each cell's `rows`."""
        rng, mask = np.random.default_rng(seed), np.zeros(len(rows), bool)
        cells = self.labels * (self.groups.max() + 1) + self.groups
        for cell in np.unique(cells):
            members = rng.permutation(np.flatnonzero(rows & (cells == cell)))
            mask[members[: round(share * len(members))]] = True
        return mask


class Split:
    """Masks over the task's rows. Tools that have a bound to choose train on `fit`, not `train`."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.seed = task, seed
        self.test = task.held_out(np.ones(len(task.labels), bool), TEST_SHARE, seed)
        self.train = ~self.test
        self.dev = task.held_out(self.train, DEV_SHARE, seed)
        self.fit = self.train & ~self.dev
        self.fresh = task.held_out(self.test, 0.5, seed)  # for checking a verdict on the others
        self.features = task.dense
        if task.is_text:
            texts = task.inputs.text
            words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
            ngrams = words.fit(texts[self.train]).transform(texts)
            self.features = sparse.hstack([task.dense, ngrams], format="csr")

    def counts(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """On `rows`, of predictions for all rows."""
        labels, groups = self.task.labels, self.task.groups
        shape = labels.max() + 1, groups.max() + 1
        return count_table(labels[rows], groups[rows], predictions[rows].astype(int), shape)


def tasks() -> Iterator[Task]:
    for name, params in (("davidson", DavidsonParams()), ("happy", HappyParams())):
        rows = params.build()
        yield Task(name, pd.DataFrame({"text": rows.texts}), rows.labels, rows.groups)
    yield _table("adult", AdultParams().table(), "income-per-year", "sex")
    yield _table("acs-income", AcsIncomeParams().table(), "PINCP", "RAC1P")


def _table(name: str, table: pd.DataFrame, label: str, group: str) -> Task:
    labels, groups = (pd.factorize(table.pop(column), sort=True)[0] for column in (label, group))
    return Task(name, table.reset_index(drop=True), labels, groups)


def _coded(column: pd.Series) -> Any:
    return column if column.dtype.kind in "if" else pd.factorize(column)[0]
