"""Two tables of incomes from the US census, with their categories one-hot coded."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from fairpipe.data.dataset import TRAIN, Dataset
from fairpipe.data.settings import default_splits
from fairpipe.data.splitting import Seed
from fairpipe.downloads import Download, DownloadableParams, pinned

_RACES = {0: "White", 1: "Black", 5: "Asian", 7: "other"}  # the five small groups are left out


class AdultParams(DownloadableParams):
    """The UCI Adult data (Becker and Kohavi 1996): income by sex."""

    kind: Literal["adult"] = "adult"
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("algofairness/fairness-comparison/fairness/data/raw/adult.csv")}

    def table(self) -> pd.DataFrame:
        return pd.read_csv(self.path("rows")).drop(columns=["fnlwgt", "race"])

    def build(self) -> Dataset:
        table = self.table()
        table["label"] = table.pop("income-per-year") == ">50K"
        table["group"] = table.pop("sex") == "Female"
        dollars = ["capital-gain", "capital-loss"]
        table[dollars] = np.log1p(table[dollars])
        description = "Real rows of the UCI Adult census table: income by sex, which is binary."
        return _dataset(table, ["male", "female"], description, self.seed)


class AcsIncomeParams(DownloadableParams):
    """ACSIncome (Ding, Hardt, Miller and Schmidt 2021): income by race, from census microdata."""

    kind: Literal["acs_income"] = "acs_income"
    rows: PositiveInt = 60_000  # sampled before the small groups are left out
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("dssg/aequitas/datasets/FolkTables/ACSIncome.validation.parquet")}

    def table(self) -> pd.DataFrame:
        table = pd.read_parquet(self.path("rows"))
        table = table.sample(min(self.rows, len(table)), random_state=0).astype(float).astype(int)
        table = table[table.RAC1P.isin(_RACES)].drop(columns="SEX")
        table[["OCCP", "POBP"]] //= 100  # broad occupations and regions of birth
        return table.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP"], str))

    def build(self) -> Dataset:
        table = self.table()
        table["label"] = table.pop("PINCP")
        table["group"] = table.pop("RAC1P").map(list(_RACES).index)
        description = "Real rows of the American Community Survey: income by self-reported race."
        return _dataset(table, list(_RACES.values()), description, self.seed)


def _dataset(table: pd.DataFrame, group_names: list[str], description: str, seed: int) -> Dataset:
    """Build a dataset with all but `label` and `group` as features, standardised on train."""
    labels, groups = table.pop("label").to_numpy(np.int64), table.pop("group").to_numpy(np.int64)
    splits = default_splits(labels, groups, None, seed)
    numbers = table.select_dtypes("number")
    train = numbers[splits == TRAIN]
    table[numbers.columns] = (numbers - train.mean()) / train.std()
    return Dataset(
        features=np.ascontiguousarray(pd.get_dummies(table).to_numpy(np.float32)),
        labels=labels,
        groups=groups,
        splits=splits,
        class_names=["up to $50,000", "over $50,000"],
        group_names=group_names,
        origin="real",
        description=description,
    )
