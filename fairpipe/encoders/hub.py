"""Finding a Hugging Face model's files: in a local folder, in the hub's cache, or on the hub."""

import json
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from fairpipe.encoders.base import BaseEncoderParams
from fairpipe.errors import FairpipeError, as_user_error
from fairpipe.storage import digest, sha256_of

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes"]
_TOKENISER_FILES = ["tokenizer.json", "vocab.*", "*.model"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


class HubModelParams(BaseEncoderParams):
    model: str  # a name on the hub, or a local folder
    revision: str | None = None  # a commit, tag or branch

    @classmethod
    def named(cls, name: str) -> Self:
        """Parse a folder or `model[@revision]`, resolving it to an absolute path or a commit."""
        if Path(name).is_dir():
            return cls(model=str(Path(name).resolve()))
        model, _, revision = name.partition("@")
        return cls(model=model, revision=cls(model=model, revision=revision or None).commit())

    @property
    def short_name(self) -> str:
        return Path(self.model).name

    @property
    def is_local(self) -> bool:
        return Path(self.model).is_dir()

    def commit(self) -> str:
        if self.revision and re.fullmatch(r"[0-9a-f]{40}", self.revision):
            return self.revision
        return self.folder().name

    def weights_key(self) -> str:
        """The commit of a model on the hub, or a hash of a local one."""
        if not self.is_local:
            return f"{self.model}@{self.commit()}"
        files = _matching(Path(self.model), _SMALL_FILES + _WEIGHT_FILES)
        return digest({file.name: sha256_of(file) for file in files})

    def fetch(self) -> None:
        self.folder()

    def folder(self) -> Path:
        """A folder with the model's weights and tokeniser. The network is used only if need be."""
        folder = Path(self.model) if self.is_local else self._snapshot()
        if not _is_complete(folder):
            raise FairpipeError(
                f"{self.model} lacks config.json, a tokeniser or PyTorch weights. Use a model "
                "that was saved, together with its tokeniser, by save_pretrained."
            )
        return folder

    def download_errors(self) -> AbstractContextManager[None]:
        return as_user_error(
            f"cannot get the model {self.model} (revision {self.revision or 'main'})",
            "Check the name and the network, or name a local folder that holds the model. For a "
            "gated or private model, log in with `hf auth login` or set HF_TOKEN.",
        )

    def _snapshot(self) -> Path:
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        with self.download_errors():
            config = try_to_load_from_cache(self.model, "config.json", revision=self.revision)
            if isinstance(config, str) and _is_complete(Path(config).parent):
                return Path(config).parent
            # Weights come last, so that a folder which has them has everything.
            for patterns in (_SMALL_FILES, _WEIGHT_FILES[:1], _WEIGHT_FILES[1:]):
                folder = snapshot_download(
                    self.model,
                    revision=self.revision,
                    allow_patterns=patterns,
                    ignore_patterns="*/*",
                )
                if _is_complete(Path(folder)):
                    break
        return Path(folder)


def _is_complete(folder: Path) -> bool:
    if not (_matching(folder, ["config.json"]) and _matching(folder, _TOKENISER_FILES)):
        return False
    for index in _matching(folder, ["*.index.json"]):  # the index of a sharded checkpoint
        with as_user_error(f"cannot read {index}", "Get the model again."):
            shards = json.loads(index.read_bytes())["weight_map"].values()
        if all((folder / shard).is_file() for shard in shards):
            return True
    return bool(_matching(folder, ["model.safetensors", "pytorch_model.bin"]))


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
