"""A factory's pipelines, datasets, linked services and triggers, from its JSON files."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feed_assets.errors import FeedAssetsError

Json = dict[str, Any]

_IRRELEVANT = ("MappingDataFlow", "WranglingDataFlow", "Flowlet", "Managed", "SelfHosted")


@dataclass
class Factory:
    """Each part's `properties`, by its name in lower case, since Data Factory ignores case."""

    pipelines: dict[str, Json] = field(default_factory=dict)
    datasets: dict[str, Json] = field(default_factory=dict)
    services: dict[str, Json] = field(default_factory=dict)
    triggers: dict[str, Json] = field(default_factory=dict)
    global_parameters: Json = field(default_factory=dict)

    def add(self, part: Json) -> None:
        properties = part.get("properties", part)  # the Azure CLI leaves that level out
        if not isinstance(properties, dict) or properties.get("type") in _IRRELEVANT:
            return
        # A deployment template says [concat(parameters('factoryName'), '/Name')].
        name = re.sub(r"^\[concat\(.*'/(.*)'\)\]$", r"\1", str(part.get("name", "unnamed")))
        if isinstance(parameters := properties.get("globalParameters"), dict):
            self.global_parameters |= parameters
        for mark, parts in (
            ("activities", self.pipelines),
            ("linkedServiceName", self.datasets),
            ("pipelines", self.triggers),
            ("pipeline", self.triggers),
            ("typeProperties", self.services),
        ):
            if mark in properties:
                named = properties | {"name": name}
                if parts.setdefault(name.lower(), named) != named:
                    raise ValueError(f"another file has a different {name}. Import one factory at a time")
                break


def read_factory(paths: Sequence[Path]) -> Factory:
    factory = Factory()
    for file in _files(paths):
        try:
            document = json.loads(file.read_bytes())
            for part in _parts(document):
                if isinstance(part, dict):
                    factory.add(part)
        except json.JSONDecodeError as error:
            raise FeedAssetsError(f"{file}, line {error.lineno}: it is not JSON: {error.msg}.") from None
        except UnicodeError:
            raise FeedAssetsError(f"{file}: it is not JSON in UTF-8 or UTF-16. Save it as UTF-8.") from None
        except (OSError, ValueError, RecursionError) as error:
            raise FeedAssetsError(f"{file}: it cannot be read: {error}.") from None
    if not factory.pipelines:
        raise FeedAssetsError(f"There is no Data Factory pipeline in {', '.join(map(str, paths))}.")
    return factory


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        for file in sorted(path.rglob("*.[jJ][sS][oO][nN]")):
            if not any(part.startswith(".") or part == "node_modules" for part in file.relative_to(path).parts):
                yield file


def _parts(document: Any) -> Any:
    if isinstance(document, dict) and isinstance(document.get("resources"), list):
        return _deployed(document["resources"], document)
    return document if isinstance(document, list) else [document]


def _deployed(value: Any, template: Any) -> Any:
    """The value with a deployment template's parameters filled in. Its secrets have no default."""
    if isinstance(value, dict):
        return {key: _deployed(each, template) for key, each in value.items()}
    if isinstance(value, list):
        return [_deployed(each, template) for each in value]
    if isinstance(value, str) and (found := re.fullmatch(r"\[parameters\('([^']+)'\)\]", value)):
        default = template.get("parameters", {}).get(found[1], {}).get("defaultValue")
        return default or {"type": "SecureString", "secretName": found[1]}
    return value[1:] if isinstance(value, str) and value.startswith("[[") else value  # a template's escape
