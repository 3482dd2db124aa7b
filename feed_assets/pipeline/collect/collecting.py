"""Get documents into the archive: by a poll, from history, or from files that someone downloaded."""

import json
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

from feed_assets import sources
from feed_assets.archive import Note, Receipt, fingerprint
from feed_assets.config import Feed, History
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.pipeline.addresses import fill, is_dated, is_glob, names_one_day
from feed_assets.pipeline.collect.fetching import Request, fetch
from feed_assets.pipeline.collect.overruled import disputes, overridden, overruled
from feed_assets.pipeline.record import Record, now
from feed_assets.pipeline.record.days import Day, days_between, is_within, spans
from feed_assets.pipeline.record.index import Row
from feed_assets.storage import masked


@dataclass
class Collected:
    """What came of a poll or an ingest."""

    sources: int = 0
    new: list[int] = field(default_factory=list)  # the receipts of the documents archived
    failures: dict[str, str] = field(default_factory=dict)  # by source: not fetched, or its document is bad
    notes: list[str] = field(default_factory=list)
    newly_failing: int = 0
    skipped: list[str] = field(default_factory=list)  # warnings of the sources that were not asked


def poll(record: Record, deadline: float | None = None) -> Collected:
    """Fetch the live sources, and archive what changed. `deadline` is a time.monotonic() value."""
    feed, today = record.sync().feed, record.feed.day_of(now())
    entries, skipped = _listed(record)
    requests = _live_requests(feed, entries, today)
    listed = set(map(masked, requests))

    earlier = {receipt["id"] for receipt in record.current("poll")}
    answers = fetch(record, "poll", requests, deadline)
    if deadline is None or time.monotonic() < deadline:
        _note_departures(record, listed, answers)
    elif unasked := len(requests.keys() - {answer.listed for answer in answers}):
        skipped.append(f"Time ran out with {unasked:,} of {len(requests):,} sources not asked. They come next.")
    record.index.run("delete from attempts where via = 'poll' and listed not in ?", [*listed])
    current = record.current("poll")
    failures, moment = live_failures(record), now().isoformat()
    with record.index.transaction():
        record.index.run("delete from failing where source not in ?", [*failures])
        record.index.many("insert or ignore into failing values (?, ?)", [(source, moment) for source in failures])
    newly = record.index.value("select count(*) from failing where since = ?", moment)
    tried = len(failures.keys() | {receipt["source"] for receipt in current})
    looked = record.index.value("select 1 from looked where day = ?", str(today))
    if not feed.calendar and feed.partitioned and len(failures) < tried and not looked:
        record.note("looked", {"day": str(today)})
    new = [receipt for receipt in current if receipt["id"] not in earlier]
    return replace(_collected(record, tried, new, failures), newly_failing=newly, skipped=skipped)


def _listed(record: Record) -> tuple[list[str], list[str]]:
    """A subscription list that cannot be read is remembered as a failing source, until a poll succeeds."""
    try:
        return sources.addresses(record.feed, record.project.folder)
    except FeedAssetsError as error:
        address = masked(record.feed.opml or "")
        attempt = (address, time.time(), f"No source is asked while the list fails: {error}")
        record.index.run("insert or replace into attempts values (?1, ?1, 'poll', ?2, ?3, 0)", *attempt)
        record.index.run("insert or ignore into failing values (?, ?)", address, now().isoformat())
        raise


def _live_requests(feed: Feed, entries: Sequence[str], today: date) -> dict[str, Request]:
    """An address with a date in it is filled in for today, and for the days ahead."""
    requests = dict[str, Request]()
    for entry in entries:
        for day in days_between(today, today + timedelta(days=feed.ahead if is_dated(entry) else 0)):
            closed = bool(names_one_day(entry) and feed.calendar and not feed.calendar.is_open(day))
            address = fill(entry, day)
            requests.setdefault(address, Request(address, optional=closed or day > today))
    return requests


def live_failures(record: Record) -> dict[str, str]:
    """The sources that the last poll could not fetch, or whose current document is bad: the latest to fail first."""
    unfetched = record.index.run("select address, error from attempts where via = 'poll' and error is not null")
    failures = record.faults(record.current("poll")) | dict(map(tuple, unfetched))
    since = dict(map(tuple, record.index.run("select source, since from failing")))
    return dict(sorted(sorted(failures.items()), key=lambda failure: since.get(failure[0], "now"), reverse=True))


def read_history(
    record: Record, days: Sequence[date], refetch: bool = False, deadline: float | None = None
) -> list[str]:
    """Archive history for those of these days that the archive lacks, or for all. Returns what went wrong."""
    record.sync().ask(days)
    calendar, today = record.feed.calendar, record.feed.day_of(now())
    lacking = [day for day in days if day <= today and (not calendar or calendar.is_open(day))] if refetch else days
    failures: dict[str, str] = {}
    for history in record.feed.history:
        if not refetch:
            lacking = [day for day, state in record.days(lacking).items() if day and _lacks(day, state, today)]
        requests = {
            fill(history.url, day): Request(history.url, str(day) if names_one_day(history.url) else None)
            for day in lacking
            if _holds(history, day, today)
        }
        if requests:
            answers = fetch(record, "history", requests, deadline, overridden(record, "history") if refetch else ())
            fetched = {answer.address for answer in answers if not answer.error}
            receipts = [receipt for receipt in record.current("history") if receipt["address"] in fetched]
            # From the index, which also has the addresses that were left alone, as an earlier answer asked.
            unfetched = "select address, error from attempts where error is not null and listed in ? order by address"
            failures |= record.faults(receipts, lacking)
            failures |= dict(map(tuple, record.index.run(unfetched, [*map(masked, requests)])))
            if refetch:
                spanned = spans(record.feed, receipts)
                lacking = [day for day in lacking if not is_within(day, spanned)]
    return list(failures.values())


