"""Which feeds an export reads, which of its files are due, and writing them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from feed_assets.config import Project
from feed_assets.destinations import dialect_of, open_destination
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.pipeline.days import day_named, name_of
from feed_assets.pipeline.index import ALL, digest
from feed_assets.pipeline.loading import ledger_of
from feed_assets.pipeline.record import Record

if TYPE_CHECKING:
    from feed_assets.xml_export.exporter import Written


@dataclass
class Exported:
    """One export after a run. A single file stands under None."""

    files: "dict[date | None, Written]" = field(default_factory=dict)
    errors: dict[date | None, str] = field(default_factory=dict)
    waiting: dict[date | None, str] = field(default_factory=dict)  # for another feed's rows

    @property
    def miscounts(self) -> dict[date | None, str]:
        """The files that hold another number of rows than their query gave."""
        return {
            day: f"{written.files[0]} has {written.rows_in_file} rows, but the query gave {written.rows}."
            for day, written in self.files.items()
            if written.rows_in_file not in (None, written.rows)
        }


def feeds_read(project: Project, name: str) -> list[str]:
    """The feeds whose tables an export reads. It takes the first one's partitions."""
    export = project.export(name)
    tables = _tables(export.query, dialect_of(project.destination(export.source)))
    place = {
        feed_name: _place_in(export.query, table)
        for feed_name, feed in project.feeds.items()
        for table in (feed.table.lower(), f"{feed.table.lower()}_rejects")
        if export.source in feed.to and tables & {table, *(f"{usual}.{table}" for usual in ("main", "public", "dbo"))}
    }
    feeds = sorted(place, key=lambda feed: (not project.feeds[feed].partitioned, place[feed]))
    if export.daily and feeds and not project.feeds[feeds[0]].partitioned:
        raise ConfigError(
            f"Export {name} writes a file for each date, but feed {feeds[0]} has write: truncate, so its table "
            "holds only the latest document. Take {date} out of the file's name, or use write: dates."
        )
    if feeds and export.schedule:
        raise ConfigError(
            f"Export {name} reads feed {feeds[0]}, and is written when that changes. Remove its schedule."
        )
    return feeds


def _place_in(query: str, table: str) -> int:
    """Where a query first reads a table. A column, an alias or another table may have a like name."""
    name = re.escape(table.rpartition(".")[2])
    found = re.search(rf"\bfrom\b(.*?(\bjoin\b|,))??\W*(\w+\W?\.\W?)*{name}(?![\w.])", query, re.IGNORECASE | re.DOTALL)
    return found.end() if found else len(query)


def exports_of(project: Project, feed: str) -> list[str]:
    """The exports that take this feed's partitions."""
    return [name for name in project.exports if feeds_read(project, name)[:1] == [feed]]


def due(record: Record, name: str) -> dict[str, str]:
    """The files of an export whose inputs changed since they were written, each with its inputs' token."""
    written = dict(map(tuple, record.index.run("select day, token from exported where export = ?", name)))
    tokens, _ = _inputs(record, name)
    return {day: token for day, token in tokens.items() if not written.get(day, "").startswith(token)}


def write_export(project: Project, name: str, days: Sequence[date | None]) -> Exported:
    """Write the files of those days that the tables hold, or the export's single file."""
    export, exported = project.export(name), Exported()
    if not (feeds := feeds_read(project, name)):
        today = datetime.now(ZoneInfo(export.timezone)).date()
        _write(project, name, [day or today for day in days or [None]], exported)
        return exported

    record = Record(project, feeds[0]).sync()
    wanted = {name_of(day) for day in days} if export.daily else {ALL}
    written: dict[str, str] = {}
    # Another run may load newer rows meanwhile. Looking again after writing means that the last word is theirs.
    while True:
        tokens, waiting = _inputs(record, name)
        if not (todo := {day: token for day, token in tokens.items() if day in wanted and written.get(day) != token}):
            break
        if export.daily:
            _write(project, name, [date.fromisoformat(day) for day in sorted(todo)], exported)
        else:
            held = [day for day in loaded_days(record, export.source) if day]  # none, if the table is unpartitioned
            _write(project, name, [held[-1] if held else record.sync().newest()], exported)
        written |= todo
    exported.waiting = {day_named(day): reason for day, reason in waiting.items() if day in wanted}
    changed = due(record.sync(), name)
    if done := {day: written[day] for day in map(name_of, exported.files) if day in changed}:
        record.note("exported", {"export": name, "days": done})
    return exported


def _write(project: Project, name: str, days: Sequence[date | None], exported: Exported) -> None:
    from feed_assets.xml_export.exporter import Exporter

    export = project.export(name)
    exporter = Exporter(name, export, project.folder)
    with open_destination(project.destination(export.source), project.folder).session() as session:
        if not export.daily:
            exported.files[None] = exporter.write(session, days[0])
            return
        for day, result in exporter.write_days(session, [day for day in days if day]):
            if isinstance(result, FeedAssetsError):
                exported.errors[day] = str(result)
                exported.files.pop(day, None)
            else:
                exported.files[day] = result
                exported.errors.pop(day, None)


def _inputs(record: Record, name: str) -> tuple[dict[str, str], dict[str, str]]:
    """A token of the inputs of each file that can be written; and for each that cannot yet, the reason."""
    project, export = record.project, record.project.export(name)
    others = [Record(project, feed) for feed in feeds_read(project, name)[1:]]
    own, *ledgers = (ledger_of(each, export.source) for each in (record, *others))
    shape = export.model_dump_json(exclude={"schedule", "timezone"}, exclude_defaults=True)
    days = sorted(own.keys() - {ALL}) if export.daily else [ALL] if own else []
    whole = digest(*(token for ledger in (own, *ledgers) if not export.daily for _, token in sorted(ledger.items())))
    waiting: dict[str, str] = {}
    for other, ledger in zip(others, ledgers, strict=True):
        if not ledger:
            waiting |= dict.fromkeys(days, f"Export {name} waits for the first load of feed {other.name}.")
        elif export.daily and other.feed.date and other.feed.partitioned:
            absent = [date.fromisoformat(day) for day in days if day not in ledger]
            for day, state in other.sync().days(day for day in absent if day >= other.feed.first_day).items():
                if state.status != "closed":
                    waiting[name_of(day)] = f"Export {name} waits for feed {other.name} to load {day}."
    ready = [day for day in days if day not in waiting]
    tokens = {day: digest(whole, *(ledger.get(day) for ledger in (own, *ledgers))) for day in ready}
    # Only the newest file follows an edit of the export, or a partner would be sent years of files again. So too a
    # truncated or merged table, which holds only the present. `due` overlooks this suffix once the file is older.
    if ready:
        tokens[ready[-1]] += digest(shape, *(ledger.get(ALL) for ledger in ledgers))
    return tokens, waiting


def loaded_days(record: Record, destination: str) -> list[date | None]:
    """The days that a destination holds, oldest first."""
    names = ledger_of(record, destination).keys()
    return [day_named(name) for name in sorted(names) if name != ALL or not record.feed.partitioned]


@cache
def _tables(query: str, dialect: str) -> set[str]:
    from feed_assets.xml_export.tables import tables_read

    return tables_read(query, dialect)
