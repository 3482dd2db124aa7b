"""Which documents speak for which days: the latest good word wins."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import dropwhile, groupby
from typing import Any

import polars as pl

from feed_assets.archive import DamagedError
from feed_assets.config import Feed
from feed_assets.pipeline.addresses import is_glob
from feed_assets.pipeline.record.index import ALL, Index, Row, digest
from feed_assets.pipeline.record.merging import merge
from feed_assets.pipeline.record.reading import (
    DAY,
    RECEIPT,
    Reader,
    Verdict,
    as_text,
    rejects_as_json,
    value_columns,
)

SLICE, STEP, SPEAKS = "__slice", "__step", "__speaks"
_REMNANT = 4  # times fewer rows
Chain = list[tuple[int, bool]]
"""The receipts that a day's rows come from, oldest first, each with whether it still speaks for its source."""


def take_in(index: Index, reader: Reader, gone: set[str]) -> None:
    """Read the documents that the index has not, and settle the days that they touch."""
    feed = reader.feed
    touched: set[str] = set()
    if gone and not (feed.partitioned and feed.key):
        carried = index.run("select distinct day from entries join receipts on id = receipt where source in ?", [*gone])
        touched = {day for (day,) in carried}
    receipts = index.run("select * from receipts where rank is null order by received, source")
    for verdicts, frame in reader.judge(receipts):
        # A merged table tells its changes row by row, so its documents need no digests.
        digests = {} if feed.write == "merge" else _digests(feed, _sliced(feed, frame), RECEIPT, SLICE)
        for verdict in verdicts:
            _skip_remnants(index, feed, verdict)
            entries = _entries(feed, verdict, digests)
            index.many("insert into entries values (?, ?, ?, ?, ?, ?, ?)", entries)
            touched.update(entry[0] for entry in entries)
        index.many(
            "update receipts set (rank, first_day, last_day, reach, error, notes, skipped) = (?, ?, ?, ?, ?, ?, ?) "
            "where id = ?",
            [_summary(feed, verdict) for verdict in verdicts],
        )
        if feed.reader == "news" and frame.schema.get("published") == pl.Datetime("us", "UTC"):
            newest = frame.group_by(RECEIPT).agg(pl.col("published").max().dt.strftime("%FT%TZ"))
            index.many("update receipts set newest_item = ?2 where id = ?1", newest.rows())
    if feed.write == "merge":
        touched |= merge(index, reader, [receipt["id"] for receipt in receipts])
    _settle(index, reader, sorted(touched))


def resolve(index: Index, reader: Reader, chains: dict[str, Chain]) -> tuple[pl.DataFrame, dict[str, DamagedError]]:
    """The rows of each day, with SLICE; and the days that a damaged document spoils."""
    feed = reader.feed
    rows, damage = chain_rows(index, reader, chains)
    if feed.key and any(chain[1:] for chain in chains.values()):
        identity = [SLICE, *feed.key]
        spoken = rows.filter(pl.col(STEP) <= pl.col(STEP).filter(SPEAKS).max().over(identity))
        # Of equal successive rows the first is kept, so a new description alone changes nothing.
        values = as_text(value_columns(feed))
        changed = spoken.filter(values.ne_missing(values.shift().over(identity)))
        rows = changed.filter(pl.struct(identity).is_last_distinct())
    return rows, damage


def chain_rows(index: Index, reader: Reader, chains: dict[str, Chain]) -> tuple[pl.DataFrame, dict[str, DamagedError]]:
    """Every row that the chains' documents have for their days, in order, with SLICE, STEP and SPEAKS."""
    rows, damage = reader.rows(index.receipts(list({link[0] for chain in chains.values() for link in chain})))
    spoiled = {day: damage[receipt] for day, chain in chains.items() for receipt, _ in chain if receipt in damage}
    links = pl.DataFrame(
        [(day, step, *link) for day, chain in chains.items() if day not in spoiled for step, link in enumerate(chain)],
        {SLICE: pl.String, STEP: pl.Int32, RECEIPT: pl.Int64, SPEAKS: pl.Boolean},
        orient="row",
    )
    linked = _sliced(reader.feed, rows).join(links, on=[SLICE, RECEIPT], maintain_order="left")
    return linked.sort(SLICE, STEP, maintain_order=True), spoiled


def entries_by_day(index: Index, feed: Feed, days: Sequence[str]) -> Iterable[tuple[str, list[Row]]]:
    entries = index.run(
        "select entries.*, source, address, listed, via, rank, reach, source in departed as departed "
        "from entries join receipts on id = receipt where day in ? order by day, rank",
        [*days],
    )
    for day, group in groupby(entries, lambda entry: entry["day"]):
        heard = list(group)
        if feed.date and feed.write != "merge":
            heard = list(_without_relapses(heard))
        yield day, _heard(heard) if feed.date and feed.write == "dates" else heard


