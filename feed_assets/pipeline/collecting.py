"""Get documents into the archive: by a poll, from history, or from files that someone downloaded."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import IO, Any

from feed_assets import sources
from feed_assets.archive import Note, Receipt, fingerprint
from feed_assets.archive.receipts import Via
from feed_assets.config import History
from feed_assets.errors import ConfigError
from feed_assets.pipeline.index import Row
from feed_assets.pipeline.record import Record, days_between, now

_TEMPLATE = re.compile(r"(?<!\$)\{(year|date)(?::([^}]*))?\}")
_DOCUMENTS_PER_FILE = 500  # of receipts: bounds the open documents, and what a kill has to fetch again
_GONE_FOR = 7 * 86_400  # seconds before a source that answered 410 is tried again
_LONGEST_WAIT = 86_400  # seconds, whatever Retry-After says


@dataclass
class Collected:
    """What came of a poll or an ingest."""

    sources: int = 0
    new: list[int] = field(default_factory=list)  # the receipts of the documents archived
    failures: dict[str, str] = field(default_factory=dict)  # by source: not fetched, or its document is bad
    notes: list[str] = field(default_factory=list)


def poll(record: Record, deadline: float | None = None) -> Collected:
    """Fetch the live sources, and archive what changed. `deadline` is a time.monotonic() value."""
    feed, today = record.sync().feed, record.feed.day_of(now())
    written = sources.addresses(feed, record.project.folder)
    due = dict.fromkeys(fill(address, today) for address in written)
    ahead = days_between(today, today + timedelta(days=feed.ahead))
    listed = due | dict.fromkeys(fill(address, day) for address in written if "{" in address for day in ahead)

    earlier = {receipt["id"] for receipt in record.current("poll")}
    answered = _fetch(record, "poll", {address: (address, None) for address in listed}, deadline, set(due))
    if deadline is None or time.monotonic() < deadline:
        _note_departures(record, set(listed), answered)
    record.index.run(
        "delete from attempts where via = 'poll' and listed not in (select value from json_each(?))",
        [*listed],
    )
    current = record.current("poll")
    failures = live_failures(record)
    tried = len(failures.keys() | {receipt["source"] for receipt in current})
    looked = record.index.value("select 1 from looked where day = ?", str(today))
    if not feed.calendar and feed.partitioned and len(failures) < tried and not looked:
        record.note("looked", {"day": str(today)})
    return _collected(tried, [receipt for receipt in current if receipt["id"] not in earlier], failures)


def live_failures(record: Record) -> dict[str, str]:
    """The sources that the last poll could not fetch, or whose current document is bad."""
    unfetched = record.index.run("select address, error from attempts where via = 'poll' and error is not null")
    return record.faults(record.current("poll")) | dict(map(tuple, unfetched))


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
            lacking = [day for day, state in record.days(lacking).items() if day and state.status == "missing"]
        wanted = {
            fill(history.url, day): (history.url, str(day) if _one_day_each(history.url) else None)
            for day in lacking
            if _holds(history, day, today)
        }
        if wanted:
            answers = [answer for group in _fetch(record, "history", wanted, deadline).values() for answer in group]
            fetched = {answer.address for answer in answers if not answer.error}
            receipts = [receipt for receipt in record.current("history") if receipt["address"] in fetched]
            failures |= record.faults(receipts) | {a.address: a.error for a in answers if a.error}
            if refetch:
                spans = record.spans(receipts)
                lacking = [day for day in lacking if not any(first <= day <= last for first, last in spans)]
    return list(failures.values())


def ingest(record: Record, files: Sequence[Path], source: str | None = None) -> Collected:
    """Archive files as documents of `source`, or of the feed's only address. Otherwise each is its own source."""
    feed = record.sync().feed
    if source and feed.url and source not in feed.url:
        raise ConfigError(f"{source} is not a url of feed {record.name}. Write it as feeds.yaml does.")
    if not source and len(feed.url) == 1 and not re.search(r"^(?!https?:).*[*?\[]|(?<!\$)\{", feed.url[0]):
        source = feed.url[0]
    if not source and not feed.partitioned:
        raise ConfigError(f"Feed {record.name} holds each source's latest document: say which with --source.")
    current = sorted(record.current("poll") + record.current("ingest"), key=lambda receipt: receipt["received"])
    hashes = {receipt["source"]: receipt["sha256"] for receipt in current}
    given: dict[tuple[str, str], Path] = {}
    receipts: list[Receipt] = []
    for file in files:
        address = source or file.name
        for name, document in sources.read_file(file, feed.max_size):
            name = address + name.removeprefix(str(file))  # a zip member keeps its own name
            with document:
                sha256, size = fingerprint(document)
                record.archive.write_document(sha256, document)
            given[name, sha256] = file
            if hashes.get(name) != sha256:
                hashes[name] = sha256
                receipts.append(Receipt("ingest", record.stamp(len(receipts)), name, address, address, sha256, size))
    if receipts:
        record.archive.write_receipts(receipts)

    among = "select * from receipts where sha256 in (select value from json_each(?))"
    stored = record.sync().index.run(among, [sha256 for _, sha256 in given])
    failures = {
        str(path): error.replace(row["source"], str(path))
        for row in stored
        if (path := given.get((row["source"], row["sha256"])))
        for error in record.faults([row]).values()
    }
    stamps = {receipt.received for receipt in receipts}
    return _collected(len(given), [row for row in stored if row["received"] in stamps], failures)


