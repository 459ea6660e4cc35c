"""Finding a Hugging Face model: in a local folder, in the hub's cache, or on the hub."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from fairpipe.downloads import sha256_of
from fairpipe.encoders.base import BaseEncoderParams
from fairpipe.errors import FairpipeError
from fairpipe.storage import digest

_COMMIT = re.compile(r"[0-9a-f]{40}")
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes"]
_TOKENISER_FILES = ["tokenizer.json", "vocab.*", "*.model"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference
_T5_FAMILY = ("t5", "mt5", "umt5")


class HubModelParams(BaseEncoderParams):
    model: str  # a name on the hub, or a local folder
    revision: str | None = None  # a commit, tag or branch

    @classmethod
    def named(cls, name: str) -> Self:
        """From a folder, or from `model[@revision]`, pinned."""
        model, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
        return cls(model=model, revision=revision or None).pinned()

    @property
    def short_name(self) -> str:
        return Path(self.model).name

    def fetch(self) -> None:
        model_folder(self.model, self.revision)

    def pinned(self) -> Self:
        """A copy that will name the same weights at any later time and from any folder."""
        if Path(self.model).is_dir():
            return self.model_copy(update={"model": str(Path(self.model).resolve())})
        if self.revision and _COMMIT.fullmatch(self.revision):
            return self
        return self.model_copy(update={"revision": model_folder(self.model, self.revision).name})

    def weights_key(self) -> str:
        """The commit of a hub model, or the content of a local one."""
        folder = Path(self.model)
        if not folder.is_dir():
            return f"{self.model}@{self.pinned().revision}"
        files = _matching(folder, _SMALL_FILES + _WEIGHT_FILES)
        return digest({file.name: sha256_of(file) for file in files})


def model_folder(model: str, revision: str | None) -> Path:
    """A folder with the model's weights and tokeniser. The network is used only if need be."""
    if Path(model).is_dir():
        if not _is_complete(Path(model)):
            raise FairpipeError(
                f"{model} lacks config.json, a tokeniser or weights. "
                "Write both model and tokeniser there with save_pretrained."
            )
        return Path(model)

    from huggingface_hub import snapshot_download, try_to_load_from_cache

    with hub_errors(model, revision):
        config = try_to_load_from_cache(model, "config.json", revision=revision)
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        # Weights come last, so that a folder which has them has everything.
        for patterns in (_SMALL_FILES, *([weights] for weights in _WEIGHT_FILES)):
            found = snapshot_download(
                model, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
            if _is_complete(Path(found)):
                return Path(found)
        raise FileNotFoundError("it has no tokeniser or no PyTorch weights")


@contextmanager
def hub_errors(model: str, revision: str | None) -> Iterator[None]:
    """Turn a failed download into one message."""
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    except GatedRepoError as error:
        raise FairpipeError(
            f"the model {model} is gated. Accept its terms on its Hugging Face page, then log in "
            "with `hf auth login` or set HF_TOKEN."
        ) from error
    except Exception as error:  # the hub's client and its transports share no base class
        raise FairpipeError(
            f"cannot get the model {model} (revision {revision or 'main'}): {first_line(error)}. "
            "Check the name and the network, log in with `hf auth login` if it is private, or "
            "name a local folder that holds the model."
        ) from error


@contextmanager
def loading_errors(folder: Path) -> Iterator[None]:
    """Turn a failure to read a model's files into one message."""
    try:
        yield
    except Exception as error:  # each file format has errors of its own
        raise FairpipeError(
            f"cannot load the model in {folder}: {first_line(error)}. Delete it if it is damaged "
            "and get it again; models that need their own code are not supported."
        ) from error


def load_pretrained(
    model: str, revision: str | None, max_tokens: int = 0, *, frozen: bool = False
) -> tuple[Any, Any, int]:
    """The tokeniser, the float32 network, and how many of `max_tokens` it can read.

    No code from the model's files is run. With no `max_tokens`, only its embeddings are wanted.
    A `frozen` network may be a part of the model: T5's encoder without its decoder.
    """
    folder = model_folder(model, revision)

    import torch
    from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with loading_errors(folder):
        family = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        tokeniser = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        loader = AutoModelForTextEncoding if frozen and family in _T5_FAMILY else AutoModel
        network, report = loader.from_pretrained(
            folder,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if max_tokens and family == "dpr":
        raise FairpipeError(
            f"{model} is a DPR model, which gives no vectors for its tokens. Use its conversion, "
            "such as sentence-transformers/facebook-dpr-ctx_encoder-single-nq-base."
        )
    # transformers would fill these with random numbers. The pooler is never used.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise FairpipeError(f"the model in {folder} has no weights for {missing[0]}. Use another.")
    if max_tokens and loader is AutoModel and network.config.is_encoder_decoder:
        raise FairpipeError(f"{model} has a decoder. Choose an encoder such as BERT.")
    limit = min(max_tokens, tokeniser.model_max_length, _usable_positions(network) or max_tokens)
    return tokeniser, network.eval(), limit


def _usable_positions(network: Any) -> int | None:
    """None if the network has no limit."""
    positions = getattr(network.config, "max_position_embeddings", -1)
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa and its relatives number positions from here
    return positions if positions > 0 else None


def _is_complete(folder: Path) -> bool:
    if not (_matching(folder, ["config.json"]) and _matching(folder, _TOKENISER_FILES)):
        return False
    for index in _matching(folder, ["*.index.json"]):  # of weights in several files
        shards = json.loads(index.read_bytes())["weight_map"].values()
        if all((folder / shard).is_file() for shard in shards):
            return True
    return bool(_matching(folder, ["model.safetensors", "pytorch_model.bin"]))


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern) if file.is_file())


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
