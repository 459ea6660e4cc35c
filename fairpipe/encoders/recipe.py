"""A model's recipe: how its authors turn a text into a vector, in sentence-transformers' files."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairpipe.encoders.hub import hub_errors, load_pretrained, loading_errors, model_folder
from fairpipe.errors import FairpipeError
from fairpipe.storage import digest

_MAX_TOKENS = 8192  # attention over more takes gigabytes for one text
_MODULES_WITH_WEIGHTS = ("Dense", "LayerNorm")
_MODULES = ("Pooling", "Normalize", "Dropout", *_MODULES_WITH_WEIGHTS)

# E5 needs a prompt that only its model card states. A copy is known by its name or its weights.
_E5_PROMPT = "query: "
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")
_E5_SMALL_V2 = "e71e9365ee54c65f2b0a98bf7822ca95"  # the digest of its first token's embedding


@dataclass(frozen=True)
class Recipe:
    pooling: str  # cls, mean, or another of sentence-transformers' pooling modes
    prompt: str  # goes before every text
    lower_case: bool
    max_tokens: int  # what the model really reads


def declared_recipe(model: str, revision: str | None) -> Recipe | None:
    """None if the model declares no recipe."""
    if not declared_modules(model, revision):
        return None
    _, network, limit = load_pretrained(model, revision, _MAX_TOKENS, frozen=True)
    modules = load_sentence_transformer(model, revision)
    first_embedding = network.get_input_embeddings().weight[0].detach().numpy()
    is_e5 = _E5_NAME.fullmatch(Path(model).name) or digest(first_embedding) == _E5_SMALL_V2
    [pooling, *_] = (step.pooling_mode for step in modules if hasattr(step, "pooling_mode"))
    return Recipe(
        pooling=pooling if isinstance(pooling, str) else "+".join(pooling),
        prompt=default_prompt(model, modules) or (_E5_PROMPT if is_e5 else ""),
        lower_case=modules[0].do_lower_case,
        max_tokens=min(limit, modules.max_seq_length),
    )


def default_prompt(model: str, modules: Any) -> str:
    if modules.default_prompt_name:
        return modules.prompts[modules.default_prompt_name]
    owner, _, name = model.partition("/")
    return _E5_PROMPT if owner == "intfloat" and _E5_NAME.fullmatch(name) else ""


def load_sentence_transformer(model: str, revision: str | None) -> Any:
    """A float32 `SentenceTransformer` on the CPU."""
    if not declared_modules(model, revision):
        raise FairpipeError(
            f"found no modules.json for {model}, so its declared pooling is unknown. Check the "
            "network or the folder, or set the encoder's pooling to mean or cls."
        )
    import torch
    from sentence_transformers import SentenceTransformer

    folder = model_folder(model, revision)
    with loading_errors(folder):
        return SentenceTransformer(
            str(folder),
            device="cpu",
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"dtype": torch.float32, "weights_only": True},
        ).eval()


def declared_modules(model: str, revision: str | None) -> list[Path]:
    """The folders of the modules that follow the transformer. Downloads them if they are absent."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    folder = model_folder(model, revision)
    commit = None if Path(model).is_dir() else folder.name
    # Another program may have filled the hub's cache with only the transformer's files.
    if commit and try_to_load_from_cache(model, "modules.json", revision=commit) is None:
        with hub_errors(model, commit), suppress(EntryNotFoundError):  # absent, or offline
            hf_hub_download(model, "modules.json", revision=commit)
    modules = _read_modules(folder)
    if commit and not all(_is_downloaded(kind, folder / path) for kind, path in modules):
        with hub_errors(model, commit):
            # The modules come last, so that a folder which has them has everything.
            snapshot_download(
                model, revision=commit, allow_patterns="*.json", ignore_patterns="*/*"
            )
            patterns = [f"{path}/*" for _, path in modules]
            snapshot_download(model, revision=commit, allow_patterns=patterns)
    return [folder / path for _, path in modules]


def _read_modules(folder: Path) -> list[tuple[str, str]]:
    """The class and subfolder of each. Other classes are refused, since they could run code."""
    if not (folder / "modules.json").is_file():
        return []
    with loading_errors(folder):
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
    if kind in _MODULES_WITH_WEIGHTS and not has_weights:
        return False
    return kind == "Normalize" or (folder / "config.json").is_file()
