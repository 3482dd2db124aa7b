"""Write an export's files, and archive what they were made from."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import chain
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from feed_assets.config import Project
from feed_assets.destinations import open_destination
from feed_assets.errors import FeedAssetsError, kind_of
from feed_assets.pipeline.deliver.dependencies import feeds_read
from feed_assets.pipeline.deliver.inputs import Inputs, due_among, inputs_of, last_written
from feed_assets.pipeline.deliver.ledger import EMPTIED
from feed_assets.pipeline.deliver.loading import ledger_of
from feed_assets.pipeline.record import Record
from feed_assets.pipeline.record.days import day_named, name_of, spell_days
from feed_assets.pipeline.record.index import ALL, Index

if TYPE_CHECKING:
    from feed_assets.xml_export.exporter import Written

_KINDS_SHOWN = 3


@dataclass
class Exported:
    """One export after a run. A single file stands under None."""

    files: "dict[date | None, Written]" = field(default_factory=dict)
    errors: dict[date | None, str] = field(default_factory=dict)
    unfit: set[date | None] = field(default_factory=set)  # those of the errors that the xsd gave
    waiting: dict[date | None, str] = field(default_factory=dict)  # for another feed's rows
    again: set[date | None] = field(default_factory=set)  # of the files, those that had been written before
    current: set[date | None] = field(default_factory=set)  # not due, so left alone

    @property
    def miscounts(self) -> dict[date | None, str]:
        """The files that hold another number of rows than their query gave."""
        return {
            day: f"{written.files[0]} has {written.rows_in_file} rows, but the query gave {written.rows}."
            for day, written in self.files.items()
            if written.rows_in_file not in (None, written.rows)
        }


def by_cause(name: str, errors: Mapping[date | None, str]) -> list[str]:
    """An export's errors in a few lines: the first of each kind, with the other days that have it."""
    kinds: dict[str, list[date | None]] = {}
    for day in sorted(errors, key=str):
        kinds.setdefault(kind_of(errors[day]), []).append(day)
    shown, rest = [*kinds.values()][:_KINDS_SHOWN], [*chain(*[*kinds.values()][_KINDS_SHOWN:])]
    lines = [errors[first] + (f" Likewise for {spell_days(more)}." if more else "") for first, *more in shown]
    return lines + ([f"Export {name} also failed for {spell_days(sorted(rest, key=str))}."] if rest else [])


def feedless_index(project: Project) -> Index:
    """Where exports that read no feed keep their last errors."""
    return Index(project.data / "cache" / "exports.sqlite")


def write_export(
    project: Project, name: str, days: Sequence[date | None], forced: Collection[date | None] = ()
) -> Exported:
    """Write those days' files that are due or `forced`, or the export's single file. The tables must hold the days."""
    export, exported = project.export(name), Exported()
    if not (feeds := feeds_read(project, name)):
        today = datetime.now(ZoneInfo(export.timezone)).date()
        _write(project, name, [day or today for day in days or [None]], exported)
        return exported

    record = Record(project, feeds[0]).sync()
    wanted, again = ({name_of(day if export.daily else None) for day in some} for some in (days, forced))
    before, written = last_written(record, name), dict[str, Inputs]()
    # Another run may load newer rows meanwhile. Looking again after writing means that the last word is theirs.
    while True:
        inputs, waiting = inputs_of(record, name)
        stale = due_among(before, inputs)
        knocked_on = {day for day, now in stale.items() if day in before and before[day]["token"].startswith(now.own)}
        needed = (wanted & (again | stale.keys() | written.keys()) | knocked_on) & inputs.keys()
        if not (todo := {day: inputs[day] for day in sorted(needed) if written.get(day) != inputs[day]}):
            break
        if export.daily:
            # Most later files come out the same after a correction. A partner who took those is not sent them again.
            sent = {
                (last["content"] or "").partition(" ")[0]
                for day in todo.keys() - again - written.keys()
                if (last := before.get(day)) and last["token"].startswith(todo[day].own.removesuffix(todo[day].form))
            }
            _write(project, name, [*map(day_named, todo)], exported, sent if inputs[min(todo)].earlier else None)
        else:
            _write(project, name, [_newest(record.sync(), export.source)], exported)
        written |= todo
    exported.waiting = {day_named(day): reason for day, reason in waiting.items() if day in wanted}
    exported.again = {day for day in exported.files if name_of(day) in before}
    exported.current = {*map(day_named, wanted & inputs.keys() - written.keys())}
    # A schema that wants a row will never take an emptied day's file, so that failure is told only once.
    hopeless = exported.unfit.difference(loaded_days(record, export.source)) if exported.unfit else ()
    settled = map(name_of, (*exported.files, *hopeless))
    _note(record.sync(), name, {day: written[day] for day in settled}, exported)
    if not exported.errors:
        _fingerprint_anew(record, name, inputs)
    return exported


