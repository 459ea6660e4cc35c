"""Where a profile's files lie, and its reports, which need nothing but the records."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairpipe.errors import FairpipeError
from fairpipe.records import read_records
from fairpipe.storage import atomic_file

KINDS = REPEAT, CONFIGURED = "repeat", "configured"  # of file: the searches, and the `loss` model


@dataclass(frozen=True)
class RecordFolder:
    """A file `<kind>-<seed>.parquet` for each finished repeat."""

    path: Path

    def file(self, kind: str, seed: int) -> Path:
        return self.path / f"{kind}-{seed}.parquet"

    def files(self, *kinds: str) -> list[Path]:
        found = (self.path.glob(f"{kind}-*.parquet") for kind in kinds or KINDS)
        return sorted(file for files in found for file in files)

    def add(self, source: Path) -> None:
        with atomic_file(self.path / source.name) as scratch:
            shutil.copyfile(source, scratch)

    def stale(self, keys: Collection[str], seeds: Collection[int], *kinds: str) -> list[Path]:
        """The files that other params made, or whose seed is no longer listed."""
        stamps = {file: _stamp(file) for file in self.files(*kinds)}
        return [
            file for file, (key, seed) in stamps.items() if key not in keys or seed not in seeds
        ]

    def remove_stale(self, keys: Collection[str], seeds: Collection[int]) -> None:
        for file in self.stale(keys, seeds):
            file.unlink()

    def read(self, *kinds: str) -> pd.DataFrame:
        if not self.files(REPEAT):
            raise FairpipeError(f"there are no records in {self.path}. Run `make repro` first.")
        for kind in kinds or KINDS:
            by_key = {_stamp(file)[0]: file.name for file in self.files(kind)}
            if len(by_key) > 1:
                raise FairpipeError(
                    f"{' and '.join(by_key.values())} in {self.path} were made with different "
                    "params, so they cannot be averaged. Delete the older ones, or train again."
                )
        return read_records(self.files(*kinds))


def _stamp(file: Path) -> tuple[str, int]:
    try:
        key, seed = pd.read_parquet(file, columns=["params_key", "repeat"]).iloc[0]
    except (ValueError, IndexError) as error:
        raise FairpipeError(f"{file} is damaged: restore it from git, or delete it.") from error
    return key, seed


@dataclass(frozen=True)
class Study:
    root: Path
    profile: str

    @property
    def data(self) -> Path:
        return self.root / "data" / self.profile

    @property
    def reports(self) -> Path:
        return self.root / "reports" / self.profile

    @property
    def records(self) -> RecordFolder:
        return RecordFolder(self.reports / "records")

    def local(self, kind: str) -> RecordFolder:
        """A stage's own output, which DVC deletes before it trains. `records` gets copies."""
        return RecordFolder(self.data / ("runs" if kind == REPEAT else CONFIGURED))

    def write_scores(self) -> None:
        from fairpipe.reporting.scores import write_scores

        write_scores(self.records.read(), self.reports)

    def write_pages(self, compare: Sequence[str]) -> None:
        from fairpipe.reporting.report import write_report

        records = self.records.read(*(KINDS if CONFIGURED in compare else [REPEAT]))
        write_report(records, self.reports, self.profile, compare=compare)
