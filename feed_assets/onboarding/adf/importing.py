"""`import-adf`: walk each pipeline, and gather its copies into one feeds.yaml."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from feed_assets.config import Export, Feed, validate
from feed_assets.config.env import REFERENCE
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.onboarding.adf.copies import Copy
from feed_assets.onboarding.adf.expressions import Scope
from feed_assets.onboarding.adf.factory import Factory, Json, read_factory
from feed_assets.onboarding.proposal import SECRET, Proposal, slug, unused

_NEEDLESS = ("Wait", "SetVariable", "GetMetadata")  # a schedule, an expression and a glob do their work


def import_factory(paths: Sequence[Path]) -> Proposal:
    return _Importer(read_factory(paths)).run()


def _inner(activity: Json) -> list[Json]:
    settings = activity.get("typeProperties") or {}
    holders = [settings, *(settings.get("cases") or ())]
    keys = ("activities", "ifTrueActivities", "ifFalseActivities", "defaultActivities")
    return [each for holder in holders for key in keys for each in holder.get(key) or ()]


def _all(activities: list[Json]) -> Iterator[Json]:
    for activity in activities:
        yield activity
        yield from _all(_inner(activity))


class _Importer:
    def __init__(self, factory: Factory) -> None:
        self._factory, self._proposal = factory, Proposal()
        self._reasons: dict[str, tuple[str, Any]] = {}
        self._seen: set[str] = set()
        self._alike: dict[str, Json] = {}  # each feed, by all of its keys but its url

    def run(self) -> Proposal:
        # A pipeline that another calls gets its parameters from there, so callers go first.
        calls = Counter[str]()
        pipelines = self._factory.pipelines
        for pipeline in pipelines.values():
            with _shape_of(pipeline):
                calls.update(filter(None, map(_callee, _all(pipeline["activities"]))))
        for name in sorted(pipelines, key=lambda name: name in calls):
            if name not in self._seen:
                with _shape_of(pipelines[name]):
                    self._pipeline(pipelines[name], None, Scope("", reasons=self._reasons), ())
        keys = self._proposal.keys
        if not keys["feeds"] and not keys["exports"]:
            names = ", ".join(pipeline["name"] for pipeline in pipelines.values())
            raise FeedAssetsError(f"There is no copy from XML, or with FOR XML, in {names}.")
        for trigger in self._factory.triggers.values():
            self._proposal.todo(f"The trigger {trigger['name']} is not carried over: set `poll` or `schedule`.")
        for kind, parts in keys.items():
            for name, part in parts.items():
                self._finish(kind, name, part)
        return self._proposal

    def _pipeline(self, pipeline: Json, given: Json | None, caller: Scope, callers: tuple[str, ...]) -> None:
        name = pipeline["name"]
        self._seen.add(name.lower())
        shared = caller.parameters({"name": "global", "parameters": self._factory.global_parameters})
        run = {"parameters": caller.parameters(pipeline, given), "globalParameters": shared, "Pipeline": name}
        scope = Scope(name, {"pipeline": run}, _variables(pipeline), self._reasons)
        self._activities(pipeline["activities"], scope, (*callers, name))

    def _activities(self, activities: list[Json], outer: Scope, pipelines: tuple[str, ...]) -> None:
        for activity in activities:
            kind, settings = activity.get("type"), activity.get("typeProperties") or {}
            scope, label = outer.within(activity["name"]), f"{pipelines[-1]}: {activity['name']} ({kind})"
            callee = self._factory.pipelines.get(_callee(activity))
            if activity.get("state") == "Inactive":
                self._proposal.todo(f"{label} is inactive, and is left out.")
            elif kind == "Copy" and (copy := Copy(activity, self._factory, scope)).kind:
                self._add(copy, activity["name"], pipelines[-1])
            elif kind == "ForEach":
                for item in self._items(settings["items"], scope, label):
                    self._activities(_inner(activity), scope.within(scope.owner, item=item), pipelines)
            elif callee and callee["name"] not in pipelines:
                self._pipeline(callee, settings.get("parameters"), scope, pipelines)
            elif inner := _inner(activity):
                self._proposal.todo(f"{label}: its condition is not carried over, but every copy in it is.")
                self._activities(inner, scope, pipelines)
            elif kind not in _NEEDLESS:
                self._proposal.todo(f"{label} is not carried over.")

    def _items(self, expression: Any, scope: Scope, label: str) -> list[Any]:
        items = scope.value(expression, "items")
        if isinstance(items, list) and items:
            return items
        if "childitems" in str(expression).lower():  # the files of a folder
            return [{"name": "*", "type": "File"}]
        self._proposal.todo(f"{label}: its items are not known. List each one's address under `url`.")
        return [scope.stand_in(f"{scope.owner} item", f"one item of {scope.owner}")]

    def _add(self, copy: Copy, activity: str, pipeline: str) -> None:
        assert copy.kind
        keys, parts = copy.keys, self._proposal.keys[copy.kind]
        destinations = self._proposal.keys["destinations"]
        for wanted, destination in copy.destinations.items():
            others = {name for name, other in destinations.items() if other != destination}
            name = unused(wanted, others | {"warehouse"})
            destinations[name] = destination
            keys |= {"to": [name]} if copy.kind == "feeds" else {"from": name}
        # Turns of a ForEach that differ only in their source are one feed.
        likeness = json.dumps([keys.get("table") or [pipeline, activity], keys | {"url": None}])
        if twin := self._alike.get(likeness):
            if "url" in keys and keys["url"] not in (urls := _listed(twin["url"])):
                twin["url"] = [*urls, keys["url"]]
            return
        self._alike[likeness] = keys
        is_unnamed = re.fullmatch(r"copy_?(data)?_?\d*|", slug(activity))
        name = unused(slug(pipeline if is_unnamed else activity) or "copy", parts)
        self._proposal.remark(f"From {pipeline}: {activity}", copy.kind, name)
        # Only one feed may write a table, and one export a file.
        key = "table" if copy.kind == "feeds" else "file"
        taken = {part.get(key, other).lower() for other, part in parts.items() if part.get("to") == keys.get("to")}
        if (target := keys.get(key, name)).lower() in taken:
            stem, dot, suffix = target.rpartition(".") if key == "file" else (target, "", "")
            keys[key] = unused(f"{stem}_{name}{dot}{suffix}", taken)
            copy.todo(f"Another copy also wrote {target}, which only one may here.", key)
        parts[name] = keys
        for text, at in copy.todos:
            self._proposal.todo(text, copy.kind, name, *at)

    def _finish(self, kind: str, name: str, keys: Json) -> None:
        for key, value in keys.items():
            for found in REFERENCE.finditer(json.dumps(value) if key in ("url", "http", "file") else ""):
                reason, _ = self._reasons.get(found[0], ("the text that belongs here", None))
                self._proposal.todo(f"Set {found[1]} to {reason}.", kind, name, key)
        if kind == "feeds":
            keys["columns"] = {
                column: its["path"] if its.keys() == {"path"} else its for column, its in keys["columns"].items()
            }
        if kind != "destinations":
            try:
                validate(Feed, keys) if kind == "feeds" else validate(Export, keys)
            except ConfigError as error:
                self._proposal.todo(f"This is not valid yet: {error}", kind, name)


@contextmanager
def _shape_of(pipeline: Json) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a setting has the wrong type"
        raise FeedAssetsError(
            f"{pipeline['name']}, or a dataset of it, is not as Data Factory writes it: {cause}."
        ) from None


def _callee(activity: Json) -> str:
    is_call = activity.get("type") == "ExecutePipeline"
    return str(activity["typeProperties"]["pipeline"]["referenceName"]).lower() if is_call else ""


def _variables(pipeline: Json) -> Json:
    """The expression of each variable that has only one. A secret's is not known."""
    changes = [
        (each["type"], each["typeProperties"])
        for each in _all(pipeline["activities"])
        if each.get("type") in ("SetVariable", "AppendVariable")
    ]
    times = Counter(change["variableName"] for _, change in changes)
    declared = (pipeline.get("variables") or {}).items()
    known = {name: its["defaultValue"] for name, its in declared if "defaultValue" in its and not times[name]}
    known |= {
        change["variableName"]: change.get("value")
        for kind, change in changes
        if kind == "SetVariable" and times[change["variableName"]] == 1
    }
    return {name: value for name, value in known.items() if not SECRET.search(name)}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
