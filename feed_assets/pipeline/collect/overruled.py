"""Say when a document does not get the last word, where its user may expect that it does."""

from collections import defaultdict
from datetime import date

from feed_assets.pipeline.record import Record
from feed_assets.pipeline.record.days import day_named, spell_days
from feed_assets.pipeline.record.index import ALL

# The days on which some receipts' rows differ from those of the document that speaks last.
_AGAINST_THE_LAST = """
    from entries own join days using (day)
    join entries last on last.day = own.day and last.receipt = json_extract(chain, '$[#-1][0]')
    join receipts mine on mine.id = own.receipt join receipts theirs on theirs.id = last.receipt
    where own.receipt in ? and own.error is null and own.digest != last.digest"""
_DIFFERING = f"""
    select own.receipt, own.day, theirs.rank < mine.rank, theirs.source, theirs.reach, theirs.received
    {_AGAINST_THE_LAST}
    and (own.day != '{ALL}' or theirs.rank < mine.rank)
    and (mine.source = theirs.source or (? and mine.listed != theirs.listed and theirs.reach > mine.reach))
    order by own.day"""
# Nothing says which of two documents that end on the same date is the older. The one that was ingested later wins.
_OVERRIDDEN = """
    select own.id from receipts given cross join current join receipts own on own.id = current.receipt
    where given.via = 'ingest' and current.via = ? and given.reach = own.reach and given.received > own.received"""
_BY_INGEST = f"""
    select own.receipt, own.day {_AGAINST_THE_LAST}
    and theirs.via = 'ingest' and theirs.source = mine.source order by own.day"""


def overridden(record: Record, via: str) -> list[int]:
    """The current documents that an ingested file outranks only because it was received later."""
    return [receipt for (receipt,) in record.index.run(_OVERRIDDEN, via)] if record.feed.date else []


def disputes(record: Record) -> list[str]:
    """A warning for as long as the publisher's live document differs from an ingested file that replaced it."""
    days = defaultdict[int, list[date | None]](list)
    for receipt, day in record.index.run(_BY_INGEST, overridden(record, "poll")):
        days[receipt].append(day_named(day))
    return [
        f"The rows{_of(days[receipt])} are from an ingested file, and differ from what {document.source} last served. "
        f"If that file is the older, run: feed-assets ingest {record.name} {document.place}"
        for receipt, document in record.documents(days).items()
    ]


def overruled(record: Record, names: dict[int, str]) -> list[str]:
    """A warning for each of these receipts, under its name, whose rows differ from those that stand."""
    days = defaultdict[tuple[int, str], list[date | None]](list)
    for receipt, day, corrected, source, reach, received in record.index.run(
        _DIFFERING, [*names], bool(record.feed.key)
    ):
        why = (
            f"a poll got their correction at {received[:16].replace('T', ' ')} UTC"
            if corrected
            else f"a document of {source} that ends later, on {reach}, has that date"
        )
        days[receipt, why].append(day_named(day))
    return [
        f"{names[receipt]}: its rows{_of(some)} replace none in the table, since {why}."
        for (receipt, why), some in days.items()
    ]


def _of(days: list[date | None]) -> str:
    return f" for {spell_days(days)}" if days[0] else ""
