"""Packaged sets of feed keys, one YAML file each."""

from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from feed_assets.config.fields import did_you_mean, invalid

_FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


@cache
def preset_keys(name: str) -> dict[str, Any]:
    if name not in (names := preset_names()):
        hint = did_you_mean(name, names) or f" The presets are {', '.join(names)}."
        raise invalid(f"{name!r} is not a preset.{hint}", "preset")
    keys: dict[str, Any] = YAML(typ="safe").load(_FOLDER / f"{name}.yaml")
    return keys


def with_preset(keys: dict[str, Any]) -> dict[str, Any]:
    """A feed's keys, laid over its preset's."""
    if keys.get("preset") is None:
        return keys
    preset = dict(preset_keys(str(keys["preset"]).lower()))
    if "url" in keys or "opml" in keys:
        preset.pop("url", None)
        preset.pop("history", None)
    if preset.get("reader") == "news" and isinstance(keys.get("columns"), dict):
        keys = keys | {"columns": preset["columns"] | keys["columns"]}
    return preset | keys
