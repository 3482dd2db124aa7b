"""A local SQLite index of one feed's archive, so that a new day costs the same after ten years.

It holds nothing that the archive and feeds.yaml cannot give back, but for the last errors of sources.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from feed_assets.archive import Archive, Note, Receipt
from feed_assets.errors import FeedAssetsError

Row = sqlite3.Row
ALL = "all"  # stands for the day in an unpartitioned feed, and for the whole of a merged table

_RECEIVED = """
create table if not exists files (name text primary key) without rowid;
create table if not exists receipts (
    id integer primary key, via, received, source, address, listed, sha256, size, validators, base_url,
    content_type, asked,
    -- The rest are null until the document has been read. `reach` is its last date that is not far ahead,
    -- and `rank` its place in the order of documents.
    rank, first_day, last_day, reach, error, notes, skipped, newest_item
);
create index if not exists receipts_by_rank on receipts (rank);
create index if not exists receipts_by_via on receipts (via, received);
-- Each source's latest receipt; null once it has gone.
create table if not exists current (source, via, received, receipt, primary key (source, via));
-- The sources that have ever gone.
create table if not exists departed (source text primary key);
create table if not exists asked (received, first_day, last_day);
create table if not exists looked (day text primary key);
create table if not exists exported (export, day, token, earlier, content, received, primary key (export, day));
-- How each address, gap or step last fared, and since when each live source has failed. These cannot be made again.
create table if not exists attempts (address text primary key, listed, via, time, error, not_before);
create table if not exists failing (source text primary key, since);
-- News sources that time out, each with when it was last waited for in full.
create table if not exists silent (address text primary key, waited);
"""
_JUDGED = """
-- What a document says of a day. `digest` is of its values; `token` also of descriptions and the table's shape.
create table if not exists entries (day, receipt, rows, digest, token, error, rejects, primary key (day, receipt));
create index if not exists entries_by_receipt on entries (receipt);
-- What the entries come to. `chain` lists the receipts that the rows come from; `live` is any but history.
create table if not exists days (day text primary key, token, rows, chain, live, error, rejects);
-- Under merge: each document and day that changed rows. `token` names the series up to here.
create table if not exists changes (seq integer primary key, receipt, day, rows, digest, token, total);
create index if not exists changes_by_day on changes (day);
create index if not exists changes_by_token on changes (token);
-- Under merge: each key's hash, with the change and the position in its document that hold its row now.
create table if not exists items (key blob primary key, digest, change, position, alias, first_change) without rowid;
create index if not exists items_by_change on items (change);
-- For news: the guids that items have shared, and the id of each such item, by hashes of its text.
create table if not exists marks (mark text primary key, id) without rowid;
"""
_KEPT = ["attempts", "failing"]
_PATIENCE = 3600  # seconds: another process may be reading a whole archive
_KEPT_FOR = 7 * 86_400  # seconds: a running daemon may still use the index of an earlier mapping


def digest(*parts: str | None) -> str:
    return hashlib.blake2b("\x1f".join(part or "" for part in parts).encode(), digest_size=12).hexdigest()


class Index:
    def __init__(self, file: Path) -> None:
        self.file = file
        with self._explained():
            file.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
            self._db.row_factory = Row
            if not self.value("pragma user_version"):
                self._db.executescript(f"begin immediate; {_RECEIVED} {_JUDGED} pragma user_version = 1; commit")
                self._succeed(sorted(set(file.parent.glob("*.sqlite")) - {file}, key=os.path.getmtime))

    def _succeed(self, others: list[Path]) -> None:
        """Take over how the sources fared from the index of the last mapping, and delete those long unused."""
        for other in others[-1:]:
            with suppress(sqlite3.Error), closing(sqlite3.connect(other, timeout=1)) as last:
                polls = last.execute("select * from attempts where via = 'poll'").fetchall()
                failing = last.execute("select * from failing").fetchall()
                with self.transaction():
                    self.many("insert or ignore into attempts values (?, ?, ?, ?, ?, ?)", polls)
                    self.many("insert or ignore into failing values (?, ?)", failing)
        for other in others:
            if other.stat().st_mtime < time.time() - _KEPT_FOR:
                other.unlink(missing_ok=True)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def run(self, sql: str, *values: Any) -> list[Row]:
        """Run a statement. `in ?` takes a list, of any length."""
        with self._explained():
            bound = [json.dumps(value) if isinstance(value, list) else value for value in values]
            return self._db.execute(sql.replace(" in ?", " in (select value from json_each(?))"), bound).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._explained():
            self._db.executemany(sql, rows)

    def receipts(self, ids: Sequence[int]) -> list[Row]:
        return self.run("select * from receipts where id in ? order by rank", [*ids])

    @contextmanager
    def transaction(self, kind: str = "immediate") -> Iterator[None]:
        """Write alone, or with "deferred" read one state."""
        self.run(f"begin {kind}")
        try:
            yield
            self.run("commit")
        finally:
            self._db.rollback()

    def attempted(self, step: str, error: str | None = None, complete: bool = True) -> None:
        """Remember how a step ended, for `status`. One that left work undone gets no time."""
        moment = time.time() if complete else 0
        self.run("insert or replace into attempts values (?, '', 'step', ?, ?, 0)", step, moment, error)

    def failed(self, steps: list[str]) -> list[str]:
        """The errors of those steps that last ended in one."""
        failures = "select error from attempts where address in ? and error is not null"
        return [error for (error,) in self.run(failures, steps)]

    def unwritten(self, export: str) -> dict[str, str]:
        """Why each day's file last failed, until that file is written."""
        rows = self.run("select address, error from attempts where listed = ?", f"export {export}")
        return {address.rpartition(" ")[2]: error for address, error in rows}

    def attempted_files(self, export: str, done: Iterable[str], errors: dict[str, str]) -> None:
        step = f"export {export}"
        with self.transaction():
            self.run("delete from attempts where address in ?", [f"{step} {day}" for day in done])
            rows = [(f"{step} {day}", step, time.time(), error) for day, error in errors.items()]
            self.many("insert or replace into attempts values (?, ?, 'step', ?, ?, 0)", rows)

    def files(self) -> set[str]:
        return {name for (name,) in self.run("select name from files")}

    def absorb(self, archive: Archive, afresh: bool) -> set[str]:
        """Take in the new receipt files, within a transaction. Returns the sources that they note as gone."""
        listed, known = archive.receipt_files(), self.files()
        if afresh or known - listed:
            for (table,) in self.run("select name from sqlite_master where type = 'table' and name not in ?", _KEPT):
                self.run(f"delete from {table}")
            known = set()
        gone: set[str] = set()
        for name, entries in archive.read_receipts(sorted(listed - known)):
            self.run("insert into files values (?)", name)
            for line, entry in enumerate(entries):
                if isinstance(entry, Receipt):
                    self._add_receipt(int(digest(name, str(line))[:15], 16), entry)
                else:
                    self._add_note(entry)
                    if entry.note == "gone":
                        gone.add(entry.about["source"])
        return gone

    def _add_receipt(self, number: int, receipt: Receipt) -> None:
        fields = vars(receipt) | {"id": number, "validators": json.dumps(receipt.validators)}
        self.run(
            f"insert into receipts ({', '.join(fields)}) values ({', '.join('?' * len(fields))})",
            *fields.values(),
        )
        self._set_current(receipt.source, receipt.via, receipt.received, number)

    def _add_note(self, note: Note) -> None:
        match note.note:
            case "gone":
                self.run("insert or ignore into departed values (?)", note.about["source"])
                for via in ("poll", "ingest"):
                    self._set_current(note.about["source"], via, note.received, None)
            case "asked":
                self.run("insert into asked values (?, ?, ?)", note.received, note.about["from"], note.about["to"])
            case "looked":
                self.run("insert or ignore into looked values (?)", note.about["day"])
            case "exported":
                earlier, contents = note.about.get("earlier", {}), note.about.get("contents", {})
                self.many(
                    "insert into exported values (?, ?, ?, ?, ?, ?) on conflict do update set token = excluded.token, "
                    "earlier = excluded.earlier, content = excluded.content, received = excluded.received "
                    "where excluded.received >= received",
                    [
                        (note.about["export"], day, token, earlier.get(day), contents.get(day), note.received)
                        for day, token in note.about["days"].items()
                    ],
                )

    def _set_current(self, source: str, via: str, received: str, receipt: int | None) -> None:
        self.run(
            "insert into current values (?, ?, ?, ?) on conflict do update set "
            "received = excluded.received, receipt = excluded.receipt where excluded.received >= received",
            *(source, via, received, receipt),
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise FeedAssetsError(
                f"Cannot use {self.file}: {error}. It is only an index of the archive, and is safe to delete."
            ) from None
