"""Signs that a feed needs attention: gaps, old data, jumps and revisions."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import TYPE_CHECKING

from feed_assets.config import Project
from feed_assets.errors import FeedAssetsError
from feed_assets.pipeline.collect.overruled import disputes
from feed_assets.pipeline.deliver.dependencies import feeds_read
from feed_assets.pipeline.deliver.exporting import by_cause, feedless_index
from feed_assets.pipeline.deliver.inputs import due
from feed_assets.pipeline.deliver.loading import behind
from feed_assets.pipeline.record import Record, now
from feed_assets.pipeline.record.days import Day, day_named, days_between, spell_days
from feed_assets.pipeline.watch.sources import failing

if TYPE_CHECKING:
    import polars as pl

_GAPS_TRIED_FOR = timedelta(days=30)
_QUIET_WITHOUT_CALENDAR = timedelta(days=7)


@dataclass(frozen=True)
class Freshness:
    newest: date | None
    stale: bool
    message: str


@dataclass(frozen=True)
class Health:
    newest: date | None
    state: str
    missing: list[date]  # since the first day that was loaded or asked for
    missing_ranges: str
    errors: list[str]  # of each live source, and of each load or export that last failed
    notes: list[str]  # on the current documents, such as rows that were skipped


def freshness(record: Record) -> Freshness:
    """The age of the data, by the publisher's calendar. With no calendar, a week may pass."""
    feed = record.feed
    horizon = feed.horizon(now())
    newest = record.newest(until=horizon) or record.newest()
    if newest is None:
        return Freshness(None, True, f"Feed {record.name} has no rows yet.")
    day = min(newest, horizon) + (timedelta(days=1) if feed.calendar else _QUIET_WITHOUT_CALENDAR)
    while feed.due_at(day) <= now():
        if not feed.calendar or feed.calendar.is_open(day):
            due = f"{feed.due_at(day):%Y-%m-%d %H:%M %Z}"
            return Freshness(
                newest,
                True,
                f"Feed {record.name} is stale: its newest date is {newest}, and more was due by {due}.",
            )
        day += timedelta(days=1)
    return Freshness(newest, False, f"The newest date is {newest}.")


def gaps(record: Record) -> list[date]:
    """The days that a recent live document jumped over since the load before it, and that history might give."""
    if not record.feed.date or not record.feed.partitioned:
        return []
    events = record.index.run(
        "select received, via, reach from receipts where via != 'history' and reach is not null union all "
        "select received, 'asked', (select max(day) from days where day between first_day and last_day) from asked "
        "order by 1, 3 desc"
    )
    recently = (now() - _GAPS_TRIED_FOR).isoformat()
    newest, polled, jumped = "", False, []
    for received, via, last in events:
        polled |= via == "poll"
        if last and last > newest:
            if newest and polled and via != "asked" and received > recently:
                # The day that it jumped from counts too, since that day's document may have been bad.
                jumped += days_between(date.fromisoformat(newest), date.fromisoformat(last))[:-1]
            newest = last
    presumed = (day for day, state in record.days(jumped).items() if day and state.presumed)
    return sorted({*missing(record, jumped), *presumed})


def missing(record: Record, days: Sequence[date]) -> list[date]:
    """Those of these days that should have rows in the table, and have none."""
    wanted = record.wanted()
    return [
        day
        for day, state in record.days(days).items()
        if day and (state.status == "missing" or (state.status == "loaded" and str(day) not in wanted))
    ]


def health(project: Project, name: str) -> Health:
    record = Record(project, name).sync()
    steps = record.index.failed([f"load {to}" for to in record.feed.to])
    steps += [error for export in project.exports for error in _owed_by(record, export)]
    errors = [f"{why} (since {since[:16].replace('T', ' ')} UTC)" for since, why in failing(record).values()]
    errors += [f"{error} (`feed-assets run` tries again now; the sensor, hourly for a day)" for error in steps]
    errors += [] if steps else _unloaded(record)
    first = min(filter(None, [*record.wanted(), record.index.value("select min(first_day) from asked")]), default=None)
    days = (
        days_between(date.fromisoformat(first), record.feed.day_of(now())) if first and record.feed.partitioned else []
    )
    absent, age = set(missing(record, days)), freshness(record)
    loaded = set(record.loadable_days())
    runs = [
        list(run)
        for lacks, run in groupby((d for d in days if d in absent or d in loaded), absent.__contains__)
        if lacks
    ]
    ranges = ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
    state = "empty" if not age.newest else "stale" if age.stale else "fresh"
    current = [] if record.feed.reader == "news" else record.current("poll")
    notes = [note for receipt in current for note in json.loads(receipt["notes"])]
    return Health(age.newest, state, sorted(absent), ranges, errors, notes + disputes(record))


