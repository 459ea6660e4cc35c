"""One run of the pipeline: its params, and where each step's output lies."""

from dataclasses import dataclass
from pathlib import Path

from fairpipe.experiment.params import PipelineParams


@dataclass(frozen=True)
class Study:
    params: PipelineParams
    root: Path

    @property
    def data(self) -> Path:
        return self.root / "data" / self.params.profile

    @property
    def reports(self) -> Path:
        return self.root / "reports" / self.params.profile

    def downloads(self, dataset: str) -> Path:
        return self.data / "downloads" / f"{dataset}.json"

    def corpus(self, dataset: str) -> Path:
        return self.data / "corpus" / dataset

    def splits(self, dataset: str) -> Path:
        return self.data / "splits" / f"{dataset}.npz"

    def features(self, dataset: str) -> Path:
        return self.data / "features" / dataset

    def runs(self, dataset: str, step: str) -> Path:
        return self.data / "runs" / dataset / step
