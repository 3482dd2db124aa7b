"""Packaged sets of feed keys, one YAML file each."""

from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from feed_assets.config.fields import did_you_mean, invalid
from feed_assets.config.mapping import both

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
    """A feed's keys, laid over its preset's, less those of the preset's that they leave without meaning."""
    if keys.get("preset") is None:
        return keys
    preset = dict(preset_keys(str(keys["preset"]).lower()))
    if "url" in keys or "opml" in keys:
        preset.pop("url", None)
        preset.pop("history", None)
    if keys.get("date", "") is None:
        preset.pop("history", None)
    if keys.get("where") or "rows" in keys:
        preset.pop("checks", None)  # they count all of the publisher's rows
    if isinstance(columns := keys.get("columns"), dict):
        if preset.get("reader") == "news":
            keys = keys | {"columns": preset["columns"] | columns}
        else:
            preset = _for_other_columns(preset, columns, "date" in keys)
    if preset.get("where") and isinstance(keys.get("where"), str):
        keys = keys | {"where": both(preset["where"], keys["where"])}  # the preset's keeps out non-rates
    return preset | keys


def _for_other_columns(preset: dict[str, Any], columns: dict[Any, Any], has_date: bool) -> dict[str, Any]:
    """What still holds of a preset whose columns are replaced. Names carry over in any letter case."""
    kept = {key: value for key, value in preset.items() if key not in ("layouts", "where", "key", "watch")}
    stored = {
        str(name).lower(): name
        for name, column in columns.items()
        if not (isinstance(column, dict) and column.get("hidden"))
    }
    types = {name: str(keys.get("type")).lower() for name, keys in columns.items() if isinstance(keys, dict)}
    dates = [name for name in stored.values() if types.get(name) == "date"]
    kept["date"] = stored.get(preset["date"], dates[0] if len(dates) == 1 else None)
    if dates and not kept["date"] and not has_date:
        raise invalid(f"Say which of {', '.join(dates)} is the partition column.", "date")
    if "layouts" in preset or not (kept["date"] or has_date):
        kept.pop("history", None)
    if all(name in stored for name in preset["key"]):
        kept["key"] = [stored[name] for name in preset["key"]]
        watched = stored.get(preset["watch"]["column"])
        if types.get(watched, "").startswith(("decimal", "double")):
            kept["watch"] = {key: stored.get(name) for key, name in preset["watch"].items()}
    return kept