def ingest(record: Record, files: Sequence[Path], source: str | None = None) -> Collected:
    """Archive files as documents of `source`, or of the feed's only address. Otherwise each is its own source."""
    feed = record.sync().feed
    if source not in feed.url and any(source == history.url for history in feed.history):
        source = None
    if source and feed.url and source not in feed.url:
        fix = "Write it as feeds.yaml does, or leave out --source."
        raise ConfigError(f"{masked(source)} is not a url of feed {record.name}. {fix}")
    if not source and len(feed.url) == 1 and not is_glob(feed.url[0]) and not is_dated(feed.url[0]):
        source = feed.url[0]
    if not source and not feed.partitioned:
        raise ConfigError(f"Feed {record.name} holds each source's latest document: say which with --source.")
    current = sorted(record.current("poll") + record.current("ingest"), key=lambda receipt: receipt["received"])
    hashes = {receipt["source"]: receipt["sha256"] for receipt in current}
    given: dict[tuple[str, str], Path] = {}
    receipts: list[Receipt] = []
    old: list[str] = []
    names = Counter(file.name for file in set(files))
    for file in files:
        address = masked(source) if source else file.name if names[file.name] == 1 else str(file)
        for name, document in sources.read_file(file, feed.max_size):
            name = address + name.removeprefix(str(file))  # a zip member keeps its own name
            with document:
                sha256, size = fingerprint(document)
                record.archive.write_document(sha256, document)
            given[name, sha256] = file
            if hashes.get(name) != sha256 and (when := _corrected_at(record, name, sha256)):
                old.append(f"{file} is not loaded: it came before, and a poll got its correction at {when[:16]} UTC.")
            elif hashes.get(name) != sha256:
                hashes[name] = sha256
                receipts.append(Receipt("ingest", record.stamp(len(receipts)), name, address, address, sha256, size))
    if receipts:
        record.archive.write_receipts(receipts)

    stored = record.sync().index.run("select * from receipts where sha256 in ?", [sha256 for _, sha256 in given])
    failures = {
        str(path): error.replace(row["source"], str(path))
        for row in stored
        if (path := given.get((row["source"], row["sha256"])))
        for error in record.faults([row]).values()
    }
    stamps = {receipt.received for receipt in receipts}
    collected = _collected(record, len(given), [row for row in stored if row["received"] in stamps], failures)
    paths = {row["id"]: str(given[row["source"], row["sha256"]]) for row in stored if row["id"] in collected.new}
    collected.notes += old + overruled(record, paths)
    return collected


def _corrected_at(record: Record, source: str, sha256: str) -> str | None:
    """When polls showed this very document replaced by a good one of the same date, which it must not undo."""
    when: str | None = record.index.value(
        "select replace(max(later.received), 'T', ' ') from receipts old join receipts later using (source, reach) "
        "where source = ? and old.sha256 = ? and later.via = 'poll' group by old.sha256 "
        "having max(later.received) > min(old.received) "
        "and max(later.received) > max(iif(later.sha256 = old.sha256, later.received, ''))",
        source,
        sha256,
    )
    return when


def _lacks(day: date, state: Day, today: date) -> bool:
    return state.status == "missing" or state.presumed or (state.status == "pending" and day < today)


def _holds(history: History, day: date, today: date) -> bool:
    recent = history.days is None or (today - day).days <= history.days
    return recent and (history.first or day) <= day <= (history.last or day)


def _collected(record: Record, count: int, new: Sequence[Row], failures: dict[str, str]) -> Collected:
    notes = [note for receipt in new for note in json.loads(receipt["notes"])]
    if new and not record.feed.partitioned:
        held = {row["source"]: row for row in record.index.receipts(record.days([None])[None].receipts)}
        notes += [
            f"{receipt['source']}: its newest date is {receipt['reach']}, so the table keeps an earlier document, "
            f"which has {kept['reach']}. To load documents in the order received, take `date` out of the feed."
            for receipt in new
            if receipt["reach"] and (kept := held.get(receipt["source"])) and kept["reach"] > receipt["reach"]
        ]
    return Collected(count, [receipt["id"] for receipt in new], failures, notes + disputes(record))


def _note_departures(record: Record, listed: Collection[str], answers: Sequence[sources.Answer]) -> None:
    """Note the sources that have left feeds.yaml, their glob or their zip file."""
    members = {answer.address: {source for source, _ in answer.documents} for answer in answers}
    expanded = {masked(answer.listed) for answer in answers} - {answer.address for answer in answers if answer.error}

    def has_left(receipt: Row) -> bool:
        if receipt["address"] in members:  # an error, or "not modified", has none
            return bool(members[receipt["address"]]) and receipt["source"] not in members[receipt["address"]]
        return receipt["listed"] not in listed or receipt["listed"] in expanded

    present = record.current("poll") + ([] if record.feed.partitioned else record.current("ingest"))
    if gone := sorted({receipt["source"] for receipt in present if has_left(receipt)}):
        stamp = record.stamp()
        record.archive.write_receipts([Note("gone", stamp, {"source": source}) for source in gone])
        record.sync()
