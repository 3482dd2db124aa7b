"""What needs doing for a feed, and doing it step by step."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from feed_assets.config import Project
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.pipeline.collecting import Collected, poll, read_history
from feed_assets.pipeline.exporting import Exported, due, exports_of, feeds_read, loaded_days, write_export
from feed_assets.pipeline.index import ALL, digest
from feed_assets.pipeline.loading import Connect, Loaded, behind, load
from feed_assets.pipeline.record import Day, Record, day_named, days_between, first_partition, name_of, now
from feed_assets.pipeline.watching import count_jump, gaps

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
    export    write only `exports`.
    """

    feed: str | None
    kind: Literal["update", "backfill", "rebuild", "export"]
    days: Sequence[date | None]  # sorted, perhaps with holes or beyond the newest partition; [None] if unpartitioned
    exports: Sequence[str] = ()
    refetch: bool = False
    token: str = ""  # the same for as long as the same work is outstanding


@dataclass
class Outcome:
    days: dict[date | None, Day] = field(default_factory=dict)
    collected: Collected | None = None
    loaded: list[Loaded] = field(default_factory=list)
    exported: dict[str, Exported] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # any of these fails the run

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Keep a step's failure, and go on: one bad part never holds up the others."""
        try:
            yield
        except FeedAssetsError as error:
            self.errors.append(str(error))

    def add(self, record: Record, collected: Collected) -> None:
        """Among many news sources a dead one is usual. In a mapped feed it means that rows are lacking."""
        self.collected = collected
        bearable = record.feed.reader == "news" and len(collected.failures) < collected.sources
        (self.warnings if bearable else self.errors).extend(collected.failures.values())
        if record.feed.reader != "news":
            self.warnings += collected.notes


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
                    record.index.run(
                        "insert or replace into attempts values (?, '', 'gap', ?, null, 0)",
                        attempt,
                        time.time(),
                    )
                if gap := gaps(record):
                    outcome.warnings += [f"Feed {record.name} is missing {spell_days(gap)}.", *failures[:3]]
    return outcome


def outstanding(record: Record, new: Sequence[int] = ()) -> Work | None:
    """The days on which a table or an export differs from the archive, and the bad days of `new` receipts."""
    newest = record.sync().newest()
    whole = name_of(newest if record.feed.partitioned else None)  # the day that stands for a whole table or file
    bad = "select day, error from entries where error is not null and receipt in (select value from json_each(?))"
    tokens = [(day, error) for day, error in record.index.run(bad, [*new])]
    exports = exports_of(record.project, record.name)
    files: dict[str, dict[str, str]] = {}
    for destination in record.feed.to if newest else ():
        try:
            tokens += behind(record, destination).items()
            files |= {name: due(record, name) for name in exports if record.project.export(name).source == destination}
        except FeedAssetsError:  # the run meets it again and reports it, once the other destinations are loaded
            tokens.append((whole, destination))
    loads = bool(tokens)
    tokens += [(whole if day == ALL else day, token) for days in files.values() for day, token in days.items()]
    if not tokens:
        return None
    return Work(
        record.name,
        "update" if loads else "export",
        [day_named(day) for day in sorted({day for day, _ in tokens})],
        [name for name in exports if loads or files.get(name)],
        token=digest(*(day + token for day, token in sorted(tokens))),
    )


def backfill_work(project: Project, name: str, first: date, last: date, refetch: bool = False) -> Work:
    feed = project.feed(name)
    if not feed.partitioned:
        raise ConfigError(_UNDATED.format(name, "backfilled"))
    start, end = first_partition(project, name), feed.day_of(now()) + timedelta(days=feed.ahead)
    if first > last:
        raise ConfigError(f"--from {first} is after --to {last}.")
    if first < start:
        raise ConfigError(f"Feed {name} starts on {start}. To load earlier days, set its start in {project.file.name}.")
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
    if day and day not in held and record.days([day])[day].status in ("loaded", "missing"):
        raise FeedAssetsError(
            f"Export {name}: {day} is missing from {record.feed.table}. "
            f"Load it with `feed-assets backfill {record.name} --from {day} --to {day}`."
        )
    return Work(record.name, "export", [day or held[-1]], [name])


def spell_days(days: Sequence[date | None]) -> str:
    return ", ".join(map(str, days)) if len(days) <= 3 else f"{len(days)} days from {days[0]} to {days[-1]}"


