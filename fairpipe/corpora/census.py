"""Two tables of incomes from the US census, with their categories one-hot coded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveInt

from fairpipe.data.dataset import TRAIN, Dataset
from fairpipe.data.resampling import default_splits
from fairpipe.data.splitting import Seed
from fairpipe.downloads import Download, Sourced, fetch, pinned

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_INCOMES = ["up to $50,000", "over $50,000"]
_RACES = {0: "White", 1: "Black", 5: "Asian", 7: "other"}  # the five small groups are left out


class AdultParams(Sourced):
    """Becker and Kohavi (1996)."""

    kind: Literal["adult"] = "adult"
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("algofairness/fairness-comparison/fairness/data/raw/adult.csv")}

    def table(self) -> "DataFrame":
        import pandas as pd

        return pd.read_csv(fetch(self.source("rows"))).drop(columns=["fnlwgt", "race"])

    def build(self) -> Dataset:
        table = self.table()
        labels, groups = table.pop("income-per-year") == ">50K", table.pop("sex") == "Female"
        dollars = ["capital-gain", "capital-loss"]
        table[dollars] = np.log1p(table[dollars])
        description = "Real rows of the UCI Adult census table: income by sex, which is binary."
        return _one_hot_dataset(table, labels, groups, ["male", "female"], description, self.seed)


class AcsIncomeParams(Sourced):
    """Ding, Hardt, Miller and Schmidt (2021), from the Census Bureau's public microdata."""

    kind: Literal["acs_income"] = "acs_income"
    rows: PositiveInt = 60_000  # sampled before the small groups are left out
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("dssg/aequitas/datasets/FolkTables/ACSIncome.validation.parquet")}

    def table(self) -> "DataFrame":
        import pandas as pd

        table = pd.read_parquet(fetch(self.source("rows")))
        table = table.sample(min(self.rows, len(table)), random_state=0).astype(float).astype(int)
        table = table[table.RAC1P.isin(_RACES)].drop(columns="SEX")
        table[["OCCP", "POBP"]] //= 100  # broad occupations and regions of birth
        return table.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP"], str))

    def build(self) -> Dataset:
        table = self.table()
        labels, groups = table.pop("PINCP"), table.pop("RAC1P").map(list(_RACES).index)
        description = "Real rows of the American Community Survey: income by self-reported race."
        return _one_hot_dataset(
            table, labels, groups, list(_RACES.values()), description, self.seed
        )


def _one_hot_dataset(
    table: "DataFrame",
    labels: "Series",
    groups: "Series",
    group_names: Sequence[str],
    description: str,
    seed: int,
) -> Dataset:
    """Numbers are standardised on the training rows."""
    import pandas as pd

    label_codes, group_codes = labels.to_numpy(np.int64), groups.to_numpy(np.int64)
    splits = default_splits(label_codes, group_codes, None, seed)
    numbers = table.select_dtypes("number")
    train = numbers[splits == TRAIN]
    table[numbers.columns] = (numbers - train.mean()) / train.std()
    return Dataset(
        features=np.ascontiguousarray(pd.get_dummies(table).to_numpy(np.float32)),
        labels=label_codes,
        groups=group_codes,
        splits=splits,
        class_names=_INCOMES,
        group_names=list(group_names),
        origin="real",
        description=description,
    )
