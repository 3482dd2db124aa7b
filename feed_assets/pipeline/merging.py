"""`write: merge`: the archive as a numbered series of changes, so that a load costs only what is new."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import groupby

import polars as pl

from feed_assets.pipeline.index import Index, Row, digest
from feed_assets.pipeline.reading import DAY, POSITION, RECEIPT, Reader, as_text, batches, value_columns

_KEYS_AT_ONCE = 10_000


def merge(index: Index, reader: Reader, new: Sequence[int]) -> set[str]:
    """Add the changes that these documents make. Returns the days whose changes may differ now."""
    receipts = [receipt for receipt in index.receipts(new) if receipt["last_day"]]
    head = index.value(
        "select rank from receipts where last_day is not null and id not in ? order by rank desc limit 1",
        [*new],
    )
    days: set[str] = set()
    if receipts and head and receipts[0]["rank"] < head:  # an older document came late: start over
        days = {day for (day,) in index.run("select distinct day from changes")}
        index.run("delete from changes")
        index.run("delete from items")
        receipts = index.run("select * from receipts where last_day is not null order by rank")
    for batch in batches(receipts):
        days |= _merge_batch(index, reader, batch)
    return days


def _merge_batch(index: Index, reader: Reader, batch: list[Row]) -> set[str]:
    feed = reader.feed
    order = pl.col(RECEIPT).replace_strict({receipt["id"]: step for step, receipt in enumerate(batch)})
    rows = (
        _whole(reader, batch)
        .sort(order, DAY, POSITION)
        .filter(pl.struct(RECEIPT, *feed.key).is_last_distinct())
        .select(
            RECEIPT,
            pl.col(DAY).cast(pl.String),
            POSITION,
            k=as_text(feed.key),
            v=as_text(value_columns(feed)),
        )
        .cast({"k": pl.Binary, "v": pl.Binary})
    )
    hashed = [(*place, _hash(key), _hash(values)) for *place, key, values in rows.iter_rows()]
    held: dict[bytes, bytes] = {}
    for start in range(0, len(hashed), _KEYS_AT_ONCE):
        keys = [row[3] for row in hashed[start : start + _KEYS_AT_ONCE]]
        found = index.run(f"select key, digest from items where key in ({','.join('?' * len(keys))})", *keys)
        held.update((row[0], row[1]) for row in found)

    head = index.run("select seq, token, total from changes order by seq desc limit 1")
    seq, token, total = head[0] if head else (1, feed.table_shape, 0)
    changes, items = [], []
    if not head and not feed.date:  # this makes the table, even if a news feed has nothing to put in it
        changes.append((seq, batch[0]["id"], batch[0]["first_day"], 0, token, token, total))
    for (receipt, day), group in groupby(hashed, lambda row: row[:2]):
        if changed := [(key, values, position) for _, _, position, key, values in group if held.get(key) != values]:
            seq += 1
            total += sum(key not in held for key, _, _ in changed)
            held.update((key, values) for key, values, _ in changed)
            of_rows = _hash(b"".join(values for _, values, _ in changed)).hex()
            token = digest(token, of_rows, str(receipt))
            changes.append((seq, receipt, day, len(changed), digest(of_rows, feed.table_shape), token, total))
            items += [(key, values, seq, position, seq) for key, values, position in changed]
    index.many("insert into changes values (?, ?, ?, ?, ?, ?, ?)", changes)
    index.many(
        "insert into items values (?, ?, ?, ?, ?) on conflict do update set "
        "digest = excluded.digest, change = excluded.change, position = excluded.position",
        sorted(items, key=lambda item: item[0]),
    )
    return {change[2] for change in changes}


def merged_rows(index: Index, reader: Reader, changes: Sequence[int]) -> tuple[pl.DataFrame, bool]:
    """The rows of these changes that no later one replaces, and whether none of their keys came before."""
    items = index.run(
        "select made.receipt, position, first.receipt, first_change from items "
        "join changes made on made.seq = change join changes first on first.seq = first_change "
        "where change in ?",
        [*changes],
    )
    names = [RECEIPT, POSITION, "__first", "__first_change"]
    wanted = pl.DataFrame([tuple(item) for item in items], dict.fromkeys(names, pl.Int64), orient="row")
    rows = _whole(reader, index.receipts(wanted[RECEIPT].unique().to_list()))
    rows = rows.join(wanted, on=[RECEIPT, POSITION], maintain_order="left")
    if reader.feed.reader == "news" and items:
        firsts = index.receipts(wanted["__first"].unique().to_list())
        times = {receipt["id"]: datetime.fromisoformat(receipt["received"]) for receipt in firsts}
        rows = rows.with_columns(
            first_seen=pl.col("__first").replace_strict(times, return_dtype=rows.schema["first_seen"])
        )
    return rows, bool((wanted["__first_change"] >= min(changes, default=0)).all())


def _whole(reader: Reader, receipts: Sequence[Row]) -> pl.DataFrame:
    rows, damage = reader.rows(receipts)
    for error in damage.values():
        raise error
    return rows


def _hash(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()