def keep_due(record: Record, name: str, days: Iterable[date | None]) -> None:
    """Take back the note that these files were written, since someone asked for them again and that failed."""
    known = last_written(record.sync(), name)
    if sent := [day for day in map(name_of, days) if day in known and known[day]["token"]]:
        record.note("exported", {"export": name, "days": dict.fromkeys(sent, "")})


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def _fingerprint_anew(record: Record, name: str, inputs: dict[str, Inputs]) -> None:
    """After an edit, render the older files without sending them. Else the next correction would seem to change all."""
    known = last_written(record, name)
    stale = due_among(known, inputs)
    outdated = {
        day: now
        for day, now in inputs.items()
        if now.earlier and day not in stale and known[day]["content"] and not known[day]["content"].endswith(now.form)
    }
    if outdated:
        _write(record.project, name, [*map(day_named, outdated)], rendered := Exported(), _Everything())
        still = inputs_of(record.sync(), name)[0]
        _note(record, name, {day: now for day, now in outdated.items() if still.get(day) == now}, rendered)


def _newest(record: Record, destination: str) -> date | None:
    """A single file's `$date`. The ledger has none if the table is unpartitioned, or if every day was emptied."""
    held = max(filter(None, loaded_days(record, destination)), default=None) or record.newest()
    return held or max(filter(None, map(day_named, ledger_of(record, destination))), default=None)


def _note(record: Record, name: str, inputs: dict[str, Inputs], exported: Exported) -> None:
    """Archive what these files were made from, where that is news."""
    known = last_written(record, name)
    files = {name_of(day): file.fingerprint for day, file in exported.files.items() if file.fingerprint}
    contents = {day: f"{files[day]} {inputs[day].form}" for day in files.keys() & inputs.keys()}
    other_bytes = {day for day, content in contents.items() if day in known and known[day]["content"] != content}
    if days := sorted(due_among(known, inputs).keys() | other_bytes):
        about = {"export": name, "days": {day: inputs[day].own for day in days}}
        if contents:
            about["earlier"] = {day: inputs[day].earlier for day in days}
            about["contents"] = {day: contents.get(day, "") for day in days}
        record.note("exported", about)


def _write(
    project: Project, name: str, days: Sequence[date | None], exported: Exported, sent: Container[str] | None = None
) -> None:
    from feed_assets.xml_export.exporter import Exporter, Unfit

    export = project.export(name)
    exporter = Exporter(name, export, project.folder, sent)
    with open_destination(project.destination(export.source), project.folder).session() as session:
        if not export.daily:
            exported.files[None] = exporter.write(session, days[0])
            return
        for day, result in exporter.write_days(session, [day for day in days if day]):
            exported.unfit.discard(day)
            if isinstance(result, Unfit):
                exported.unfit.add(day)
            if isinstance(result, FeedAssetsError):
                exported.errors[day] = str(result)
                exported.files.pop(day, None)
            else:
                exported.files[day] = result
                exported.errors.pop(day, None)


def loaded_days(record: Record, destination: str) -> list[date | None]:
    """The days that a destination holds, oldest first."""
    names = [day for day, token in ledger_of(record, destination).items() if token != EMPTIED]
    return [day_named(name) for name in sorted(names) if name != ALL or not record.feed.partitioned]
