"""A user's own file as a corpus."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fairpipe.corpora.corpus import SPLIT_SPELLINGS, SPLITS, Corpus
from fairpipe.corpora.download import Download
from fairpipe.corpora.splitting import Seed, count_repeats, split_cells
from fairpipe.errors import FairpipeError
from fairpipe.schema import Params
from fairpipe.tables import MISSING, Categories, joined_groups, read_table


class TableParams(Params):
    kind: Literal["table"] = "table"
    file: str
    text: str
    label: str
    group: str | list[str] = Field(min_length=1)  # several columns give their combinations
    split: str | None = None  # a column of train, dev and test; otherwise the shares below apply
    dev_share: float = Field(default=0.15, gt=0)
    test_share: float = Field(default=0.2, gt=0)
    seed: Seed = 1

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.dev_share + self.test_share >= 1:
            raise ValueError("dev_share and test_share must add up to less than 1")
        return self

    def downloads(self) -> list[Download]:
        return []

    def build(self) -> Corpus:
        group_columns = [self.group] if isinstance(self.group, str) else self.group
        categories = [self.label, *group_columns, *([self.split] if self.split else [])]
        table = read_table(Path(self.file).expanduser(), texts=[self.text], categories=categories)
        texts, labels = table.texts[self.text], table.categories[self.label]
        groups = joined_groups([table.categories[name] for name in group_columns])

        usable, notes = np.ones(len(table), dtype=bool), list(table.notes)
        for what, is_there in {
            "text": np.array([bool(text.strip()) for text in texts], dtype=bool),
            "label": labels.codes != MISSING,
            "group": groups.codes != MISSING,
        }.items():
            if dropped := np.count_nonzero(usable & ~is_there):
                notes.append(f"Rows dropped for having no {what}: {dropped:,}.")
            usable &= is_there
        rows = np.flatnonzero(usable)
        labels, groups = (self._at_least_two(column.select(rows)) for column in (labels, groups))

        corpus = Corpus(
            texts=[texts[row] for row in rows],
            labels=labels.codes.astype(np.int64),
            groups=groups.codes.astype(np.int64),
            splits=np.full(len(rows), "train"),
            class_names=labels.names,
            group_names=groups.names,
            origin="own",
            description=f"Your own rows, from {Path(self.file).name}.",
            notes=notes,
        )
        if self.split is None:
            corpus = split_cells(corpus, self.dev_share, self.test_share, self.seed)
        else:
            column = table.categories[self.split].select(rows)
            splits = self._given_splits(column, table.row_numbers[rows])
            corpus = count_repeats(replace(corpus, splits=splits))
        self._check_splits(corpus)
        return corpus

    def _at_least_two(self, column: Categories) -> Categories:
        if len(column.names) < 2:
            raise FairpipeError(
                f"{self.file}: column {column.column!r} has fewer than two values in the rows "
                "that have a text, a label and a group. Name another column."
            )
        return column

    def _given_splits(self, column: Categories, row_numbers: np.ndarray) -> np.ndarray:
        known = [SPLIT_SPELLINGS.get(name.casefold(), "") for name in column.names]
        splits = np.array([*known, ""])[column.codes]  # MISSING picks the last
        if (splits == "").any():
            row = int(np.argmax(splits == ""))
            value = [*column.names, ""][column.codes[row]]
            raise FairpipeError(
                f"{self.file}, row {row_numbers[row]}, column {self.split!r}: {value!r} is not a "
                "split. Write train, dev or test."
            )
        return splits

    def _check_splits(self, corpus: Corpus) -> None:
        cure = "Mend the split column" if self.split else "Add rows"
        for split in SPLITS:
            if split not in corpus.splits:
                raise FairpipeError(f"{self.file} has no {split} rows. {cure}.")
        untrained = np.setdiff1d(corpus.labels, corpus.labels[corpus.splits == "train"])
        if untrained.size:
            name = corpus.class_names[untrained[0]]
            raise FairpipeError(f"{self.file}: the class {name!r} has no train rows. {cure}.")
