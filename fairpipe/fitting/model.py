"""The saved model: a folder of JSON and safetensors. docs/formats.md promises what stays."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from pydantic import PositiveFloat, ValidationError
from safetensors import SafetensorError

from fairpipe.data.inputs import Inputs
from fairpipe.data.source import InputColumns
from fairpipe.errors import FairpipeError
from fairpipe.evaluation.criteria import criterion_named
from fairpipe.evaluation.goal import MIN_ROWS, Goal
from fairpipe.fitting import DEFAULT_METHOD, PLAIN_METHOD
from fairpipe.fitting.head import Head
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.schema import Params
from fairpipe.search.choice import Candidate
from fairpipe.storage import write_json
from fairpipe.tables.bins import as_precise_as
from fairpipe.tables.headers import listed

FORMAT, FORMAT_VERSION = "fairpipe-model", 3
MANIFEST, WEIGHTS, SPLITS_FILE = "model.json", "weights.safetensors", "splits.csv"
CARD, FRONTIER_FIGURE = "card", "frontier.png"
_OWN_FILES = {MANIFEST, WEIGHTS, SPLITS_FILE, FRONTIER_FIGURE}
_OWN_FILES |= {f"{CARD}.{end}" for end in ("md", "html", "json")}
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Choice(Params):
    """What was asked for, what was chosen and why. No test row has a part in it."""

    method: str
    config: dict[str, Any]
    reason: str
    infers_group: bool
    criterion: str
    positive: int | None
    gap_name: str
    max_gap: float | None
    frontier: tuple[Candidate, ...] = ()  # from which `fairpipe choose` may pick again
    # Format 2 lacks these.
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
        return self.frontier[self.config.get("point", 0)] if self.frontier else None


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
    source: InputColumns
    classes: list[str]
    classes_are_text: bool  # otherwise the training file typed them as numbers or booleans
    decider: CrossFitted | Head
    choice: Choice | None  # format 1 has none

    @property
    def typed_classes(self) -> list[Any]:
        try:
            if not self.classes_are_text:
                return [json.loads(name.lower()) for name in self.classes]
        except ValueError:  # dates, say, which are written as text
            pass
        return list(self.classes)

    @property
    def finetuned(self) -> Any:
        """Its fine-tuned transformer, or None."""
        return self.decider.finetuned if isinstance(self.decider, Head) else None

    @property
    def has_transformer(self) -> bool:
        encoder = self.source.encoder
        return bool(self.finetuned or (encoder and encoder["params"]["kind"] != "hashing"))

    @property
    def thresholds(self) -> dict[str, float]:
        """By group, for a repair of one score that is given the group. A score this high passes."""
        point, groups = self.choice and self.choice.point, self.source.groups
        return dict(zip(groups.names, point.thresholds, strict=False)) if point and groups else {}

    @property
    def frontier_rows(self) -> list[dict[str, Any]]:
        chosen = self.choice and self.choice.point
        return [
            {"macro_f1": point.macro_f1, "gap": point.gap, "chosen": point is chosen}
            for point in (self.choice.frontier if self.choice else ())
        ]

    def decide(self, inputs: Inputs, device: str = "cpu") -> tuple[np.ndarray, np.ndarray]:
        """Scores, whose largest is the prediction, and probabilities: each [row, class]."""
        if isinstance(self.decider, Head):
            return self.decider.decide(inputs, device)
        given, columns = inputs.scores, self.source.scores
        if given is None or columns is None:
            return self.decider.decide(inputs)
        scores, chances = self.decider.decide(replace(inputs, scores=columns.logits(given)))
        if thresholds := list(self.thresholds.values()):
            over = given[:, 0] - as_precise_as(given, np.array(thresholds))[inputs.groups]
            over[over == 0] = np.finfo(float).tiny
            scores = np.outer(over, np.eye(2)[columns.positive])
        return scores, chances

    def at(self, rule: int, reason: str) -> Self:
        """The same model at another point of its frontier."""
        assert self.choice is not None and isinstance(self.decider, CrossFitted)
        place = [point.rule for point in self.choice.frontier].index(rule)
        changes = {
            "method": DEFAULT_METHOD if place else PLAIN_METHOD,
            "config": {"point": place} if place else {},
            "reason": reason,
        }
        choice = self.choice.model_copy(update=changes)
        return replace(self, decider=replace(self.decider, point=rule), choice=choice)

    def write_into(self, folder: Path) -> None:
        weights = safetensors.numpy.save(self.decider.packed())
        (folder / WEIGHTS).write_bytes(weights)
        manifest = _Manifest(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            input=self.source,
            classes=self.classes,
            classes_are_text=self.classes_are_text,
            temperature=self.decider.temperature if isinstance(self.decider, Head) else 1.0,
            choice=self.choice,
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )
        write_json(folder / MANIFEST, manifest.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str] = ()) -> Self:
        """`trusted` names the types in a wrapped estimator that skops would not open by itself."""
        manifest = _read_manifest(folder)
        source, classes = manifest.input, manifest.classes
        weights = (folder / WEIGHTS).read_bytes() if (folder / WEIGHTS).is_file() else b""
        if hashlib.sha256(weights).hexdigest() != manifest.weights_sha256:
            raise _damaged(folder, f"{WEIGHTS} is missing, cut short or changed")
        decider: CrossFitted | Head
        try:
            arrays = safetensors.numpy.load(weights)
            if "blend.bias" in arrays:
                decider = CrossFitted.from_arrays(arrays, trusted)
            else:
                reads_table = bool(source.features or source.sparse_width)
                decider = Head.unpacked(arrays, manifest.temperature, reads_table)
        except (SafetensorError, KeyError):
            raise _damaged(folder, f"{WEIGHTS} does not hold a classifier") from None
        if len(decider.bias if isinstance(decider, Head) else decider.blend.bias) != len(classes):
            raise _damaged(folder, f"{MANIFEST} and {WEIGHTS} disagree on the number of classes")
        return cls(source, classes, manifest.classes_are_text, decider, manifest.choice)


def _model_files(folder: Path) -> set[str]:
    # The card shows a model for what it is even when its manifest is damaged.
    has_card = (folder / WEIGHTS).exists() and (folder / f"{CARD}.md").exists()
    return _OWN_FILES if has_card or _claims_format(folder / MANIFEST) else set()


def check_replaceable(
    folder: Path,
    own_files: Callable[[Path], set[str]] = _model_files,
    whose: str = "a fairpipe model's",
) -> None:
    """A model may take the place of nothing, of an empty folder, or of another of its kind."""
    if folder.is_dir():
        present = {entry.name for entry in folder.iterdir()} - _DESKTOP_FILES
        if foreign := sorted(present - own_files(folder)):
            raise FairpipeError(
                f"{folder} holds files that are not {whose} ({listed(foreign, 3)}), "
                "and saving would delete them. Give --out a new folder, or move them."
            )
    elif folder.exists():
        raise FairpipeError(f"{folder} is a file, and a model is a folder. Give --out a new name.")
    parent = next(above for above in folder.resolve().parents if above.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise FairpipeError(f"cannot write in {parent}. Give --out a folder somewhere else.")


def refuse_inside(folder: Path, out: Path) -> None:
    if out.resolve().is_relative_to(folder.resolve()):
        raise FairpipeError(f"{out} is the saved model, or lies in it. Give --out a new folder.")


def _claims_format(manifest: Path) -> bool:
    return manifest.is_file() and f'"{FORMAT}"'.encode() in manifest.read_bytes()


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    if not _claims_format(path) and not (folder / WEIGHTS).is_file():
        raise FairpipeError(
            f"{folder} is not a saved model. Name the folder that `fairpipe fit --out` wrote."
        )
    try:
        values = json.loads(path.read_bytes())
        is_newer = values["format_version"] > FORMAT_VERSION
        if values["format_version"] == 1:
            values["input"] = _source_of_format_1(values["input"])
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


def _source_of_format_1(old: dict[str, Any]) -> dict[str, Any]:
    if old["kind"] == "text":
        encoder = {"params": old["encoder"], "weights": old["encoder_weights"]}
        return {"texts": [old["column"]], "encoder": encoder}
    features = [{"name": name, "width": width} for name, width in old["columns"].items()]
    return {"features": features, "refuses_gaps": True}


def _damaged(folder: Path, cause: str) -> FairpipeError:
    return FairpipeError(f"the model in {folder} is damaged: {cause}. Copy it or fit it again.")
