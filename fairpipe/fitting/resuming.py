"""The models that an unfinished `fit` has trained, kept so that a rerun need not train them."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from fairpipe.errors import FairpipeError
from fairpipe.evaluation.records import Run
from fairpipe.methods.base import Method
from fairpipe.storage import digest
from fairpipe.training.network import Network, Trained
from fairpipe.training.problem import Problem, TrainingParams
from fairpipe.training.store import RunStore, source_digest


class Checkpoints:
    """Whole blocks, in the run store. They only save time, so a cache that fails is no error."""

    def __init__(self) -> None:
        self._key = ""
        self._stores: dict[tuple[Method, ...], RunStore] = {}

    def start(self, problem: Problem, training: TrainingParams, seed: int) -> None:
        arrays = [*vars(problem.train).values(), *vars(problem.dev).values()]
        self._key = digest(*arrays, problem.shape, training.model_dump(), seed)

    def load(self, block: Sequence[Method]) -> list[Trained]:
        """Empty if the block is not kept."""
        with suppress(OSError):
            runs = self._store(block).runs()
            return [Trained(Network.from_arrays(run.arrays), run.status) for run in runs]
        return []

    def save(self, block: Sequence[Method], results: Sequence[Trained]) -> None:
        runs = [
            Run("", {}, 0, one.status, 0, {}, arrays=one.network.to_arrays()) for one in results
        ]
        with suppress(OSError, FairpipeError):
            self._store(block).add(runs)

    def discard(self) -> None:
        """The weights come from the user's data, so none outstay the fit."""
        for store in self._stores.values():
            shutil.rmtree(store.folder, ignore_errors=True)

    def _store(self, block: Sequence[Method]) -> RunStore:
        members = tuple(block)
        if members not in self._stores:
            configs = [(config.name, config.model_dump()) for config in block]
            code = source_digest(type(block[0]).__module__)
            self._stores[members] = RunStore(digest(self._key, configs, code))
        return self._stores[members]
