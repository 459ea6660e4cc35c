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
from fairpipe.encoders.given import PrecomputedParams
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

_MAX_ERRORS_SHOWN = 5


def _no_duplicates(values: list[int]) -> list[int]:
    if len(set(values)) < len(values):
        raise ValueError("an entry is repeated")
    return values


Seeds = Annotated[list[Seed], Field(min_length=1), AfterValidator(_no_duplicates)]  # one per repeat


def _named_encoder(encoder: Any) -> Any:
    return text_encoder(encoder).params if isinstance(encoder, str) else encoder


class SingleModelParams(Params):
    """`loss`: one method with fixed hyperparameters. Keys of other methods are ignored."""

    model_config = ConfigDict(extra="allow")
    method: str


class SweepParams(Params):
    """Which of the profile's grids a dataset searches on frozen features."""

    only: list[str] | None = None  # by default, all
    skip: list[str] = []
    grids: dict[str, Grids] = {}  # additions and overrides, by prefix of a setting's key


class FinetuneParams(Params):
    """Wang et al.'s runs, which fine-tune the encoder."""

    encoder: TokenEncoderParams
    training: TokenTrainingParams = TokenTrainingParams()
    grids: dict[str, Grids]  # by prefix of a setting's key
    relative: bool = False  # ε is a fraction of the perturbed vectors' mean norm, not a length
    # Among checkpoints within this of the baseline's dev accuracy, the lowest gap is chosen.
    tolerance: float = Field(default=0.02, ge=0, le=1)
    probes: dict[str, str] = {}  # by setting: the class whose vectors are probed for the group
    seeds: Seeds | None = None  # by default, the dataset's


class DatasetParams(Params):
    corpus: CorpusParams
    encoder: EncoderParams = PrecomputedParams()
    # Keys of the top-level `settings`, or inline settings. If empty, the corpus is used as it is.
    settings: list[Key] | dict[Key, SettingParams] = []
    training: TrainingParams = TrainingParams()  # only explicitly set keys override
    sweep: SweepParams = SweepParams()
    finetune: FinetuneParams | None = None
    repeats: PositiveInt | None = None  # how many of the profile's seeds to use; by default, all
    folds: int = Field(default=1, ge=1, le=BLOCKS)  # above 1, a repeat is a cross-validation
    section: str = ""  # the paper and corpus that it replicates, as in wang_bios
    same_corpus_as: Key | None = None  # the ranking counts both datasets as one corpus


class OwnDatasetParams(DatasetParams):
    corpus: TableParams
    # The encoder's params, or a name that `fit --encoder` accepts.
    encoder: Annotated[EncoderParams, BeforeValidator(_named_encoder)] = HashingParams(width=1024)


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
    loss: SingleModelParams | None = None
    own: dict[Key, OwnDatasetParams] = {}
    report: ReportParams = ReportParams()
    compute: ComputeParams = ComputeParams()
    settings: dict[Key, SettingParams] = {}
    active: ProfileParams  # the shared `datasets`, overridden by the profile and then the preset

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
        messages = []
        for detail in error.errors()[:_MAX_ERRORS_SHOWN]:
            if detail["type"] == "extra_forbidden":
                cause = "unknown key"
            elif detail["type"] in ("value_error", "missing"):
                cause = detail["msg"].removeprefix("Value error, ")
            else:
                cause = f"{detail['msg']}, not {detail['input']!r}"
            key = ".".join(map(str, (*where, *detail["loc"])))
            messages.append(f"{key}: {cause}" if key else cause)
        raise FairpipeError("; ".join(messages)) from None
