"""Reading a model's sentence-transformers config (its "recipe"): prompt, pooling, later layers."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fairpipe.encoders.hub import HubModelParams
from fairpipe.encoders.pretrained import MAX_TOKENS, quiet_loading
from fairpipe.errors import FairpipeError, as_user_error
from fairpipe.progress import say

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_MODULES = ("Pooling", "Normalize", "Dropout", "Dense", "LayerNorm")  # others could run code
# E5 needs a prompt that only its model card states.
_E5_PROMPT = "query: "
_E5_NAME = r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?"


@dataclass(frozen=True)
class Recipe:
    pooling: str  # cls, mean, or another of sentence-transformers' pooling modes
    prompt: str  # goes before every text
    lower_case: bool
    max_tokens: int


def declared_recipe(params: HubModelParams) -> Recipe | None:
    """The model's sentence-transformers settings, or None if it has no modules.json."""
    if not module_folders(params):
        return None
    model = load_sentence_transformer(params)
    pooling = next(module.pooling_mode for module in model if hasattr(module, "pooling_mode"))
    prompt = default_prompt(params, model)
    if not prompt and re.fullmatch(_E5_NAME, params.short_name):  # a copy of E5
        prompt = _E5_PROMPT
    if not prompt and params.is_local:
        say(
            f"{params.model} declares no prompt. If it needs one, as E5 does, set `prompts` and "
            "`default_prompt_name` in its config_sentence_transformers.json."
        )
    max_tokens = min(model.max_seq_length, MAX_TOKENS)
    return Recipe(str(pooling), prompt, model[0].do_lower_case, max_tokens)


def default_prompt(params: HubModelParams, model: "SentenceTransformer") -> str:
    if model.default_prompt_name:
        return model.prompts[model.default_prompt_name]
    return _E5_PROMPT if re.fullmatch(f"intfloat/{_E5_NAME}", params.model) else ""


def load_sentence_transformer(params: HubModelParams) -> "SentenceTransformer":
    """Load the model with sentence-transformers, in float32 on the CPU."""
    if not module_folders(params):
        raise FairpipeError(
            f"found no modules.json for {params.model}, so its declared pooling is unknown. Check "
            "the network or the folder, or set the encoder's pooling to mean or cls."
        )
    import torch
    from sentence_transformers import SentenceTransformer

    with quiet_loading(folder := params.folder()):
        return SentenceTransformer(
            str(folder),
            device="cpu",
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"dtype": torch.float32, "weights_only": True},
        ).eval()


def module_folders(params: HubModelParams) -> list[Path]:
    """The folders of the modules that follow the transformer. Downloads them if they are absent."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    folder, model = params.folder(), params.model
    commit = None if params.is_local else folder.name
    # Another program may have filled the hub's cache with only the transformer's files.
    if commit and try_to_load_from_cache(model, "modules.json", revision=commit) is None:
        with params.download_errors(), suppress(EntryNotFoundError):  # absent, or offline
            hf_hub_download(model, "modules.json", revision=commit)
    modules = _read_modules(folder)
    if commit and not all(_is_downloaded(kind, folder / path) for kind, path in modules):
        with params.download_errors():
            # The modules come last, so that a folder which has them has everything.
            snapshot_download(
                model, revision=commit, allow_patterns="*.json", ignore_patterns="*/*"
            )
            patterns = [f"{path}/*" for _, path in modules]
            snapshot_download(model, revision=commit, allow_patterns=patterns)
    return [folder / path for _, path in modules]


def _read_modules(folder: Path) -> list[tuple[str, str]]:
    """The class name and the subfolder of each module that follows the transformer."""
    if not (folder / "modules.json").is_file():
        return []
    with as_user_error(f"cannot read {folder}/modules.json", "Get the model again."):
        listing = json.loads((folder / "modules.json").read_bytes())
        # The library's classes have moved between its releases.
        kinds = [re.sub(r"^sentence_transformers\..*\.", "", entry["type"]) for entry in listing]
        paths = [entry["path"] for entry in listing]
    if kinds[:1] != ["Transformer"] or "Pooling" not in kinds or set(kinds[1:]) - set(_MODULES):
        raise FairpipeError(
            f"the model in {folder} declares the modules {', '.join(kinds)}. Only a Transformer "
            f"with Pooling and any of {', '.join(_MODULES[1:])} is supported. Use another model."
        )
    return list(zip(kinds, paths, strict=True))[1:]


def _is_downloaded(kind: str, folder: Path) -> bool:
    has_weights = any(folder.glob("*.safetensors")) or any(folder.glob("*.bin"))
    if kind in ("Dense", "LayerNorm") and not has_weights:
        return False
    return kind == "Normalize" or (folder / "config.json").is_file()  # Normalize has no files
