"""Reading params.yaml, and saying by name what is wrong with it."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from fairpipe.errors import FairpipeError
from fairpipe.experiment.params import PipelineParams

_SHOWN_FAULTS = 5


def default_params_file() -> Path:
    """A wheel carries the checkout's params.yaml beside this module."""
    packaged = Path(__file__).with_name("params.yaml")
    return packaged if packaged.exists() else Path(__file__).parents[2] / "params.yaml"


def load_params(path: Path | None = None, profile: str | None = None) -> PipelineParams:
    """With the preset applied. A file with no `presets` key lists changes to the default."""
    path = path or default_params_file()
    values = read_yaml(path)
    if "presets" not in values:
        values = merged(read_yaml(default_params_file()), values)
    if profile:
        values["profile"] = profile
    try:
        params = PipelineParams.model_validate(values)
        preset = {"profiles": {params.profile: params.presets[params.preset]}}
        return PipelineParams.model_validate(merged(values, preset))
    except ValidationError as error:
        raise FairpipeError(f"{path}: {describe(error)}") from None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged key by key, unless their `kind` changes. A null removes its key."""
    result = dict(base)
    for key, value in changes.items():
        old = result.get(key)
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(old, dict):
            same_kind = value.get("kind", old.get("kind")) == old.get("kind")
            result[key] = merged(old, value) if same_kind else value
        else:
            result[key] = value
    return result


def describe(error: ValidationError, *where: str) -> str:
    faults = []
    for fault in error.errors()[:_SHOWN_FAULTS]:
        key = ".".join(map(str, (*where, *fault["loc"])))
        if fault["type"] == "extra_forbidden":
            cause = "unknown key"
        elif fault["type"] in ("value_error", "missing"):
            cause = fault["msg"].removeprefix("Value error, ")
        else:
            cause = f"{fault['msg']}, not {fault['input']!r}"
        faults.append(f"{key}: {cause}" if key else cause)
    return "; ".join(faults)


class _NoRepeatsLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """PyYAML would silently keep the last of two equal keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _NoRepeatsLoader)
    except yaml.YAMLError as error:
        raise FairpipeError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise FairpipeError(f"{path} must hold keys and values, as params.yaml does")
    return values