class Run:
    """The steps of some Work, one for each asset. Any may be left out, and none raises: see `outcome`."""

    def __init__(self, project: Project, work: Work, connect: Connect = None) -> None:
        self.project, self.work, self.days, self.outcome = project, work, list(work.days), Outcome()
        self._connect = connect
        self._history_failures: list[str] = []
        self._polled = False

    @cached_property
    def record(self) -> Record:
        assert self.work.feed
        return Record(self.project, self.work.feed)

    def collect(self, polls: bool) -> None:
        """Archive what the days need. A poll adds the days that it finds to `days`."""
        if polls:
            self.outcome, self._polled = refresh(self.record), True
        with self.outcome.catching():
            if polls:
                found = outstanding(self.record, self.outcome.collected.new if self.outcome.collected else ())
                self.days = sorted({*self.days, *(found.days if found else ())}, key=str)
            if self.work.kind == "backfill":
                asked = [day for day in self.work.days if day]
                self._history_failures = read_history(self.record, asked, self.work.refetch)
                if self.work.refetch:
                    self.outcome.errors += self._history_failures[:3]

    def judge(self) -> dict[date | None, Day]:
        """Each day's status. A missing day fails the run, but only once the other steps are done."""
        outcome = self.outcome
        if outcome.days:
            return outcome.days
        with outcome.catching():
            outcome.days = self.record.sync().days(self.days)
        states = outcome.days.items()
        outcome.warnings += [
            f"{day or self.record.name}: {jump}" for day, state in states if (jump := count_jump(self.record, state))
        ]
        if rejects := sum(state.rejects for _, state in states):
            outcome.warnings.append(f"{rejects} bad rows are in {self.record.feed.table}_rejects.")
        if absent := [day for day, state in states if state.status == "missing"]:
            reasons = [outcome.days[day].reason for day in absent if outcome.days[day].bad][:3]
            if unexplained := [day for day in absent if day and not outcome.days[day].bad]:
                cause = (
                    "no document can be had"
                    if self.record.feed.history
                    else "the archive lacks it, and there is no history"
                )
                reasons += [
                    f"Feed {self.record.name} is missing {spell_days(unexplained)}: {cause}.",
                    *self._history_failures[:3],
                ]
            outcome.errors += reasons or [outcome.days[absent[0]].reason]
        return outcome.days

    def load(self) -> list[Loaded]:
        """Load every destination, even if one fails, and compare the counts."""
        self.judge()
        rewrite = self.work.kind == "backfill" and not (self._polled and len(self.work.days) == 1)
        for name in self.record.feed.to:
            try:
                loaded = load(
                    self.record,
                    name,
                    self.days,
                    rewrite=rewrite,
                    rebuild=self.work.kind == "rebuild",
                    connect=self._connect,
                )
            except FeedAssetsError as error:
                loaded = Loaded(name, error=str(error))
            self.outcome.loaded.append(loaded)
            self.record.attempted(f"load {name}", loaded.error or next(iter(loaded.unreadable.values()), None))
            self.outcome.errors += filter(None, [loaded.error, *loaded.unreadable.values()])
            if wrong := [day for day in loaded.counts if not self.counts_match(loaded, day)]:
                parsed, found = loaded.counts[wrong[0]]
                on = f" for {wrong[0]}" if self.record.feed.write == "dates" else ""
                self.outcome.errors.append(
                    f"{self.record.feed.table} in {name} has {found} rows{on}, but {parsed} were parsed. "
                    f"Was it changed by hand? `feed-assets rebuild {self.record.name}` writes it again."
                )
        return self.outcome.loaded

    def counts_match(self, loaded: Loaded, day: date | None) -> bool:
        """A merged table may also hold rows from elsewhere."""
        parsed, found = loaded.counts[day]
        return found >= parsed if self.record.feed.write == "merge" else found == parsed

    def export(self, name: str) -> Exported:
        """Write an export's files for the days that its tables hold, unless this run failed to load them."""
        source = self.project.export(name).source
        exported = self.outcome.exported[name] = Exported()
        if not any(loaded.error for loaded in self.outcome.loaded if loaded.destination == source):
            try:
                exported = self.outcome.exported[name] = write_export(self.project, name, self.days)
            except FeedAssetsError as error:
                days = self.days if self.project.export(name).daily else [None]
                exported.errors = dict.fromkeys(days, str(error))
        if self.work.feed:
            self.record.attempted(f"export {name}", next(iter(exported.errors.values()), None))
        self.outcome.errors += list(dict.fromkeys(exported.errors.values()))[:3]
        self.outcome.warnings += list(dict.fromkeys(exported.waiting.values()))[:3]
        for written in exported.files.values():
            if written.rows_in_file not in (None, written.rows):
                self.outcome.errors.append(
                    f"{written.files[0]} has {written.rows_in_file} rows, but the query gave {written.rows}."
                )
        return exported
