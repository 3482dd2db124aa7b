"""What a table's ledger says of each day, and where that differs from the archive."""

import json
import re

from feed_assets.destinations import Ledger
from feed_assets.pipeline.record import Record
from feed_assets.pipeline.record.days import day_named
from feed_assets.pipeline.record.index import ALL

EMPTIED = "emptied"  # the token of a day whose rows were taken out
_RECEIPT = re.compile(r" @(\d+)$")


def with_receipts(record: Record, tokens: Ledger) -> Ledger:
    """A day's entry in the ledger is its token, and the receipt of the last document that gave it rows."""
    chains = dict(map(tuple, record.index.run("select day, chain from days where day in ?", [*tokens])))
    return {day: f"{token} @{json.loads(chains[day])[-1][0]}" for day, token in tokens.items()}


def origin_of(entry: str) -> int | None:
    return int(receipt[1]) if (receipt := _RECEIPT.search(entry)) else None


def heard_since(record: Record, day: str, origin: int | None) -> bool:
    """Whether a document came after the one that gave the table this day. If not, only the mapping has changed."""
    later = "received > coalesce((select received from receipts where id = ?), '')"
    chain = [receipt for receipt, _ in json.loads(record.index.value("select chain from days where day = ?", day))]
    return bool(record.index.value(f"select 1 from receipts where id in ? and {later}", chain, origin))


def withdrawn_days(record: Record, wanted: Ledger, ledger: Ledger) -> Ledger:
    """The days to empty, after a correction or a change of mapping.

    Rows are never erased because their input is absent, so the document that gave them must be there, and good.
    """
    if record.feed.write != "dates":
        return {}
    origins = {
        day: origin_of(entry)
        for day, entry in ledger.items()
        if day not in wanted and day != ALL and entry not in ("", EMPTIED)
    }
    if not origins:
        return {}
    receipts = record.index.receipts([*filter(None, origins.values())])
    faults = {row["id"] for row in receipts if record.faults([row])}
    skipped = {row["id"]: set(json.loads(row["skipped"])) for row in receipts if row["id"] not in faults}
    return {
        day: EMPTIED
        for (day, origin), state in zip(origins.items(), record.days(map(day_named, origins)).values(), strict=True)
        if state.status != "loaded" and not state.bad
        if (origin in skipped and day not in skipped[origin] if origin else state.receipts)
    }


def tokens_of(ledger: Ledger) -> Ledger:
    return {day: _RECEIPT.sub("", entry) for day, entry in ledger.items() if entry}


def differing_days(tokens: Ledger, ledger: Ledger) -> Ledger:
    held = tokens_of(ledger)
    return {day: token for day, token in tokens.items() if held.get(day) != token}
