"""Fetch addresses, archive what changed, and remember how each answered."""

import json
import time
from collections.abc import Collection, Container, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import IO, Self

from feed_assets import sources
from feed_assets.archive import Receipt, fingerprint
from feed_assets.archive.receipts import Via
from feed_assets.pipeline.record import Record, now
from feed_assets.pipeline.record.index import Row
from feed_assets.storage import masked

_HOUR = 3600
_DOCUMENTS_PER_FILE = 500  # of receipts: bounds the open documents, and what a kill has to fetch again


@dataclass(frozen=True)
class Request:
    """Why an address is fetched."""

    listed: str  # its entry in feeds.yaml
    asked: str | None = None  # the one day that it was filled in for
    optional: bool = False  # it is for a day ahead, or a closed one, so a 404 is no failure


def fetch(
    record: Record, via: Via, requests: Mapping[str, Request], deadline: float | None, anew: Container[int] = ()
) -> list[sources.Answer]:
    """Fetch and archive these addresses. Those that must wait, or that the deadline cuts off, give no answer.

    The documents of the receipts in `anew` count as received now, even if they are unchanged.
    """
    # An answer that repeats itself for a day now due shows that the day has no rows, so it gets a new receipt.
    current = {r["source"]: r for r in record.current(via) if r["id"] not in anew and not _was_early(record, r)}
    addresses, validators = _in_turn(record, requests), _validators(current.values())
    answers, revalidated = [], []
    # Among many news sources, one that hangs must not hold up every poll. A slow one gets its full time hourly.
    record.index.run("delete from silent where waited < ?", time.time() - _HOUR)
    lately = {address for (address,) in record.index.run("select address from silent")}
    silent = {address for address in addresses if masked(address) in lately}
    with _Intake(record) as intake:
        for answer in sources.fetch(addresses, record.feed, record.project.folder, validators, deadline, silent):
            answers.append(answer)
            changed = []
            for source, document in answer.documents:
                receipt = _receipt(via, requests[answer.listed], answer, source, document)
                if (known := current.get(source)) and known["sha256"] == receipt.sha256:
                    revalidated.append((json.dumps(answer.validators), known["id"]))
                    document.close()
                else:
                    changed.append((receipt, document))
            intake.add(changed)
    moment = time.time()
    attempts = [
        (a.address, masked(a.listed), via, moment, _error(a, requests[a.listed]), moment + (a.retry_after or 0))
        for a in answers
    ]
    with record.index.transaction():
        record.index.run("delete from silent where address in ?", [a.address for a in answers if not a.silent])
        if record.feed.reader == "news" and requests.keys() > {a.listed for a in answers if a.error}:
            hung = [(answer.address, moment) for answer in answers if answer.silent]
            record.index.many("insert or ignore into silent values (?, ?)", hung)
        record.index.many("update receipts set validators = ? where id = ?", revalidated)
        record.index.run("delete from attempts where listed in ?", [masked(answer.listed) for answer in answers])
        record.index.many("insert or replace into attempts values (?, ?, ?, ?, ?, ?)", attempts)
    record.sync()
    return answers


def _in_turn(record: Record, addresses: Collection[str]) -> list[str]:
    """Longest unvisited first, so that polls cut short by a deadline still reach every source in turn."""
    attempts = {row["address"]: (row["time"], row["not_before"]) for row in record.index.run("select * from attempts")}
    last = {address: attempts.get(masked(address), (0, 0)) for address in addresses}
    return sorted((address for address in addresses if last[address][1] <= time.time()), key=last.__getitem__)


def _validators(current: Collection[Row]) -> dict[str, dict[str, str]]:
    """By address. If a zip's members disagree, one has left unnoted, and only a download can show which."""
    known: dict[str, dict[str, str]] = {}
    for receipt in current:
        validators = json.loads(receipt["validators"])
        if known.setdefault(receipt["address"], validators) != validators:
            known[receipt["address"]] = {}
    return known


def _receipt(via: Via, request: Request, answer: sources.Answer, source: str, document: IO[bytes]) -> Receipt:
    """With no time received yet: that is set once the document is stored."""
    return Receipt(
        via,
        "",
        source,
        answer.address,
        masked(request.listed),
        *fingerprint(document),
        answer.validators,
        answer.base_url,
        answer.content_type,
        request.asked,
    )


def _was_early(record: Record, receipt: Row) -> bool:
    due = record.feed.due_at(date.fromisoformat(receipt["asked"])) if receipt["asked"] else None
    return due is not None and datetime.fromisoformat(receipt["received"]) < due <= now()


def _error(answer: sources.Answer, request: Request) -> str | None:
    return None if request.optional and answer.status == 404 else answer.error


class _Intake:
    """Stores documents side by side, then their receipts in one file."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._pool = ThreadPoolExecutor(8)
        self._waiting: list[tuple[Receipt, Future[None]]] = []

    def add(self, documents: Sequence[tuple[Receipt, IO[bytes]]]) -> None:
        """One answer's documents. They share a file, since any one's validators vouch for all of a zip."""
        self._waiting += [(each, self._pool.submit(self._store, each.sha256, content)) for each, content in documents]
        if len(self._waiting) >= _DOCUMENTS_PER_FILE:
            self._flush()

    def _store(self, sha256: str, document: IO[bytes]) -> None:
        with document:
            self._record.archive.write_document(sha256, document)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for _, stored in waiting:
            stored.result()
        if waiting:
            received = self._record.stamp()
            self._record.archive.write_receipts([replace(receipt, received=received) for receipt, _ in waiting])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._pool:
            self._flush()
