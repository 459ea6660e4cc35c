"""The saved model: a folder of JSON and safetensors. docs/formats.md says what is stable."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors.numpy
from pydantic import PositiveFloat, ValidationError
from safetensors import SafetensorError

from fairpipe.data.columns import InputColumns
from fairpipe.data.inputs import Inputs
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import criterion_named
from fairpipe.evaluation.goal import MIN_ROWS, Goal
from fairpipe.fitting import DEFAULT_METHOD, PLAIN_METHOD
from fairpipe.fitting.calibrated import CalibratedModel
from fairpipe.fitting.model_folder import FORMAT, MANIFEST, WEIGHTS, has_manifest
from fairpipe.methods.auto.model import AutoModel
from fairpipe.schema import Params
from fairpipe.search.choice import Candidate
from fairpipe.storage import write_json
from fairpipe.tables.bins import round_edges_like

if TYPE_CHECKING:
    from fairpipe.training.tokens.transformer import TransformerPredictor

FORMAT_VERSION = 3


class Choice(Params):
    """What was asked for, what was chosen and why. Nothing here depends on the test rows."""

    method: str
    config: dict[str, Any]
    reason: str
    infers_group: bool
    criterion: str
    positive: int | None
    gap_name: str
    max_gap: float | None
    frontier: tuple[Candidate, ...] = ()  # the candidates that `fairpipe choose` can pick from
    # Models saved in format 2 lack these fields.
    min_recall: float | None = None
    min_rows: int = MIN_ROWS
    verdict: str | None = None  # on held-out rows, for a model that had no test rows
    searched: str | None = None  # the method whose grid was searched
    encoder: str | None = None
    seed: int = 0

    @property
    def goal(self) -> Goal:
        bounds = {"max_gap": self.max_gap, "min_recall": self.min_recall}
        criterion = criterion_named(self.criterion, self.positive)
        return Goal(criterion=criterion, positive=self.positive, min_rows=self.min_rows, **bounds)

    @property
    def point(self) -> Candidate | None:
        """The chosen candidate of the frontier, if there is one."""
        return next((c for c in self.frontier if c.index == self.config.get("point", 0)), None)


class _Manifest(Params):
    format: str
    format_version: int
    input: InputColumns
    classes: list[str]
    classes_are_text: bool
    temperature: PositiveFloat
    choice: Choice | None = None  # format 1 has none
    weights_sha256: str


@dataclass(frozen=True)
class Model:
    columns: InputColumns
    classes: list[str]
    classes_are_text: bool  # False if they were numbers or booleans in the training file
    decider: AutoModel | CalibratedModel  # CalibratedModel for every method but `auto`
    choice: Choice | None  # format 1 has none

    @property
    def typed_classes(self) -> list[Any]:
        with suppress(ValueError):  # dates, say, stay text
            if not self.classes_are_text:
                return [json.loads(name.lower()) for name in self.classes]
        return list(self.classes)

    @property
    def finetuned(self) -> "TransformerPredictor | None":
        return self.decider.finetuned if isinstance(self.decider, CalibratedModel) else None

    @property
    def has_transformer(self) -> bool:
        encoder = self.columns.encoder
        return bool(self.finetuned or (encoder and encoder["params"]["kind"] != "hashing"))

    @property
    def thresholds(self) -> dict[str, float]:
        """Each group's lowest positive score, for a repair of one score with --use-group."""
        point, groups = self.choice and self.choice.point, self.columns.groups
        return dict(zip(groups.names, point.thresholds, strict=False)) if point and groups else {}

    @property
    def frontier_rows(self) -> list[dict[str, Any]]:
        chosen = self.choice and self.choice.point
        return [
            {"macro_f1": point.macro_f1, "gap": point.gap, "chosen": point is chosen}
            for point in (self.choice.frontier if self.choice else ())
        ]

    def decide(self, inputs: Inputs, device: str = "cpu") -> tuple[np.ndarray, np.ndarray]:
        """Return scores, whose argmax is the prediction, and probabilities: each [row, class]."""
        if isinstance(self.decider, CalibratedModel):
            return self.decider.decide(inputs, device)
        base, columns = inputs.scores, self.columns.scores
        if base is None or columns is None:
            return self.decider.decide(inputs)
        scores, probs = self.decider.decide(replace(inputs, scores=columns.logits(base)))
        if thresholds := list(self.thresholds.values()):
            excess = base[:, 0] - round_edges_like(base, np.array(thresholds))[inputs.groups]
            excess[excess == 0] = np.finfo(float).tiny
            scores = np.outer(excess, np.eye(2)[columns.positive])
        return scores, probs

    def with_rule(self, index: int, reason: str) -> Self:
        """Return a copy that uses `auto`'s decision rule number `index`."""
        assert self.choice is not None and isinstance(self.decider, AutoModel)
        changes = {
            "method": DEFAULT_METHOD if index else PLAIN_METHOD,
            "config": {"point": index} if index else {},
            "reason": reason,
        }
        choice = self.choice.model_copy(update=changes)
        return replace(self, decider=replace(self.decider, point=index), choice=choice)

    def write_into(self, folder: Path) -> None:
        weights = safetensors.numpy.save(self.decider.packed())
        (folder / WEIGHTS).write_bytes(weights)
        manifest = _Manifest(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            input=self.columns,
            classes=self.classes,
            classes_are_text=self.classes_are_text,
            temperature=self.decider.temperature
            if isinstance(self.decider, CalibratedModel)
            else 1.0,
            choice=self.choice,
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )
        write_json(folder / MANIFEST, manifest.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str] = ()) -> Self:
        """Read a model. `trusted` names extra types that skops may load in a wrapped estimator."""
        manifest = _read_manifest(folder)
        columns, classes = manifest.input, manifest.classes
        weights = (folder / WEIGHTS).read_bytes() if (folder / WEIGHTS).is_file() else b""
        if hashlib.sha256(weights).hexdigest() != manifest.weights_sha256:
            raise _damaged(folder, f"{WEIGHTS} is missing, cut short or changed")
        decider: AutoModel | CalibratedModel
        try:
            arrays = safetensors.numpy.load(weights)
            if "blend.bias" in arrays:
                decider = AutoModel.from_arrays(arrays, trusted)
            else:
                reads_table = bool(columns.features or columns.sparse_width)
                decider = CalibratedModel.unpacked(arrays, manifest.temperature, reads_table)
        except (SafetensorError, KeyError):
            raise _damaged(folder, f"{WEIGHTS} does not hold a classifier") from None
        if len(decider.bias if isinstance(decider, CalibratedModel) else decider.blend.bias) != len(
            classes
        ):
            raise _damaged(folder, f"{MANIFEST} and {WEIGHTS} disagree on the number of classes")
        model = cls(columns, classes, manifest.classes_are_text, decider, manifest.choice)
        if isinstance(decider, AutoModel) and model.choice and model.choice.frontier:
            return model.with_rule(decider.point, model.choice.reason)  # renumbers format 2's point
        return model