def _without_relapses(entries: Iterable[Row]) -> Iterator[Row]:
    """Rows that a poll has seen corrected do not come back by `ingest`, however the file was saved."""
    first_told: dict[tuple[str, str], int] = {}
    last_poll: dict[str, tuple[int, str]] = {}
    for step, entry in enumerate(entries):
        source, values = entry["source"], entry["digest"]
        if values and not entry["error"]:
            polled_at, polled = last_poll.get(source, (-1, values))
            corrected = first_told.setdefault((source, values), step) < polled_at and polled != values
            if corrected and entry["via"] == "ingest":
                continue
            if entry["via"] == "poll":
                last_poll[source] = step, values
        yield entry


def _heard(entries: Iterable[Row]) -> list[Row]:
    """An entry of which `where` keeps no row withdraws earlier rows, but only on its document's newest dates.

    On an older date it may be what the filter is there to drop, such as yesterday's figure repeated.
    """

    def is_empty(entry: Row) -> bool:
        return not entry["rows"] and not entry["error"]

    def rank(entry: Row) -> str:  # a document's own rank goes by the dates that have rows
        return str(entry["day"] + entry["rank"][10:] if is_empty(entry) and entry["via"] != "ingest" else entry["rank"])

    heard = sorted((entry for entry in entries if not is_empty(entry) or entry["day"] >= entry["reach"]), key=rank)
    return list(dropwhile(is_empty, heard))


def without_echoes(entries: Sequence[Row]) -> list[Row]:
    """Leave out each entry that only repeats the one before it."""
    return [next(run) for _, run in groupby(entries, lambda entry: (entry["source"], entry["digest"]))]


def _chain(feed: Feed, good: list[Row]) -> list[Row]:
    if feed.write == "dates" and feed.key and len(value_columns(feed)) < len(feed.stored_columns):
        return without_echoes(good)  # superseded documents may still hold a row's first description
    speakers: dict[str, Row] = {}
    for entry in good if feed.key else _one_telling(good):
        source = entry["source"]
        earlier = speakers.pop(source, entry)
        speakers[source] = earlier if entry["digest"] and earlier["digest"] == entry["digest"] else entry
    links = list(speakers.values())
    return links if feed.key or not feed.partitioned else _without_copies(links)


def _without_copies(links: list[Row]) -> list[Row]:
    """With no key, the same rows count once if their source moved, or if someone also ingested them."""
    polled = {entry["digest"]: entry for entry in links if entry["via"] == "poll" and entry["digest"]}

    def is_copy(entry: Row) -> bool:
        latest = polled.get(entry["digest"], entry)
        return bool(latest["listed"] != entry["listed"] and (entry["departed"] or entry["via"] == "ingest"))

    return [entry for entry in links if not is_copy(entry)]


def _one_telling(good: list[Row]) -> list[Row]:
    """With no key to match rows by, a day comes from live documents or from one history, or it would be doubled."""
    if not good or good[-1]["via"] != "history":
        return [entry for entry in good if entry["via"] != "history"]
    # Several days' addresses may answer with the same day. A glob's files, like a zip's members, add up.
    together = "listed" if is_glob(good[-1]["listed"]) else "address"
    return [entry for entry in good if entry["via"] == "history" and entry[together] == good[-1][together]]


def _settle(index: Index, reader: Reader, days: list[str]) -> None:
    feed = reader.feed
    present = {source for (source,) in index.run("select source from current where receipt is not null")}
    before = {row["day"]: row for row in index.run("select * from days where day in ?", days)}
    settled: dict[str, dict[str, Any]] = {}
    contested: dict[str, Chain] = {}
    for day, entries in entries_by_day(index, feed, days):
        if not feed.partitioned:
            entries = [entry for entry in entries if entry["source"] in present and entry["via"] != "history"]
        good = [entry for entry in entries if not entry["error"]]
        links = _chain(feed, good)
        speakers = {entry["source"]: entry["receipt"] for entry in links}
        chain = [(entry["receipt"], speakers[entry["source"]] == entry["receipt"]) for entry in links]
        latest = {entry["source"]: entry["rejects"] for entry in without_echoes(entries) if entry["digest"]}
        latest |= {entry["source"]: entry["rejects"] for entry in entries if feed.write == "merge"}
        rejects = [row for text in latest.values() if text for row in json.loads(text)]
        state = settled[day] = {
            "day": day,
            "token": links[-1]["token"] if links else None,
            "rows": links[-1]["rows"] if links else 0,
            "chain": json.dumps(chain),
            "live": any(entry["via"] != "history" for entry in entries),
            "error": entries[-1]["error"] if entries else None,
            "rejects": json.dumps(rejects) if rejects else None,
        }
        if feed.write == "merge":
            changes = index.run("select digest, rows from changes where day = ? order by seq", day)
            state["token"] = digest(*(row["digest"] for row in changes)) if changes or (links and feed.date) else None
            counts = [entry["rows"] for entry in (links if feed.date else changes)]
            state["rows"] = sum(counts) if not feed.date else max([*counts, 0])
        elif day in before and before[day]["chain"] == state["chain"]:
            state["token"], state["rows"] = before[day]["token"], before[day]["rows"]
        elif chain[1:]:
            contested[day] = chain
    damage: dict[str, DamagedError] = {}
    if contested:
        rows, damage = resolve(index, reader, contested)
        digests = _digests(feed, rows, SLICE)
        for day in contested:
            count, _, token = digests.get((day,), (0, "", feed.table_shape))
            settled[day] |= {"token": token, "rows": count}
        for day in damage:  # loading it will name the damage, and the other days go on
            settled[day]["token"] = digest(settled[day]["chain"])
    for state in settled.values() if feed.date and feed.write == "dates" else ():
        if not state["rows"] and state["day"] not in damage:  # `where` keeps none
            state["token"] = None
    index.many("insert or replace into days values (?, ?, ?, ?, ?, ?, ?)", [[*s.values()] for s in settled.values()])


