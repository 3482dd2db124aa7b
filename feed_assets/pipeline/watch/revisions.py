"""The values that a publisher changed after first publishing them."""

from itertools import pairwise
from typing import Any

import polars as pl

from feed_assets.errors import ConfigError
from feed_assets.pipeline.record import Record
from feed_assets.pipeline.record.reading import DAY, RECEIPT, as_text, batches, value_columns
from feed_assets.pipeline.record.resolving import SLICE, chain_rows, entries_by_day, without_echoes

_OF_DOCUMENT = ("received", "source", "via")


def revisions(record: Record) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows: the key, the column changed, its old and new value, and the document that did it."""
    feed, index = record.feed, record.index
    if not feed.key:
        raise ConfigError(
            f"Feed {record.name} has no key, so its rows cannot be matched from one document to the next."
        )
    identity = list(
        dict.fromkeys([feed.date_column, *feed.key] if feed.write == "dates" and feed.date_column else feed.key)
    )
    compared = [name for name in value_columns(feed) if name not in identity]
    found: list[tuple[Any, ...]] = []
    if feed.write == "dates":
        chains = {
            day: without_echoes([entry for entry in entries if not entry["error"]])
            for day, entries in entries_by_day(index, feed, record.revised_days())
        }
        rows, damage = chain_rows(
            index, record.reader, {d: [(e["receipt"], True) for e in c] for d, c in chains.items()}
        )
        rows = rows.with_columns(pl.col(DAY).alias(identity[0]))
        successions = [
            (day, earlier["receipt"], later["receipt"])
            for day, chain in chains.items()
            for source in {entry["source"] for entry in chain}
            for earlier, later in pairwise(entry for entry in chain if entry["source"] == source)
        ]
        pairs = pl.DataFrame(successions, {SLICE: pl.String, "__old": pl.Int64, "__new": pl.Int64}, orient="row")
        old, new = (
            rows.join(pairs, left_on=[SLICE, RECEIPT], right_on=[SLICE, side], coalesce=False)
            for side in ("__old", "__new")
        )
        removed, added = (
            {
                (*(row[name] for name in identity), row["__new"]): ", ".join(f"{name}={row[name]}" for name in compared)
                for row in side.join(other, on=[*identity, "__new"], how="anti", nulls_equal=True).iter_rows(named=True)
            }
            for side, other in ((old, new), (new, old))
        )
        ranks = {row["id"]: row["rank"] for row in index.receipts([row[-1] for row in added | removed])}
        last = {row[:-1]: row for row in sorted(added | removed, key=lambda row: ranks[row[-1]])}
        held = {last.get(key) for key in record.rows({row[0] for row in removed})[0].select(identity).rows()}
        found += [(*row[:-1], "(row)", "absent", values or "added", row[-1]) for row, values in added.items()]
        found += [
            (
                *row[:-1],
                "(row)",
                values or "present",
                "removed" + ", but another source has it" * (row in held),
                row[-1],
            )
            for row, values in removed.items()
        ]
        for error in damage.values():
            raise error
    else:
        good = index.run(
            "select * from receipts where id in (select receipt from entries where error is null) order by rank"
        )
        rows = record.reader.rows([])[0]
        for batch in batches(good):
            part, spoiled = record.reader.rows(batch)
            for error in spoiled.values():
                raise error
            order = pl.col(RECEIPT).replace_strict({receipt["id"]: step for step, receipt in enumerate(batch)})
            rows, values = pl.concat([rows, part.sort(order, DAY, maintain_order=True)]), as_text(compared)
            rows = rows.filter(values.ne_missing(values.shift().over(identity)))

    repeated = ~pl.struct(identity).is_first_distinct()
    for name in compared:
        before = pl.col(name).shift().over(identity)
        changed = rows.with_columns(__before=before).filter(repeated & pl.col(name).ne_missing(pl.col("__before")))
        found += [
            (*row[:-3], name, *row[-3:]) for row in changed.select(*identity, "__before", name, RECEIPT).iter_rows()
        ]
    documents = {row["id"]: row for row in index.receipts(list({row[-1] for row in found}))}
    lines = [(*row[:-1], *(documents[row[-1]][fact] for fact in _OF_DOCUMENT)) for row in found]
    return [*identity, "column", "old", "new", *_OF_DOCUMENT], sorted(lines, key=lambda line: (line[-3], str(line)))