def _read_manifest(folder: Path) -> _Manifest:
    if not has_manifest(folder) and not (folder / WEIGHTS).is_file():
        raise FairpipeError(
            f"{folder} is not a saved model. Name the folder that `fairpipe fit --out` wrote."
        )
    try:
        values = json.loads((folder / MANIFEST).read_bytes())
        is_newer = values["format_version"] > FORMAT_VERSION
        if values["format_version"] == 1:
            values["input"] = _columns_of_format_1(values["input"])
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        raise _damaged(folder, f"{MANIFEST} is missing, cut short or changed") from None
    if is_newer:
        raise FairpipeError(
            f"{folder} has format {values['format_version']}, and this fairpipe reads up to "
            f"{FORMAT_VERSION}. Upgrade fairpipe."
        )
    try:
        return _Manifest.model_validate(values)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise _damaged(folder, f"{MANIFEST} has no valid {field}") from None


def _columns_of_format_1(old: dict[str, Any]) -> dict[str, Any]:
    if old["kind"] == "text":
        encoder = {"params": old["encoder"], "weights": old["encoder_weights"]}
        return {"texts": [old["column"]], "encoder": encoder}
    features = [{"name": name, "width": width} for name, width in old["columns"].items()]
    return {"features": features, "rejects_missing": True}


def _damaged(folder: Path, cause: str) -> FairpipeError:
    return FairpipeError(f"the model in {folder} is damaged: {cause}. Copy it or fit it again.")