def _sliced(feed: Feed, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns((pl.col(DAY).cast(pl.String) if feed.partitioned else pl.lit(ALL)).alias(SLICE))


def _digests(feed: Feed, rows: pl.DataFrame, *by: str) -> dict[tuple[Any, ...], tuple[int, str, str]]:
    """For each group: its count, a digest of its values, and a token of all that the table would hold."""
    values = value_columns(feed)
    others = [name for name in feed.stored_columns if name not in values]
    groups = (
        rows.select(*by, __values=as_text(values), __others=as_text(others))
        .sort("__values", "__others")
        .group_by(by)
        .agg(pl.len(), pl.col("__values", "__others").str.join("\n"))
    )
    return {
        tuple(group): (count, of_values := digest(text), digest(of_values, other_text, feed.table_shape))
        for *group, count, text, other_text in groups.iter_rows()
    }


def _skip_remnants(index: Index, feed: Feed, verdict: Verdict) -> None:
    """A few rows left under an older date, as by one stale item, must not replace all that their source gave for it."""
    if feed.leftovers is not None or feed.write != "dates" or verdict.receipt["via"] == "history":
        return
    source, last = verdict.receipt["source"], max(verdict.counts, default=date.min)
    before = (
        "select rows from entries join receipts on id = receipt where day = ? and source = ? order by received desc"
    )
    for day, count in [*verdict.counts.items()]:
        few = count and _REMNANT * verdict.published(day) < verdict.published(last)
        if few and _REMNANT * count < (earlier := index.value(before, str(day), source) or 0):
            del verdict.counts[day]
            verdict.skipped.append(day)
            verdict.notes.append(
                f"{source}: skipped the rows dated {day}: they look like stale leftovers, {count} where it had "
                f"{earlier}. If they are a correction, set `leftovers: 0`."
            )


def _entries(
    feed: Feed, verdict: Verdict, digests: dict[tuple[Any, ...], tuple[int, str, str]]
) -> list[tuple[Any, ...]]:
    if verdict.error or not verdict.counts:
        return []
    receipt, days = verdict.receipt["id"], sorted(verdict.counts)
    entries = []
    for name, part in [(str(day), [day]) for day in days] if feed.partitioned else [(ALL, days)]:
        error = next((verdict.faults[day] for day in part if day in verdict.faults), None)
        rejects = rejects_as_json(verdict, part) if feed.on_bad_row == "quarantine" else None
        count = sum(verdict.counts[day] for day in part)
        _, of_values, token = digests.get(
            (receipt, name), (0, None, None) if count or error else (0, "0", feed.table_shape)
        )
        if rejects:
            of_values = digest(of_values, rejects)
        entries.append((name, receipt, count, of_values, token, error, rejects))
    return entries


def _summary(feed: Feed, verdict: Verdict) -> tuple[Any, ...]:
    receipt = verdict.receipt
    with_rows = [day for day, count in verdict.counts.items() if count or day in verdict.faults]
    days = [] if verdict.error else sorted(map(str, with_rows or verdict.counts))
    first, last = (days[0], days[-1]) if days else (None, None)
    # One mistyped year must not put a document above all later ones, or make it span the years between.
    received = datetime.fromisoformat(receipt["received"])
    horizon = str(feed.horizon(received))
    reach = max((day for day in days if day <= horizon), default=str(feed.day_of(received))) if days else None
    rank = f"{reach if feed.date else ''} {receipt['received']} {receipt['source']}"
    notes, skipped = json.dumps(verdict.notes), json.dumps(verdict.skipped, default=str)
    return rank, first, last, reach, verdict.error, notes, skipped, receipt["id"]