def fill(address: str, day: date) -> str:
    return _TEMPLATE.sub(lambda field: day.strftime(field[2] or ("%Y" if field[1] == "year" else "%Y-%m-%d")), address)


def _one_day_each(address: str) -> bool:
    return fill(address, date(2000, 1, 11)) != fill(address, date(2000, 1, 12))


def _holds(history: History, day: date, today: date) -> bool:
    recent = history.days is None or (today - day).days <= history.days
    return recent and (history.first or day) <= day <= (history.last or day)


def _collected(count: int, new: Sequence[Row], failures: dict[str, str]) -> Collected:
    notes = [note for receipt in new for note in json.loads(receipt["notes"])]
    return Collected(count, [receipt["id"] for receipt in new], failures, notes)


def _fetch(
    record: Record,
    via: Via,
    wanted: Mapping[str, tuple[str, str | None]],
    deadline: float | None,
    due: set[str] | None = None,
) -> dict[str, list[sources.Answer]]:
    """Fetch and archive addresses, each given with its entry in feeds.yaml and the day that it asks for."""
    index = record.index
    current = {receipt["source"]: receipt for receipt in record.current(via)}
    validators = {
        r["address"]: json.loads(r["validators"]) for r in sorted(current.values(), key=lambda r: r["received"])
    }
    attempts = {row["address"]: row for row in index.run("select * from attempts")}
    # Longest unvisited first, so that polls cut short by a deadline still reach every source in turn.
    addresses = sorted(
        (address for address in wanted if address not in attempts or attempts[address]["not_before"] <= time.time()),
        key=lambda address: attempts[address]["time"] if address in attempts else 0,
    )
    answered: dict[str, list[sources.Answer]] = defaultdict(list)
    refreshed = []
    with _Intake(record) as intake:
        for answer in sources.fetch(addresses, record.feed, record.project.folder, validators, deadline):
            answered[answer.listed].append(answer)
            listed, asked = wanted[answer.listed]
            for source, document in answer.documents:
                sha256, size = fingerprint(document)
                known = current.get(source)
                # An answer that repeats itself for a day now due shows that the day has no rows.
                if known and known["sha256"] == sha256 and not (asked and _was_early(record, known)):
                    refreshed.append((json.dumps(answer.validators), known["id"]))
                    document.close()
                    continue
                intake.add(
                    document,
                    via=via,
                    source=source,
                    address=answer.address,
                    listed=listed,
                    sha256=sha256,
                    size=size,
                    validators=answer.validators,
                    asked=asked,
                    base_url=answer.base_url,
                    content_type=answer.content_type,
                )
    outcomes = [
        (a.address, a.listed, via, time.time(), _error(a, due), time.time() + _wait(a))
        for answers in answered.values()
        for a in answers
    ]
    with index.transaction():
        index.many("update receipts set validators = ? where id = ?", refreshed)
        index.run("delete from attempts where listed in (select value from json_each(?))", [*answered])
        index.many("insert or replace into attempts values (?, ?, ?, ?, ?, ?)", outcomes)
    record.sync()
    return answered


def _was_early(record: Record, receipt: Row) -> bool:
    due = record.feed.due_at(date.fromisoformat(receipt["asked"])) if receipt["asked"] else None
    return due is not None and datetime.fromisoformat(receipt["received"]) < due <= now()


def _error(answer: sources.Answer, due: set[str] | None) -> str | None:
    """A file for a day ahead is not late."""
    return None if due is not None and answer.listed not in due and answer.status == 404 else answer.error


def _wait(answer: sources.Answer) -> float:
    return _GONE_FOR if answer.status == 410 else min(answer.retry_after or 0, _LONGEST_WAIT)


def _note_departures(record: Record, listed: set[str], answered: Mapping[str, list[sources.Answer]]) -> None:
    """Note the sources that have left feeds.yaml, their glob or their zip file."""
    answers = {answer.address: answer for group in answered.values() for answer in group}
    failed = {address for address, answer in answers.items() if answer.error}

    def has_left(receipt: Row) -> bool:
        if answer := answers.get(receipt["address"]):
            return bool(answer.documents) and all(source != receipt["source"] for source, _ in answer.documents)
        return receipt["listed"] not in listed or (receipt["listed"] in answered and receipt["listed"] not in failed)

    present = record.current("poll") + ([] if record.feed.partitioned else record.current("ingest"))
    if gone := sorted({receipt["source"] for receipt in present if has_left(receipt)}):
        stamp = record.stamp()
        record.archive.write_receipts([Note("gone", stamp, {"source": source}) for source in gone])
        record.sync()


class _Intake:
    """Stores documents side by side, then their receipts in one file."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._pool = ThreadPoolExecutor(8)
        self._waiting: list[tuple[Future[None], dict[str, Any]]] = []

    def add(self, document: IO[bytes], **receipt: Any) -> None:
        self._waiting.append((self._pool.submit(self._store, receipt["sha256"], document), receipt))
        if len(self._waiting) >= _DOCUMENTS_PER_FILE:
            self._flush()

    def _store(self, sha256: str, document: IO[bytes]) -> None:
        with document:
            self._record.archive.write_document(sha256, document)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for stored, _ in waiting:
            stored.result()
        if waiting:
            received = self._record.stamp()
            self._record.archive.write_receipts([Receipt(received=received, **receipt) for _, receipt in waiting])

    def __enter__(self) -> "_Intake":
        return self

    def __exit__(self, *_: object) -> None:
        with self._pool:
            self._flush()
