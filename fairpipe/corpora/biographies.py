"""Bias in Bios (De-Arteaga et al. 2019) and two samples of it: profession by gender."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np
import pyarrow.parquet as pq
from pydantic import field_validator

from fairpipe.corpora.texts import read_csv, text_corpus
from fairpipe.data.dataset import SPLITS, Dataset, Origin
from fairpipe.data.splitting import SplitSizes, drop_duplicate_texts, note_duplicate_texts
from fairpipe.downloads import Download, DownloadableParams, pinned
from fairpipe.errors import FairpipeError, as_user_error

PROFESSIONS = [
    "accountant", "architect", "attorney", "chiropractor", "comedian", "composer", "dentist",
    "dietitian", "dj", "filmmaker", "interior_designer", "journalist", "model", "nurse", "painter",
    "paralegal", "pastor", "personal_trainer", "photographer", "physician", "poet", "professor",
    "psychologist", "rapper", "software_engineer", "surgeon", "teacher", "yoga_teacher",
]  # fmt: skip
NURSE_AND_SURGEON = ["nurse", "surgeon"]
GENDERS = ["male", "female"]

_NULLSPACE = "https://storage.googleapis.com/ai2i/nullspace/biasbios"
_LABHC = (
    "https://huggingface.co/datasets/LabHC/bias_in_bios/resolve/"
    "052f01de644dba841176e0449528b41f27d94a61/data"
)
_LABHC_NAMES = {"train": "0ab65b32c47407e8", "dev": "e6551072fff26949", "test": "5598c840ce8de1ee"}
_ROWS = {
    "nullspace": SplitSizes(train=255_710, dev=39_369, test=98_344),
    "labhc": SplitSizes(train=257_478, dev=39_642, test=99_069),
}
_SPLIT_NAMES = {"nullspace": "the papers' split", "labhc": "fairlib's split, not the papers'"}

_Biography = tuple[str, str, int]  # text, profession, group


class BiosParams(DownloadableParams):
    """The whole Bias in Bios corpus, from either of its two hosts."""

    kind: Literal["bios"] = "bios"
    source: Literal["nullspace", "labhc"] = "nullspace"
    professions: Literal["all"] | list[str] = "all"  # their order gives the class numbers
    # Row counts to check the files by, as no hash is published. None uses the source's counts.
    rows: SplitSizes | None = None

    @field_validator("professions")
    @classmethod
    def _professions_are_known(cls, names: str | list[str]) -> str | list[str]:
        if names != "all" and len(set(names) & set(PROFESSIONS)) < max(2, len(names)):
            raise ValueError(f"name two or more of these, each once: {', '.join(PROFESSIONS)}")
        return names

    def published_files(self) -> dict[str, Download]:
        """The three splits' files, with estimated sizes."""
        files = {}
        for split, rows in _ROWS[self.source].model_dump().items():
            if self.source == "nullspace":
                files[split] = Download(url=f"{_NULLSPACE}/{split}.pickle", size=2_000 * rows)
            else:
                url = f"{_LABHC}/{split}-00000-of-00001-{_LABHC_NAMES[split]}.parquet"
                files[split] = Download(url=url, size=300 * rows)
        return files

    def build(self) -> Dataset:
        splits = [self._read(split) for split in SPLITS]
        professions = PROFESSIONS if self.professions == "all" else self.professions
        description = (
            f"Bias in Bios, {len(professions)} professions with their natural gender skew, in "
            f"{_SPLIT_NAMES[self.source]}; gender is binary."
        )
        return note_duplicate_texts(_corpus(splits, professions, "paper", description))

    def _read(self, split: str) -> list[_Biography]:
        file, advice = self.path(split), "Replace it with the published file"
        with as_user_error(f"{file} is not a Bias in Bios file from {self.source}", f"{advice}."):
            if self.source == "nullspace":
                rows = [
                    (row["hard_text"], row["p"], ["m", "f"].index(row["g"]))
                    for row in _load_plain_pickle(file)
                ]
            else:
                rows = [
                    (row["hard_text"], PROFESSIONS[row["profession"]], row["gender"])
                    for row in pq.read_table(file).to_pylist()
                ]
            if not all(name in PROFESSIONS and group in (0, 1) for _, name, group in rows):
                raise ValueError("a row has an unknown profession or gender")
        expected = getattr(self.rows or _ROWS[self.source], split)
        if len(rows) != expected:
            raise FairpipeError(
                f"{file} has {len(rows):,} biographies instead of {expected:,}. {advice}, or set "
                "the corpus's `rows` to accept it."
            )
        return rows


class FindSurgeonNurseParams(DownloadableParams):
    """The sample in the FIND repository (Lertvittayakumjorn, Specia and Toni 2020)."""

    kind: Literal["find_surgeon_nurse"] = "find_surgeon_nurse"

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("plkumjorn/FIND/preprocessed_data/all_data_Biosbias2.pickle")}

    def build(self) -> Dataset:
        file = self.path("rows")
        with as_user_error(f"cannot read {file}", "Replace it with the published file."):
            data = _load_plain_pickle(file)
        splits = []
        for name in ("train", "validate", "test"):
            professions = [data["class_names"][label] for label in data[f"y_{name}"]]
            groups = [["M", "F"].index(gender) for gender in data[f"gender_{name}"]]
            splits.append(list(zip(data[f"text_{name}"], professions, groups, strict=True)))
        description = (
            "Real biographies of surgeons and nurses, a sample of Bias in Bios with its natural "
            "gender skew; gender is binary, and few test rows are male nurses or female surgeons."
        )
        return drop_duplicate_texts(_corpus(splits, NURSE_AND_SURGEON, "real", description))


class ClaqProfessionsParams(DownloadableParams):
    """The sample in the repository amiaty/claq."""

    kind: Literal["claq_professions"] = "claq_professions"

    def published_files(self) -> dict[str, Download]:
        return {
            split: pinned(f"amiaty/claq/artifacts/data/bias_in_bios_sample/{name}.csv")
            for split, name in zip(SPLITS, ("train", "validation", "test"), strict=True)
        }

    def build(self) -> Dataset:
        splits = [self._read(split) for split in SPLITS]
        description = (
            "Real biographies of 28 professions, a sample of Bias in Bios with balanced classes "
            "and an amplified gender skew, so its gaps are not comparable with the paper's; "
            "gender is binary."
        )
        return drop_duplicate_texts(_corpus(splits, PROFESSIONS, "real", description))

    def _read(self, split: str) -> list[_Biography]:
        return [
            (row["hard_text"], row["profession_name"], GENDERS.index(row["gender_name"]))
            for row in read_csv(self.path(split))
        ]


def _corpus(
    splits: list[list[_Biography]], professions: list[str], origin: Origin, description: str
) -> Dataset:
    """Build a dataset from the train, dev and test rows, keeping only these professions."""
    rows, names = [], []
    for name, biographies in zip(SPLITS, splits, strict=True):
        for text, profession, group in biographies:
            if profession in professions:
                rows.append((text.strip(), professions.index(profession), group))
                names.append(name)
    corpus = text_corpus(rows, professions, GENDERS, origin, description)
    return replace(corpus, splits=np.array(names))


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")


def _load_plain_pickle(file: Path) -> Any:
    """Unpickle built-in data only (dicts, lists, strings, numbers), so that no code can run."""
    with file.open("rb") as handle:
        return _PlainUnpickler(handle).load()
