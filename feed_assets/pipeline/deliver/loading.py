"""Bring a destination's table in line with the archive."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from feed_assets.config import ColumnType, Project
from feed_assets.destinations import Change, Connect, Destination, Ledger, Table, open_destination
from feed_assets.pipeline.deliver.ledger import (
    EMPTIED,
    differing_days,
    heard_since,
    origin_of,
    tokens_of,
    with_receipts,
    withdrawn_days,
)
from feed_assets.pipeline.record import Record
from feed_assets.pipeline.record.days import day_named, name_of, spell_days
from feed_assets.pipeline.record.index import ALL, digest

_REJECTS = {
    "day": ColumnType("date"),
    "source": ColumnType(),
    "line": ColumnType("bigint"),
    "column_name": ColumnType(),
    "value": ColumnType(),
    "reason": ColumnType(),
    "row_json": ColumnType(),
}
_MERGED_AT_ONCE = 64_000_000  # bytes of documents in one transaction, which bounds a first load's memory
_ROW_BYTES = 400  # what a row costs beside its text


@dataclass
class Loaded:
    """One destination after a load."""

    destination: str
    written: int = 0  # rows
    days: list[date] = field(default_factory=list)  # those written, under `write: dates`
    edited_out: int = 0  # news items whose new version `where` leaves out
    replaced: list[date] = field(default_factory=list)  # the days that had other rows before
    emptied: list[date] = field(default_factory=list)
    truncated: int = 0  # the days that `write: dates` had left in a table that `truncate` now replaces
    total: int = 0  # rows in the whole table
    anew: bool = False  # all of the archive was written, as in a rebuild or after a change of a merge's mapping
    counts: dict[date | None, tuple[int, int]] = field(default_factory=dict)  # rows parsed, rows in the table
    miscounts: dict[date | None, str] = field(default_factory=dict)  # where those two disagree
    unreadable: dict[date | None, str] = field(default_factory=dict)
    error: str | None = None


def table_of(record: Record) -> Table:
    feed = record.feed
    return Table(feed.table, record.name, feed.table_columns, feed.write, feed.date_column, feed.key, feed.adopt)


def destination_of(record: Record, name: str, connect: Connect | None = None) -> Destination:
    return open_destination(record.project.destination(name), record.project.folder, connect)


def ledger_of(record: Record, name: str) -> Ledger:
    return tokens_of(destination_of(record, name).ledger(table_of(record)))


def correction(project: Project, name: str, days: Sequence[date | None]) -> str:
    hint = f" `feed-assets revisions {name}` shows what the publisher changed." if project.feed(name).key else ""
    return f"{spell_days(days)} had other rows before.{hint}"


def left_over(record: Record, name: str) -> str | None:
    """The rows that a table keeps although the archive does not give them, in words."""
    counts = destination_of(record, name).count(table_of(record))
    if record.feed.write == "merge":
        return f"{extra:,} of its rows" if (extra := sum(counts.values()) - _total(record)) > 0 else None
    ours = ledger_of(record, name).keys() - record.tokens().keys()
    days = sorted(day for day in counts if day and str(day) in ours)
    return f"its rows of {spell_days(days)}" if days else None


def behind(record: Record, name: str) -> dict[str, str]:
    """The days on which a destination differs from the archive, each with the token that it should have."""
    ledger = destination_of(record, name).ledger(table_of(record))
    tokens = record.tokens()
    stale = differing_days(tokens, ledger) | withdrawn_days(record, tokens, ledger)
    if record.feed.write == "merge" and (head := _head(record)) and head != ledger.get(ALL):
        stale = stale or {name_of(record.newest()): head}
    if record.feed.on_bad_row == "quarantine":
        ledger = destination_of(record, name).ledger(_rejects_table(record))
        stale = differing_days(_reject_tokens(record, ledger), ledger) | stale
    return stale


def load(
    record: Record,
    name: str,
    days: Sequence[date | None],
    *,
    rewrite: bool = False,
    rebuild: bool = False,
    connect: Connect | None = None,
) -> Loaded:
    """Write those of these days that differ, or with `rewrite` all that have rows. A merge takes every change."""
    destination, table, loaded = destination_of(record, name, connect), table_of(record), Loaded(name, anew=rebuild)
    names = {name_of(day) for day in days}
    wanted = record.sync().wanted()
    record.ask(
        [day for day, state in record.days(days).items() if day and state.status == "loaded" and str(day) not in wanted]
    )

    # The archive is read inside the destination's turn, so a slower run never writes older rows over newer.
    def replace_days(ledger: Ledger) -> Change | None:
        with record.sync().index.transaction("deferred"):
            every = record.tokens()
            tokens = {day: token for day, token in every.items() if day in names}
            differing, withdrawn = differing_days(tokens, ledger), withdrawn_days(record, every, ledger)
            tokens = tokens if rewrite or rebuild else differing
            if not tokens and not withdrawn:
                return None
            rows, loaded.unreadable = record.rows(map(day_named, tokens))
            tokens = {day: token for day, token in tokens.items() if day_named(day) not in loaded.unreadable}
            loaded.days = _dates(tokens)
            tokens = with_receipts(record, tokens) | withdrawn
        loaded.written, loaded.emptied = len(rows), _dates(withdrawn)
        origins = {day: origin_of(ledger[day]) for day in differing if day in tokens and ledger.get(day)}
        loaded.replaced = _dates(
            day for day in record.revised_days([*origins]) if heard_since(record, day, origins[day])
        )
        # What another `write` mode entered in the ledger no longer holds, and must not count if that mode returns.
        void = {day: "" for day in ledger if (day == ALL) == record.feed.partitioned}
        loaded.truncated = 0 if record.feed.partitioned else len(tokens_of(ledger).keys() - {ALL})
        return Change(rows, void | tokens, _dates(tokens), rebuild=rebuild) if tokens else None

    if table.write == "merge":
        lacks_rows = rewrite and sum(destination.count(table).values()) < _total(record)
        _merge(record, destination, loaded, everything=rebuild or lacks_rows, rebuild=rebuild)
    else:
        destination.load(table, replace_days)
    if record.feed.on_bad_row == "quarantine":
        destination.load(_rejects_table(record), lambda ledger: _rejects_change(record.sync(), ledger))

    checked = counted(record, name, [day for day in days if day not in loaded.unreadable])
    return replace(loaded, counts=checked.counts, miscounts=checked.miscounts, total=checked.total)


def counted(record: Record, name: str, days: Sequence[date | None]) -> Loaded:
    """Compare a destination's counts with the archive's, and write nothing."""
    table, loaded = table_of(record), Loaded(name)
    counts = destination_of(record, name).count(table)
    loaded.total = total = sum(counts.values())
    merged = _total(record)
    for day, state in record.days(days).items():
        if state.status != "loaded":
            continue
        parsed = merged if table.write == "merge" else state.rows
        found, on = (counts.get(day, 0), f" for {day}") if table.write == "dates" else (total, "")
        loaded.counts[day] = parsed, found
        if found < parsed or (found > parsed and table.write != "merge"):  # a merged table may hold others' rows
            loaded.miscounts[day] = (
                f"{table.name} in {name} has {found} rows{on}, but {parsed} were parsed. "
                f"Was it changed by hand? `feed-assets rebuild {record.name}` writes it again."
            )
    return loaded


def _merge(record: Record, destination: Destination, loaded: Loaded, everything: bool, rebuild: bool) -> None:
    import polars as pl

    from feed_assets.pipeline.record.left_out import former_keys
    from feed_assets.pipeline.record.merging import edited_out, merged_rows
    from feed_assets.pipeline.record.reading import batches

    index, finished, written, removed = record.index, False, 0, 0

    def next_changes(ledger: Ledger) -> Change | None:
        nonlocal finished, written, removed
        with record.sync().index.transaction("deferred"):
            applied = None if everything else index.value("select seq from changes where token = ?", ledger.get(ALL))
            changes = index.run(
                "select seq, token, size + ? * rows as size from changes join receipts on id = receipt "
                "where seq > ? order by seq",
                _ROW_BYTES,
                applied or 0,
            )
            # A table that follows another series may hold any of these keys, so it is not caught up in parts.
            anew = loaded.anew = everything or bool(ledger and not applied)
            part = changes if anew else next(batches(changes, _MERGED_AT_ONCE), [])
            finished, written, removed = len(part) == len(changes), 0, 0
            tokens = differing_days(record.tokens(), ledger) if finished else {}
            if not part and not tokens:
                return None
            numbers = [change["seq"] for change in part]
            rows, unseen = merged_rows(index, record.reader, numbers)
            former = former_keys(index, record.reader, rebuild) if anew and held else None
            edited = edited_out(index, numbers)
            out = [keys for keys in (former, edited) if keys is not None]
            removed = 0 if edited is None or anew or not held else len(edited)
            if former is not None:  # so that the files of days that are left with no rows are written again
                tokens |= dict.fromkeys(tokens_of(ledger).keys() - record.tokens().keys() - {ALL}, EMPTIED)
        written = len(rows)
        tokens |= {ALL: part[-1]["token"]} if part else {}
        rows = rows.select(*record.feed.table_columns)
        # A row that someone added by hand may have any key.
        untouched = held == (index.value("select total from changes where seq = ?", applied) or 0)
        return Change(rows, tokens, unseen=unseen and untouched, rebuild=rebuild, gone=pl.concat(out) if out else None)

    while not finished:
        held = sum(destination.count(table_of(record)).values())
        destination.load(table_of(record), next_changes)
        loaded.written += written
        loaded.edited_out += removed


def _dates(names: Iterable[str]) -> list[date]:
    return [day for day in map(day_named, names) if day]


def _head(record: Record) -> str | None:
    token: str | None = record.index.value("select token from changes order by seq desc limit 1")
    return token


def _total(record: Record) -> int:
    return int(record.index.value("select total from changes order by seq desc limit 1") or 0)


def _rejects_table(record: Record) -> Table:
    feed = record.feed
    return Table(f"{feed.table}_rejects", record.name, _REJECTS, "dates" if feed.partitioned else "truncate", "day")


def _reject_tokens(record: Record, ledger: Ledger) -> Ledger:
    """Each day with rejects, or that had some. The first load makes the table, even if empty."""
    days = record.wanted().items()
    return {name: digest(day["rejects"]) for name, day in days if day["rejects"] or name in ledger or not ledger}


def _rejects_change(record: Record, ledger: Ledger) -> Change | None:
    import polars as pl

    with record.index.transaction("deferred"):
        tokens, days = differing_days(_reject_tokens(record, ledger), ledger), record.wanted()
    rows = [(date.fromisoformat(on), *rest) for day in tokens for on, *rest in json.loads(days[day]["rejects"] or "[]")]
    frame = pl.DataFrame(rows, {name: kind.polars() for name, kind in _REJECTS.items()}, orient="row")
    return Change(frame, tokens, _dates(tokens)) if tokens else None
