"""The whole of Bias in Bios (De-Arteaga et al. 2019), from either of its two hosts."""

from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ConfigDict, Field, field_validator

from fairpipe.corpora.biographies import GENDERS, PROFESSIONS, Biography, biography_corpus
from fairpipe.corpora.plain_pickle import load_plain_pickle
from fairpipe.data.dataset import SPLITS, Dataset
from fairpipe.data.splitting import SplitSizes, count_repeats
from fairpipe.downloads import Download, Sourced, fetch
from fairpipe.errors import FairpipeError

_NULLSPACE = "https://storage.googleapis.com/ai2i/nullspace/biasbios"
_LABHC = (
    "https://huggingface.co/datasets/LabHC/bias_in_bios/resolve/"
    "052f01de644dba841176e0449528b41f27d94a61/data"
)
_LABHC_SUFFIXES = {
    "train": "0ab65b32c47407e8",
    "dev": "e6551072fff26949",
    "test": "5598c840ce8de1ee",
}
_ROWS = {
    "nullspace": SplitSizes(train=255_710, dev=39_369, test=98_344),
    "labhc": SplitSizes(train=257_478, dev=39_642, test=99_069),
}
_ROW_BYTES = {"nullspace": 2_000, "labhc": 300}  # guesses, for the check of the disk only
_SPLIT_NAMES = {"nullspace": "the papers' split", "labhc": "fairlib's split, not the papers'"}


class BiosParams(Sourced):
    model_config = ConfigDict(populate_by_name=True)

    kind: Literal["bios"] = "bios"
    host: Literal["nullspace", "labhc"] = Field(default="nullspace", alias="source")
    professions: Literal["all"] | list[str] = "all"  # their order gives the class numbers
    # The rows that each file must have, as no hash is published. None: the source's own counts.
    rows: SplitSizes | None = None

    @field_validator("professions")
    @classmethod
    def _professions_are_known(cls, names: str | list[str]) -> str | list[str]:
        if names != "all":
            if unknown := sorted(set(names) - set(PROFESSIONS)):
                raise ValueError(f"{unknown[0]!r} is not one of {', '.join(PROFESSIONS)}")
            if len(set(names)) < max(2, len(names)):
                raise ValueError("name at least two professions, each once")
        return names

    def published_files(self) -> dict[str, Download]:
        return {
            split: Download(
                url=f"{_NULLSPACE}/{split}.pickle"
                if self.host == "nullspace"
                else f"{_LABHC}/{split}-00000-of-00001-{_LABHC_SUFFIXES[split]}.parquet",
                size=getattr(_ROWS[self.host], split) * _ROW_BYTES[self.host],
            )
            for split in SPLITS
        }

    def build(self) -> Dataset:
        splits = {split: self._read(split) for split in SPLITS}
        professions = PROFESSIONS if self.professions == "all" else self.professions
        description = (
            f"Bias in Bios, {len(professions)} professions with their natural gender skew, in "
            f"{_SPLIT_NAMES[self.host]}; gender is binary."
        )
        return count_repeats(biography_corpus(splits, professions, "paper", description))

    def _read(self, split: str) -> list[Biography]:
        file = fetch(self.source(split))
        try:
            rows = _read_pickle(file) if self.host == "nullspace" else _read_parquet(file)
        except (LookupError, TypeError, AttributeError, pa.ArrowException) as error:
            raise FairpipeError(
                f"{file} is not a Bias in Bios file in {self.host}'s format ({error!r}). "
                "Replace it with the published file."
            ) from error
        expected = getattr(self.rows or _ROWS[self.host], split)
        if len(rows) != expected:
            raise FairpipeError(
                f"{file} has {len(rows):,} biographies instead of {expected:,}. Replace it with "
                "the published file, or set the corpus's `rows` to accept it."
            )
        return rows


def _read_pickle(file: Path) -> list[Biography]:
    professions, genders = {name: name for name in PROFESSIONS}, {"m": "male", "f": "female"}
    return [
        (row["hard_text"].strip(), professions[row["p"]], genders[row["g"]])
        for row in load_plain_pickle(file)
    ]


def _read_parquet(file: Path) -> list[Biography]:
    professions, genders = dict(enumerate(PROFESSIONS)), dict(enumerate(GENDERS))
    return [
        (row["hard_text"].strip(), professions[row["profession"]], genders[row["gender"]])
        for row in pq.read_table(file).to_pylist()
    ]
