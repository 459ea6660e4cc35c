"""The cache of finished runs, outside DVC's outputs and keyed by everything that affects a run."""

import shutil
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress

from fairpipe.errors import FairpipeError
from fairpipe.progress import say
from fairpipe.search.runs import Run, load_runs, save_runs
from fairpipe.storage import cache_folder, digest


class RunStore:
    """Runs in the cache folder. A block of runs is one file, stored whole or not at all."""

    def load(self, key: str) -> list[Run]:
        loaded: list[Run] = []
        for path in sorted(cache_folder("runs", key).glob("[!.]*.npz")):
            try:
                loaded += load_runs(path)[0]
            except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
                say(f"{path} is damaged; its runs will be trained again")
                path.unlink(missing_ok=True)
        return loaded

    def save(self, key: str, runs: Sequence[Run]) -> None:
        name = digest([(run.method, run.config, run.seed) for run in runs])
        save_runs(cache_folder("runs", key, f"{name}.npz"), runs)


class TemporaryRunStore(RunStore):
    """Lets an interrupted `fit` resume. It only saves time, so cache errors are ignored."""

    def __init__(self) -> None:
        self._keys: set[str] = set()

    def load(self, key: str) -> list[Run]:
        self._keys.add(key)
        with suppress(OSError):
            return super().load(key)
        return []

    def save(self, key: str, runs: Sequence[Run]) -> None:
        with suppress(OSError, FairpipeError):
            super().save(key, runs)

    def discard(self) -> None:
        """Delete the cached runs, since their weights derive from the user's data."""
        for key in self._keys:
            shutil.rmtree(cache_folder("runs", key), ignore_errors=True)
