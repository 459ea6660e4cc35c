"""Opening an input, which may be a file, a folder, a pipe or an archive."""

import bz2
import gzip
import hashlib
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from fairpipe.errors import FairpipeError
from fairpipe.storage import sha256_of
from fairpipe.tables.spellings import natural_order
from fairpipe.tables.strings import quoted

STDIN = Path("-")
MAX_COMPRESSION_RATIO = 200
ALWAYS_DECOMPRESSED_BYTES = 250 * 10**6  # sorted labels compress a thousandfold
_OFFICE_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


def _open_zstandard(file: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.input_stream(file, compression="zstd")


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {  # by magic number
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": _open_zstandard,
}


class InputFile:
    """An input whose uncompressed bytes are at `local`: a temporary copy if piped or compressed."""

    def __init__(self, path: Path) -> None:
        self.path = Path("stdin") if path == STDIN else path  # for messages
        self.local = path
        if path == STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                raise FairpipeError("- stands for stdin, but nothing is piped in. Name a file.")
            self.local = self._copy(sys.stdin.buffer)
        elif not path.exists():
            raise FairpipeError(
                f"{path} does not exist. Name a CSV, TSV, Parquet, Feather, JSON or xlsx file."
            )
        elif not path.is_file() and not path.is_dir():
            with path.open("rb") as pipe:
                self.local = self._copy(pipe)
        self._original = self.local
        if self.local.is_dir():
            return
        try:
            with self.local.open("rb") as compressed:
                if decompressed := self._decompressed(compressed):
                    self.local = self._copy(decompressed, is_unpacking=True)
        except (BadZipFile, EOFError, lzma.LZMAError, OSError, RuntimeError, zlib.error) as error:
            raise FairpipeError(f"{self.path} cannot be read or unpacked ({error}).") from None

    def start(self) -> bytes:
        with self.local.open("rb") as file:
            return file.read(512)

    def has_suffix(self, *suffixes: str) -> bool:
        """Whether the name has one of the suffixes, even before a compression's (a.jsonl.gz)."""
        last = self.path.suffixes[-1 if self.local == self.path else -2 :]
        return any(suffix.lower() in suffixes for suffix in last)

    def is_parquet(self) -> bool:
        return self.start().startswith(b"PAR1\x15") or self.has_suffix(".parquet")

    def sha256(self) -> str:
        """The input's hash before decompression. A folder's covers its file hashes and names."""
        if not (original := self._original).is_dir():
            return sha256_of(original)
        names = (file.relative_to(original).as_posix() for file in files_in(original))
        lines = (f"{sha256_of(original / name)}  {name}\n" for name in names)
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()

    def check_unpacked_size(self, size: int) -> None:
        if size > max(
            MAX_COMPRESSION_RATIO * self._original.stat().st_size, ALWAYS_DECOMPRESSED_BYTES
        ):
            raise FairpipeError(
                f"{self.path} holds more than {MAX_COMPRESSION_RATIO} times its compressed size. "
                "If it really is a table, save it as a plain CSV or Parquet file."
            )

    def _decompressed(self, compressed: IO[bytes]) -> IO[bytes] | None:
        """A decompressed stream, or None if the file is uncompressed or is a workbook's zip."""
        start = self.start()
        for signature, decompress in _DECOMPRESSORS.items():
            if re.match(signature, start):
                return decompress(compressed)
        if not start.startswith(b"PK\x03\x04"):
            return None
        archive = ZipFile(compressed)
        if _OFFICE_PARTS.intersection(archive.namelist()):
            return None
        names = [name for name in archive.namelist() if not re.search(r"(^|/)\.[^./]|/$", name)]
        if len(names) != 1:  # folders and hidden files do not count
            raise FairpipeError(
                f"{self.path} holds {len(names):,} files ({quoted(names, 4)}), where one table is "
                "expected. Unpack it, and name the one you mean."
            )
        return archive.open(names[0])

    def _copy(self, stream: IO[bytes], is_unpacking: bool = False) -> Path:
        """Copy the stream to a temporary file, which is deleted with this object."""
        folder = tempfile.mkdtemp(prefix="fairpipe-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with (path := Path(folder, "input")).open("wb") as copy:
            while copy.write(stream.read(2**20)):
                if is_unpacking:
                    self.check_unpacked_size(copy.tell())
        return path


def files_in(folder: Path) -> list[Path]:
    """All files under the folder in natural order, except hidden ones such as .crc and _SUCCESS."""

    def is_hidden(path: Path) -> bool:
        return any(part[0] in "._" and "=" not in part for part in path.relative_to(folder).parts)

    walk = os.walk(folder, followlinks=True)
    paths = sorted((Path(top, name) for top, _, names in walk for name in names), reverse=True)
    unique = {path.resolve(): path for path in paths if path.is_file() and not is_hidden(path)}
    return sorted(unique.values(), key=lambda path: natural_order(str(path)))


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse if writing an output would replace an input, or add to a folder that is one."""
    for source, output in product(filter(None, inputs), filter(None, outputs)):
        files = [Path("/dev/stdin")] if source == STDIN else [source, *files_in(source)]
        # Protect the parent folders of both a symlink and its target.
        paths = [_real_path(file) for file in files] + [_real_path(source.parent) / source.name]
        if _is_among(output, files):
            clash = f"belongs to the input {source}" if source.is_dir() else "is the input file"
        elif source != STDIN and _is_among(output, {f for path in paths for f in path.parents}):
            clash = f"holds the input {source}"
        elif _is_among(source, _real_path(output).parents):
            clash = f"lies inside the input {source}"
        else:
            continue
        raise FairpipeError(f"{output} {clash}, which must stay as it is. Name another output.")


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether `path` is the same file or folder as one of `others`, following links."""
    path = _real_path(path)
    is_stored = path.is_file() or path.is_dir()
    return is_stored and any(other.exists() and path.samefile(other) for other in others)


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))
