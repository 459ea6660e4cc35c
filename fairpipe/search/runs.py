"""A trained configuration, and the .npz file that holds several. docs/formats.md describes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairpipe.storage import atomic_file, digest
from fairpipe.training.predictor import Arrays, Predictor, Status, json_from_array, json_to_array

FORMAT_VERSION = 3
HELD_OUT, TEST_LAST = "held_out", "test_last"
_ARRAY_FIELDS = ("predictions", "scores")


@dataclass(frozen=True)
class Run:
    """One configuration trained with one seed.

    `predictions` has class codes for dev and for each other scored split. A method with epochs
    adds `TEST_LAST`, the last epoch's on test. One that cross-validates adds `HELD_OUT`, its
    out-of-fold predictions for the train rows and then the dev rows.
    """

    method: str
    config: dict[str, Any]
    seed: int
    status: Status
    epoch: float
    predictions: Arrays
    details: dict[str, Any] = field(default_factory=dict)  # JSON values
    scores: Arrays = field(default_factory=dict)  # float16 logits, by split
    predictor: Predictor | None = None  # kept only on request


def save_runs(
    path: Path,
    runs: Sequence[Run],
    header: dict[str, Any] | None = None,
    arrays: Arrays | None = None,
) -> None:
    """Write a JSON header and arrays, with no pickles. Weights that runs share are written once."""
    members, entries = dict(arrays or {}), []
    for index, run in enumerate(runs):
        entry: dict[str, Any] = vars(run) | {"predictor": {}}
        for kind in _ARRAY_FIELDS:
            members |= {f"{index}/{kind}/{name}": array for name, array in entry[kind].items()}
            entry[kind] = list(entry[kind])
        for name, array in (run.predictor.packed() if run.predictor else {}).items():
            member = entry["predictor"][name] = f"weights/{digest(array)}"
            members[member] = array
        entries.append(entry)
    members["header"] = json_to_array({"format": FORMAT_VERSION, "runs": entries, **(header or {})})
    with atomic_file(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, **members)


def load_runs(path: Path) -> tuple[list[Run], dict[str, Any], Arrays]:
    """Read the runs, header and other arrays from a file of this or an earlier format version."""
    with path.open("rb") as handle, np.load(handle) as archive:
        members = dict(archive)
    header = json_from_array(members.pop("header"))
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a newer fairpipe (format {header['format']})")
    runs = []
    for index, entry in enumerate(header.pop("runs")):
        for kind in _ARRAY_FIELDS:
            names = entry.get(kind, [])  # format 1 has no scores
            entry[kind] = {name: members.pop(f"{index}/{kind}/{name}") for name in names}
        entry.pop("arrays", None)  # the points of a figure, in formats 1 and 2
        weights = {name: members[member] for name, member in entry.pop("predictor", {}).items()}
        runs.append(Run(**entry, predictor=Predictor.unpacked(weights) if weights else None))
    others = {name: array for name, array in members.items() if not name.startswith("weights/")}
    return runs, header, others
