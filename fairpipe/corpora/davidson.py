"""Offensive language by dialect (Davidson et al. 2017). The texts hold slurs: never quote one."""

import re
from typing import Literal

import numpy as np

from fairpipe.corpora.dialect import AA, WHITE, dialect_files, dialect_shares
from fairpipe.corpora.texts import read_csv, text_corpus, with_default_splits
from fairpipe.corpora.tweets import DIALECT_CAVEAT, DIALECTS, tokenise
from fairpipe.data.dataset import Dataset
from fairpipe.data.splitting import Seed
from fairpipe.downloads import Download, DownloadableParams, pinned

_NOT_WORDS = re.compile(r"\b(?:USER|URL|RT)\b|@\w+|http\S+")
_MIN_TOKENS = 3


class DavidsonParams(DownloadableParams):
    kind: Literal["davidson"] = "davidson"
    seed: Seed = 1

    def published_files(self) -> dict[str, Download]:
        rows = pinned("t-davidson/hate-speech-and-offensive-language/data/labeled_data.csv")
        return {"rows": rows} | dialect_files()

    def build(self) -> Dataset:
        labels: dict[str, int] = {}
        for row in read_csv(self.path("rows")):
            tokens = tokenise(row["tweet"], _NOT_WORDS)
            if len(tokens) >= _MIN_TOKENS:
                labels.setdefault(" ".join(tokens), int(row["class"]))
        shares = dialect_shares(labels, self.path("counts"), self.path("vocabulary"))
        rows = [
            (text, labels[text], int(share[AA] > share[WHITE]))
            for text, share in zip(labels, shares, strict=True)
            if not np.isnan(share[AA])
        ]
        description = (
            "Real tweets that CrowdFlower workers labelled as hate speech, offensive or neither "
            f"(Davidson et al. 2017); {DIALECT_CAVEAT}."
        )
        corpus = text_corpus(rows, ["hate", "offensive", "neither"], DIALECTS, "real", description)
        return with_default_splits(corpus, self.seed)
