"""Reading params.yaml as dicts. `make report` needs nothing more, so this imports little."""

from pathlib import Path
from typing import Any

import yaml

from fairpipe.errors import FairpipeError


def default_params_file() -> Path:
    """The params.yaml that a wheel installs beside this module, or else the checkout's."""
    packaged = Path(__file__).with_name("params.yaml")
    return packaged if packaged.exists() else Path(__file__).parents[2] / "params.yaml"


def read_params(path: Path) -> dict[str, Any]:
    """Read a params file. One without a `presets` key is merged over the default file."""
    values = read_yaml(path)
    return values if "presets" in values else merged(read_yaml(default_params_file()), values)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge mappings recursively, but replace one whose `kind` changes. A null removes its key."""
    result = dict(base)
    for key, value in changes.items():
        old = result.get(key)
        if value is None and key in result:
            del result[key]
        elif isinstance(value, dict) and isinstance(old, dict):
            same_kind = value.get("kind", old.get("kind")) == old.get("kind")
            result[key] = merged(old, value) if same_kind else value
        else:
            result[key] = value
    return result


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects duplicate keys, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise FairpipeError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise FairpipeError(f"{path} must hold keys and values, as params.yaml does")
    return values
