"""params.yaml as typed models. Names of methods and their keys are checked in plan.py."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from fairpipe.corpora import CorpusParams
from fairpipe.corpora.table import TableParams
from fairpipe.data.settings import SettingParams
from fairpipe.data.splitting import Seed
from fairpipe.encoders import EncoderParams
from fairpipe.encoders.given import GivenParams
from fairpipe.encoders.hashing import HashingParams
from fairpipe.encoders.tokens import TokenEncoderParams
from fairpipe.errors import FairpipeError
from fairpipe.experiment.params_file import default_params_file, merged, read_params
from fairpipe.fitting.text_encoder import text_encoder
from fairpipe.records import BLOCKS
from fairpipe.schema import Params
from fairpipe.training.problem import TrainingParams
from fairpipe.training.tokens.params import TokenTrainingParams
from fairpipe.training.workers import ComputeParams

Key = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]  # DVC cannot address a dot
Grids = dict[str, dict[str, Any]]  # method -> hyperparameter -> value or list of values

_SHOWN_FAULTS = 5


def _distinct(values: list[int]) -> list[int]:
    if len(set(values)) < len(values):
        raise ValueError("an entry is repeated")
    return values


Seeds = Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct)]  # one a repeat


def _by_name(encoder: Any) -> Any:
    return text_encoder(encoder).params if isinstance(encoder, str) else encoder


class LossParams(Params):
    """The configured model. It takes those of the other keys that its method has."""

    model_config = ConfigDict(extra="allow")
    method: str


class SweepParams(Params):
    """Which of the profile's grids a dataset searches on frozen features."""

    only: list[str] | None = None  # by default, all
    skip: list[str] = []
    grids: dict[str, Grids] = {}  # more methods or other values, for settings with this prefix


class FinetuneParams(Params):
    """Wang et al.'s token-level runs, in which the encoder trains."""

    encoder: TokenEncoderParams
    training: TokenTrainingParams = TokenTrainingParams()
    grids: dict[str, Grids]  # for the settings whose key starts with the prefix
    relative: bool = False  # ε is a share of the mean norm at the site, and not a length
    # Checkpoints within this of the baseline's dev accuracy compete on their gap.
    tolerance: float = Field(default=0.02, ge=0, le=1)
    probes: dict[str, str] = {}  # by setting: the class whose vectors are probed for the group
    seeds: Seeds | None = None  # by default, the dataset's


class DatasetParams(Params):
    corpus: CorpusParams
    encoder: EncoderParams = GivenParams()
    # Names under the top-level `settings`, or its own. With none, the corpus's own proportions.
    settings: list[Key] | dict[Key, SettingParams] = []
    training: TrainingParams = TrainingParams()  # only the keys that are given count
    sweep: SweepParams = SweepParams()
    finetune: FinetuneParams | None = None
    repeats: PositiveInt | None = None  # how many of the profile's seeds; by default, all
    folds: int = Field(default=1, ge=1, le=BLOCKS)  # with more, a repeat is a cross-validation
    section: str = ""  # the paper and corpus that it replicates, as in wang_bios
    same_corpus_as: Key | None = None  # so that a ranking of corpora counts the two once


class OwnDatasetParams(DatasetParams):
    corpus: TableParams
    # Its params, or a name as `fit --encoder` takes it.
    encoder: Annotated[EncoderParams, BeforeValidator(_by_name)] = HashingParams(width=1024)


class ProfileParams(Params):
    seeds: Seeds
    training: TrainingParams = TrainingParams()
    grids: Grids = {}
    datasets: dict[Key, DatasetParams] = {}


class ReportParams(Params):
    compare: list[str] = []


class PipelineParams(Params):
    profile: Key = "own"
    preset: str = "corrected"
    only: list[str] = []
    loss: LossParams | None = None
    own: dict[Key, OwnDatasetParams] = {}
    report: ReportParams = ReportParams()
    compute: ComputeParams = ComputeParams()
    settings: dict[Key, SettingParams] = {}
    active: ProfileParams  # the shared `datasets`, then the profile, then the preset

    @property
    def datasets(self) -> dict[str, DatasetParams]:
        return dict(sorted((self.active.datasets | self.own).items()))


class _Layers(Params):
    """The keys of params.yaml that are merged into one profile."""

    model_config = ConfigDict(extra="allow")
    profile: str
    preset: str
    datasets: dict[str, Any] = {}
    profiles: dict[str, dict[str, Any]]
    presets: dict[str, dict[str, Any]]


def load_params(path: Path | None = None, profile: str | None = None) -> PipelineParams:
    values = read_params(path or default_params_file()) | ({"profile": profile} if profile else {})
    with as_param_errors():
        file = _Layers.model_validate(values)
    require_known("profile", [file.profile], file.profiles)
    require_known("preset", [file.preset], file.presets)
    layered = merged({"datasets": file.datasets}, file.profiles[file.profile])
    with as_param_errors("profiles", file.profile):
        active = ProfileParams.model_validate(merged(layered, file.presets[file.preset]))
    rest = file.model_dump(exclude={"datasets", "profiles", "presets"}, exclude_none=True)
    with as_param_errors():
        return PipelineParams.model_validate(rest | {"active": active})


def require_known(key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise FairpipeError(f"{key}: {name!r} is not one of {', '.join(sorted(known))}")


@contextmanager
def as_param_errors(*where: str) -> Iterator[None]:
    """Turn pydantic's errors into one message that gives each key's dotted path."""
    try:
        yield
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:_SHOWN_FAULTS]:
            if fault["type"] == "extra_forbidden":
                cause = "unknown key"
            elif fault["type"] in ("value_error", "missing"):
                cause = fault["msg"].removeprefix("Value error, ")
            else:
                cause = f"{fault['msg']}, not {fault['input']!r}"
            key = ".".join(map(str, (*where, *fault["loc"])))
            faults.append(f"{key}: {cause}" if key else cause)
        raise FairpipeError("; ".join(faults)) from None
