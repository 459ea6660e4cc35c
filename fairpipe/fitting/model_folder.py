"""The files in a model's folder, and checks on which folders saving may overwrite."""

import os
from collections.abc import Callable
from pathlib import Path

from fairpipe.errors import FairpipeError
from fairpipe.tables.strings import quoted

FORMAT = "fairpipe-model"
MANIFEST, WEIGHTS, SPLITS_FILE = "model.json", "weights.safetensors", "splits.csv"
_MODEL_FILES = {MANIFEST, WEIGHTS, SPLITS_FILE, "frontier.png", "card.md", "card.html", "card.json"}
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def has_manifest(folder: Path) -> bool:
    path = folder / MANIFEST
    return path.is_file() and f'"{FORMAT}"'.encode() in path.read_bytes()


def _model_files(folder: Path) -> set[str]:
    # Weights and a card also identify a model's folder, in case its manifest is damaged.
    has_card = (folder / WEIGHTS).exists() and (folder / "card.md").exists()
    return _MODEL_FILES if has_card or has_manifest(folder) else set()


def check_replaceable(
    folder: Path,
    expected_files: Callable[[Path], set[str]] = _model_files,
    whose: str = "a fairpipe model's",
) -> None:
    """Raise unless `folder` can be written, and is new or holds only `expected_files(folder)`."""
    if folder.is_dir():
        present = {entry.name for entry in folder.iterdir()} - _DESKTOP_FILES
        if foreign := sorted(present - expected_files(folder)):
            raise FairpipeError(
                f"{folder} holds files that are not {whose} ({quoted(foreign, 3)}), "
                "and saving would delete them. Give --out a new folder, or move them."
            )
    elif folder.exists():
        raise FairpipeError(f"{folder} is a file, and a model is a folder. Give --out a new name.")
    parent = next(ancestor for ancestor in folder.resolve().parents if ancestor.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise FairpipeError(f"cannot write in {parent}. Give --out a folder somewhere else.")


def refuse_inside(folder: Path, out: Path) -> None:
    if out.resolve().is_relative_to(folder.resolve()):
        raise FairpipeError(f"{out} is the saved model, or lies in it. Give --out a new folder.")
