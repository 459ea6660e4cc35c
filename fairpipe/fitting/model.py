"""The saved model: a folder of JSON and safetensors. docs/formats.md promises what stays."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from pydantic import PositiveFloat, ValidationError
from safetensors import SafetensorError

from fairpipe.auditing.question import Question
from fairpipe.errors import FairpipeError
from fairpipe.fitting.found import Decider, Found
from fairpipe.fitting.head import Head
from fairpipe.fitting.source import Source
from fairpipe.methods import all_methods
from fairpipe.methods.auto.model import CrossFitted
from fairpipe.schema import Params
from fairpipe.search.selection import Point
from fairpipe.storage import write_json
from fairpipe.tables.headers import listed
from fairpipe.training.token_standalone import StandaloneTransformer

FORMAT, FORMAT_VERSION = "fairpipe-model", 2
MANIFEST, WEIGHTS, SPLITS_FILE = "model.json", "weights.safetensors", "splits.csv"
CARD, FRONTIER = "card", "frontier"
_OWN_FILES = {MANIFEST, WEIGHTS, SPLITS_FILE, f"{FRONTIER}.png"}
_OWN_FILES |= {f"{CARD}.{end}" for end in ("md", "html", "json")}
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Choice(Params):
    """What was chosen and why, and the frontier from which `fairpipe choose` may pick again."""

    method: str
    config: dict[str, Any]
    reason: str
    infers_group: bool
    criterion: str
    positive: int | None
    gap_name: str
    max_gap: float | None
    frontier: tuple[Point, ...]

    @classmethod
    def of(cls, found: Found, question: Question) -> Self:
        return cls(
            method=found.method,
            config=found.config,
            reason=found.decision.reason,
            infers_group=found.infers_group,
            criterion=question.criterion.name,
            positive=question.criterion.positive,
            gap_name=question.criterion.label,
            max_gap=question.max_gap,
            frontier=found.frontier,
        )

    @property
    def point(self) -> int:
        """In `frontier`."""
        return int(self.config.get("point", 0))


class _Manifest(Params):
    format: str
    format_version: int
    input: Source
    classes: list[str]
    classes_are_text: bool
    temperature: PositiveFloat
    choice: Choice | None = None  # format 1 has none
    weights_sha256: str


@dataclass(frozen=True)
class Model:
    source: Source
    classes: list[str]
    classes_are_text: bool  # otherwise the training file typed them as numbers or booleans
    decider: Decider
    choice: Choice | None

    @property
    def typed_classes(self) -> list[Any]:
        try:
            if not self.classes_are_text:
                return [json.loads(name.lower()) for name in self.classes]
        except ValueError:  # dates, say, which are written as text
            pass
        return list(self.classes)

    @property
    def finetuned(self) -> StandaloneTransformer | None:
        return self.decider.finetuned if isinstance(self.decider, Head) else None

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
    def load(cls, folder: Path) -> Self:
        manifest = _read_manifest(folder)
        source, classes = manifest.input, manifest.classes
        weights = (folder / WEIGHTS).read_bytes() if (folder / WEIGHTS).is_file() else b""
        if hashlib.sha256(weights).hexdigest() != manifest.weights_sha256:
            raise _damaged(folder, f"{WEIGHTS} is missing, cut short or changed")
        decider: Decider
        try:
            arrays = safetensors.numpy.load(weights)
            if "blend.bias" in arrays:
                decider = CrossFitted.from_arrays(arrays)
            else:
                all_methods()  # their modules define the kinds of predictor
                reads_table = bool(source.features or source.sparse_width)
                decider = Head.unpacked(arrays, manifest.temperature, reads_table)
        except (SafetensorError, KeyError, TypeError):  # the last is skops' for an unsafe type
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
        present = {entry.name for entry in folder.iterdir()} - _DESKTOP_LITTER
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
