"""Where a table's bytes are: a file, a folder, a pipe or an archive."""

import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from itertools import filterfalse
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from fairpipe.errors import FairpipeError
from fairpipe.storage import is_disk_full
from fairpipe.tables import limits
from fairpipe.tables.headers import listed
from fairpipe.tables.spellings import natural_order

STDIN = Path("-")
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<zip>PK(?:\x03\x04|\x05\x06))"
)
_HIDDEN_OR_FOLDER = re.compile(r"(^|/)\.[^./]|/$")
_OFFICE_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


class InputFile:
    """Its plain bytes lie at `local`: a temporary copy, if it was piped or compressed."""

    def __init__(self, path: Path) -> None:
        self.path = Path("stdin") if path == STDIN else path  # for messages
        self.local, self.suffix = path, path.suffix.lower()
        if path == STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                raise FairpipeError("- stands for stdin, but nothing is piped in. Name a file.")
            self.local = self._copied(sys.stdin.buffer)
        elif not path.exists():
            raise FairpipeError(
                f"{path} does not exist. Name a CSV, TSV, Parquet, Feather, JSON or xlsx file."
            )
        elif not path.is_file() and not path.is_dir():
            with path.open("rb") as pipe:
                self.local = self._copied(pipe)
        self._as_given = self.local
        if self.local.is_file() and (packing := self._packing()):
            self._unpack(packing)
            if self._packing():
                raise FairpipeError(f"{self.path} is compressed twice. Unpack it first.")

    def start(self) -> bytes:
        with self.local.open("rb") as file:
            return file.read(512)

    @cached_property
    def sha256(self) -> str:
        """Of the bytes as they came; for a folder, of each file's hash and name."""
        if not (given := self._as_given).is_dir():
            return _sha256(given)
        names = (file.relative_to(given).as_posix() for file in files_in(given))
        lines = (f"{_sha256(given / name)}  {name}\n" for name in names)
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()

    def check_unpacked_size(self, size: int) -> None:
        most = limits.MAX_PACKING_RATIO * self._as_given.stat().st_size
        if size > max(most, limits.ALWAYS_UNPACKED_BYTES):
            raise FairpipeError(
                f"{self.path} holds more than {limits.MAX_PACKING_RATIO} times its compressed "
                "size. If it really is a table, save it as a plain CSV or Parquet file."
            )

    def _packing(self) -> str | None:
        """A workbook is a zip file too, but not a packed table."""
        found = _PACKED.match(self.start())
        if found is None or found.lastgroup != "zip":
            return found.lastgroup if found else None
        with suppress(BadZipFile, OSError, RuntimeError, ValueError), ZipFile(self.local) as file:
            return None if _OFFICE_PARTS.intersection(file.namelist()) else "zip"
        return "zip" if self.suffix == ".zip" else None

    def _unpack(self, packing: str) -> None:
        self.suffix = Path(self.path.stem).suffix.lower() or self.suffix
        try:
            with self.local.open("rb") as packed, self._unpacking(packed, packing) as stream:
                self.local = self._copied(stream, is_unpacking=True)
        except (BadZipFile, EOFError, LZMAError, OSError, RuntimeError, zlib.error) as error:
            raise FairpipeError(
                f"{self.path} is compressed, and cannot be unpacked ({error}). Copy it again, or "
                "unpack it first."
            ) from None

    def _unpacking(self, packed: IO[bytes], packing: str) -> Any:
        if packing == "zstd":
            import pyarrow as pa

            return pa.input_stream(packed, compression="zstd")
        if packing != "zip":
            return import_module(packing).open(packed)
        archive = ZipFile(packed)
        names = list(filterfalse(_HIDDEN_OR_FOLDER.search, archive.namelist()))
        if len(names) != 1:
            raise FairpipeError(
                f"{self.path} holds {len(names):,} files ({listed(names, 4)}), where one table is "
                "expected. Unpack it, and name the one you mean."
            )
        self.suffix = Path(names[0]).suffix.lower()
        return archive.open(names[0])

    def _copied(self, stream: IO[bytes], is_unpacking: bool = False) -> Path:
        """A temporary file that lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="fairpipe-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        try:
            with (path := Path(folder, "input")).open("wb") as copy:
                while copy.write(stream.read(2**20)):
                    if is_unpacking:
                        self.check_unpacked_size(copy.tell())
        except OSError as error:
            if not is_disk_full(error):
                raise
            raise FairpipeError(
                f"no space left for a plain copy of {self.path}. Set TMPDIR to a larger disk."
            ) from None
        return path


def files_in(folder: Path) -> list[Path]:
    """In natural order, without those that writers hide, such as .crc and _SUCCESS."""

    def is_hidden(path: Path) -> bool:
        return any(part[0] in "._" and "=" not in part for part in path.relative_to(folder).parts)

    walk = os.walk(folder, followlinks=True)
    paths = sorted((Path(top, name) for top, _, names in walk for name in names), reverse=True)
    shown = {path.resolve(): path for path in paths if path.is_file() and not is_hidden(path)}
    return sorted(shown.values(), key=lambda path: natural_order(str(path)))


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse if writing an output would replace an input, or add to a folder that is one."""
    targets = list(filter(None, outputs))
    for given in filter(None, inputs):
        is_folder = given != STDIN and given.is_dir()
        files = [given, *files_in(given)] if is_folder else [given]
        same = {_identity(file) for file in files} - {None}
        around = set().union(*(_folders_around(file) for file in files if file != STDIN)) - {None}
        for output in targets:
            if (identity := _identity(output.absolute())) in same:
                clash = f"belongs to the input {given}" if is_folder else "is the input file"
            elif identity in around:
                clash = f"holds the input {given}"
            elif is_folder and _identity(given) in _folders_around(output):
                clash = f"lies inside the input {given}"
            else:
                continue
            raise FairpipeError(f"{output} {clash}, which must stay as it is. Name another output.")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of a file or folder; None for anything else."""
    with suppress(OSError, ValueError, AttributeError):  # it, or stdin, may not exist
        real = Path(os.path.realpath(path))
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else real.stat()
        if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _folders_around(path: Path) -> set[tuple[int, int] | None]:
    """The folders that hold a path and, if it is a link, those that hold its target."""
    holder = Path(os.path.realpath(path.parent)) / path.name
    real = Path(os.path.realpath(path))
    return set(map(_identity, {*real.parents, *(holder.parents if path.is_symlink() else ())}))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
