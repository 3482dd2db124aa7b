"""What needs doing for a feed: after a poll, for a backfill, or for an export."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from feed_assets.config import Project
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.pipeline.collect.collecting import poll, read_history
from feed_assets.pipeline.deliver.dependencies import exports_of, feeds_read
from feed_assets.pipeline.deliver.exporting import loaded_days
from feed_assets.pipeline.deliver.inputs import Inputs, due
from feed_assets.pipeline.deliver.loading import behind
from feed_assets.pipeline.outcome import Outcome
from feed_assets.pipeline.record import Record, first_partition, now
from feed_assets.pipeline.record.days import day_named, days_between, name_of, spell_days
from feed_assets.pipeline.record.index import ALL, digest
from feed_assets.pipeline.watch.watching import gaps, missing

Kind = Literal["update", "backfill", "rebuild", "export", "follow"]
_UNDATED = (
    "Feed {} has write: truncate, so its table holds only the latest document, and cannot be {}. Use write: dates."
)
_GAP_RETRY = 3600  # seconds between a sensor's tries at the same gap


@dataclass(frozen=True)
class Work:
    """One run of one feed's assets, or of an export that reads no feed.

    update    load and export `days` from the archive, where they differ. Nothing is fetched.
    backfill  read history for those of `days` that the archive lacks, then write them all again.
    rebuild   write `days` again, making the table anew if it no longer fits. Nothing is fetched.
    export    write `exports` again, and load nothing.
    follow    write those files of `exports` that are due, and load nothing.
    """

    feed: str | None
    kind: Kind
    days: Sequence[date | None]  # sorted, perhaps with holes or beyond the newest partition; [None] if unpartitioned
    exports: Sequence[str] = ()
    refetch: bool = False
    token: str = ""  # the same for as long as the same work is outstanding

    @property
    def loads(self) -> bool:
        return self.kind not in ("export", "follow")


def refresh(record: Record, deadline: float | None = None) -> Outcome:
    """Poll, and fill gaps from history. Only the archive changes: `outstanding` says what to load."""
    outcome = Outcome()
    with outcome.catching():
        outcome.add(record, poll(record, deadline))
        if gap := gaps(record):
            attempt = f"gap to {gap[-1]}"
            tried = record.index.value("select time from attempts where address = ?", attempt) or 0
            if deadline is None or time.time() > tried + _GAP_RETRY:
                failures = read_history(record, gap, deadline=deadline)
                if deadline is None or time.monotonic() < deadline:
                    record.index.attempted(attempt)
                if absent := missing(record, gap):
                    outcome.warnings += [f"Feed {record.name} is missing {spell_days(absent)}.", *failures[:3]]
            outcome.gap = [day for day, state in record.days(gap).items() if day and state.status == "missing"]
    return outcome


def outstanding(record: Record, new: Sequence[int] = ()) -> Work | None:
    """The days on which a table or an export differs from the archive, and the bad days of `new` receipts."""
    newest = record.sync().newest() or max(filter(None, map(day_named, record.wanted())), default=None)
    whole = name_of(newest if record.feed.partitioned else None)  # the day that stands for a whole table or file
    bad = "select day, error from entries where error is not null and receipt in ?"
    tokens = [(day, error) for day, error in record.index.run(bad, [*new])]
    exports = exports_of(record.project, record.name)
    files: dict[str, dict[str, Inputs]] = {}
    for destination in record.feed.to if newest else ():
        try:
            tokens += behind(record, destination).items()
            files |= {name: due(record, name) for name in exports if record.project.export(name).source == destination}
        except FeedAssetsError:  # the run meets it again and reports it, once the other destinations are loaded
            tokens.append((whole, destination))
    loads = bool(tokens)
    tokens += [
        (whole if day == ALL else day, of.own + of.earlier) for days in files.values() for day, of in days.items()
    ]
    if not tokens:
        return None
    return Work(
        record.name,
        "update" if loads else "follow",
        [day_named(day) for day in sorted({day for day, _ in tokens})],
        [name for name in exports if loads or files.get(name)],
        token=digest(*(day + token for day, token in sorted(tokens))),
    )


def backfill_work(project: Project, name: str, first: date, last: date, refetch: bool = False) -> Work:
    feed = project.feed(name)
    if not feed.partitioned:
        needs = [key for key, has in (("a `date` column", feed.date), ("`history`", feed.history)) if not has]
        also = f" Past days also need {' and '.join(needs)}: see docs/data-factory.md." if needs else ""
        raise ConfigError(_UNDATED.format(name, "backfilled") + also)
    start, end = first_partition(project, name), feed.day_of(now()) + timedelta(days=feed.ahead)
    if first > last:
        raise ConfigError(f"--from {first} is after --to {last}.")
    if first < start:
        fix = "set its start" if feed.date else "it needs a date column, without which it goes by the day received"
        raise ConfigError(f"Feed {name} starts on {start}. To load earlier days, {fix}.")
    if first > end:
        raise ConfigError(f"Feed {name} has no days after {end} yet.")
    return Work(name, "backfill", days_between(first, min(last, end)), exports_of(project, name), refetch)


def export_work(project: Project, name: str, day: date | None) -> Work:
    """The work of writing one export, for a day or else the newest loaded one."""
    export, feeds = project.export(name), feeds_read(project, name)
    if not feeds:
        return Work(None, "export", [day], [name])
    record = Record(project, feeds[0]).sync()
    if day and not record.feed.partitioned:
        raise ConfigError(_UNDATED.format(record.name, "exported by date"))
    if day and not export.daily:
        raise ConfigError(
            f"Export {name} is one file, for the newest date. Put {{date}} in its name to write one a day."
        )
    held = loaded_days(record, export.source)
    if not day and not held:
        raise FeedAssetsError(
            f"Export {name} reads feed {record.name}, which is not loaded yet. Start with `feed-assets run`."
        )
    if day and day not in held and day < (start := first_partition(project, record.name)):
        raise FeedAssetsError(f"Export {name}: {day} is before the start of feed {record.name}, {start}.")
    if day and day not in held and record.days([day])[day].status in ("loaded", "missing"):
        raise FeedAssetsError(
            f"Export {name}: {day} is missing from {record.feed.table}. "
            f"Load it with `feed-assets backfill {record.name} --from {day} --to {day}`."
        )
    return Work(record.name, "export", [day or held[-1]], [name])