def owed(project: Project, export: str) -> list[str]:
    """Why the files that an export should have written are not there."""
    if feeds := feeds_read(project, export):
        return _owed_by(Record(project, feeds[0]).sync(), export)
    return [*feedless_index(project).unwritten(export).values()]


def _owed_by(record: Record, export: str) -> list[str]:
    """A file's failure is over once it is not due, as when a bad change of its inputs is taken back."""
    errors = record.index.unwritten(export)
    with suppress(FeedAssetsError):
        errors = errors and {day: errors[day] for day in due(record, export) if day in errors}
    return by_cause(export, {day_named(day): error for day, error in errors.items()})


def _unloaded(record: Record) -> list[str]:
    """Tables that lack what was archived, as when runs cannot start. A ledger is opened only if that is in doubt."""
    latest, found = record.index.value("select max(received) from receipts where error is null"), []
    for name in record.feed.to if latest else ():
        loaded = record.index.value("select time from attempts where address = ?", f"load {name}") or 0
        with suppress(FeedAssetsError):  # such as a password that only the service has
            if datetime.fromisoformat(latest).timestamp() > loaded and (days := sorted(behind(record, name))):
                on = f" on {spell_days([*map(day_named, days)])}" if record.feed.partitioned else ""
                found.append(f"{record.feed.table} in {name} is behind the archive{on}. The sensor or `run` loads it.")
    return found


def unmatched_columns(record: Record) -> list[str]:
    """Publishers differ, so a column added to the news preset is taken for a mistake only if no source has it."""
    added = [name for name, column in record.feed.columns.items() if column.path and record.feed.reader == "news"]
    with_items = "select notes from current join entries using (receipt) join receipts on id = receipt where rows"
    notes = [json.loads(text) for (text,) in record.index.run(with_items)] if added else []
    lacking = ([note for of_one in notes for note in of_one if f": column {name}: " in note] for name in added)
    return [f"{found[0]} No other source has it either." for found in lacking if found and len(found) == len(notes)]


def feedless_errors(project: Project) -> list[str]:
    """Of each export that reads no feed, and last failed."""
    return [error for name in project.exports if not feeds_read(project, name) for error in owed(project, name)]


def count_jump(record: Record, day: Day) -> str | None:
    limit, before = record.feed.checks.max_change, day.previous_rows
    if day.status == "loaded" and limit is not None and before and abs(day.rows - before) > limit * before:
        return f"{day.rows} rows, after {before} in the previous publication: more than max_change ({limit:.0%})."
    return None


def series(record: Record, days: Sequence[date], before: int = 1) -> "pl.DataFrame":
    """The watched number as `series`, `day`, `value`: on these days, and on some publications before each."""
    import polars as pl

    feed = record.feed
    loaded = [*record.tokens()]
    places = {name: place for place, name in enumerate(loaded)}
    near = {
        name
        for day in map(str, days)
        if day in places
        for name in loaded[max(places[day] - before, 0) : places[day] + 1]
    }
    if not (feed.watch and feed.date_column and near):
        return pl.DataFrame(schema={"series": pl.String, "day": pl.Date, "value": pl.Float64})
    rows, _ = record.rows(map(day_named, near))
    names = [pl.col(name).cast(pl.String) for name in feed.key if name != feed.date_column] or [
        pl.lit(feed.watch.column)
    ]
    value = pl.col(feed.watch.column).cast(pl.Float64) / (pl.col(feed.watch.per) if feed.watch.per else 1)
    return rows.select(
        series=pl.concat_str(names, separator="/", ignore_nulls=True), day=feed.date_column, value=value
    ).sort("day", "series")


def value_jumps(record: Record, days: Sequence[date]) -> dict[date, list[str]]:
    """Watched values that moved implausibly, as when a quote is inverted or a multiplier changes."""
    import polars as pl

    if not record.feed.watch:
        return {}
    both = pl.col("value").abs(), pl.col("earlier").abs()
    jumps = (
        series(record, days)
        .with_columns(earlier=pl.col("value").shift().over("series"), since=pl.col("day").shift().over("series"))
        .drop_nulls()
        .filter(
            pl.col("day").is_in(days),
            pl.max_horizontal(both) > pl.min_horizontal(both) * (1 + record.feed.watch.max_change),
        )
        # Over a long gap, a large move is no sign of a mistake.
        .filter(pl.col("day") - pl.col("since") <= timedelta(days=35))
    )
    found: dict[date, list[str]] = {}
    for name, day, value, earlier, since in jumps.iter_rows():
        found.setdefault(day, []).append(f"{name} went from {earlier:g} on {since} to {value:g} on {day}.")
    return found
