"""Two small published samples of Bias in Bios (De-Arteaga et al. 2019)."""

import csv
from typing import Literal

from fairpipe.corpora.biographies import NURSE_AND_SURGEON, PROFESSIONS, biography_corpus
from fairpipe.corpora.plain_pickle import load_plain_pickle
from fairpipe.data.dataset import SPLITS, Dataset
from fairpipe.data.splitting import drop_repeats
from fairpipe.downloads import Download, Sourced, fetch, pinned


class FindSurgeonNurseParams(Sourced):
    """The sample of Lertvittayakumjorn, Specia and Toni (2020)."""

    kind: Literal["find_surgeon_nurse"] = "find_surgeon_nurse"

    def published_files(self) -> dict[str, Download]:
        return {"rows": pinned("plkumjorn/FIND/preprocessed_data/all_data_Biosbias2.pickle")}

    def build(self) -> Dataset:
        data = load_plain_pickle(fetch(self.source("rows")))
        genders = {"M": "male", "F": "female"}
        splits = {
            split: [
                (text, data["class_names"][label], genders[gender])
                for text, label, gender in zip(
                    data[f"text_{name}"], data[f"y_{name}"], data[f"gender_{name}"], strict=True
                )
            ]
            for split, name in zip(SPLITS, ("train", "validate", "test"), strict=True)
        }
        description = (
            "Real biographies of surgeons and nurses, a sample of Bias in Bios with its natural "
            "gender skew; gender is binary, and few test rows are male nurses or female surgeons."
        )
        return drop_repeats(biography_corpus(splits, NURSE_AND_SURGEON, "real", description))


class ClaqProfessionsParams(Sourced):
    """The sample in the repository amiaty/claq."""

    kind: Literal["claq_professions"] = "claq_professions"

    def published_files(self) -> dict[str, Download]:
        return {
            split: pinned(f"amiaty/claq/artifacts/data/bias_in_bios_sample/{name}.csv")
            for split, name in zip(SPLITS, ("train", "validation", "test"), strict=True)
        }

    def build(self) -> Dataset:
        splits = {}
        for split in SPLITS:
            with fetch(self.source(split)).open(encoding="utf-8", newline="") as lines:
                splits[split] = [
                    (row["hard_text"], row["profession_name"], row["gender_name"])
                    for row in csv.DictReader(lines)
                ]
        description = (
            "Real biographies of 28 professions, a sample of Bias in Bios with balanced classes "
            "and an amplified gender skew, so its gaps are not comparable with the paper's; "
            "gender is binary."
        )
        return drop_repeats(biography_corpus(splits, PROFESSIONS, "real", description))
