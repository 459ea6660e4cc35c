"""Reads pickles of dicts, lists, strings and numbers, and refuses those that could run code."""

import pickle
from pathlib import Path
from typing import Any, NoReturn

from fairpipe.errors import FairpipeError


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which could run code")


def load_plain_pickle(file: Path) -> Any:
    try:
        with file.open("rb") as handle:
            return _PlainUnpickler(handle).load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise FairpipeError(
            f"{file} is not a pickle of plain data: {error}. Replace it with the published file."
        ) from error
