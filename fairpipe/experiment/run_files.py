"""A run file: every run of one setting, repeat and fold, with its scores for each row."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fairpipe.data.dataset import DEV, TEST
from fairpipe.data.resampling import POOL
from fairpipe.errors import FairpipeError
from fairpipe.search.runs import Run, load_runs, save_runs

SCORED = DEV, TEST, POOL


@dataclass(frozen=True)
class RunFile:
    source: dict[str, Any]  # dataset, setting, class_names and group_names
    draw: dict[str, int | None]  # repeat and fold
    runs: list[Run]
    choices: dict[str, dict[str, dict[str, Any]]]  # rule -> method -> {"config": the chosen one}
    truth: dict[str, np.ndarray]  # by split: the rows' labels and groups, [2, rows]
    rows: dict[str, np.ndarray]  # by split: the rows' places in the corpus

    def rules(self, run: Run) -> list[str]:
        """Those that chose the run."""
        return [
            rule
            for rule, chosen in self.choices.items()
            if run.method in chosen and chosen[run.method]["config"] == run.config
        ]

    def save(self, path: Path) -> None:
        header = {"source": self.source, "draw": self.draw, "choices": self.choices}
        arrays = {f"truth/{split}": codes for split, codes in self.truth.items()}
        arrays |= {f"rows/{split}": ids for split, ids in self.rows.items()}
        save_runs(path, [replace(run, predictor=None) for run in self.runs], header, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Of any format."""
        try:
            runs, header, arrays = load_runs(path)
            source, choices = header["source"], header["choices"]
        except (OSError, KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise FairpipeError(
                f"cannot read runs from {path} ({error}). "
                "Name an .npz file of runs, such as those under data/<profile>/runs/."
            ) from None
        truth, rows = (_by_split(arrays, prefix) for prefix in ("truth", "rows"))
        rows = rows or _rows_of_format_2(path, source["dataset"])
        return cls(source, header.get("draw", {"repeat": 0}), runs, choices, truth, rows)


def _by_split(arrays: Any, prefix: str) -> dict[str, np.ndarray]:
    return {split: arrays[key] for split in SCORED if (key := f"{prefix}/{split}") in arrays}


def _rows_of_format_2(path: Path, dataset: str) -> dict[str, np.ndarray]:
    """Older files kept them apart, in a folder splits/ beside runs/."""
    above = (folder / "splits" / f"{dataset}.npz" for folder in path.resolve().parents[:4])
    if not (splits_file := next(filter(Path.is_file, above), None)):
        return {}
    with np.load(splits_file) as archive:
        return _by_split(archive, path.stem)
