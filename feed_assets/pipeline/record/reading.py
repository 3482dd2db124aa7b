"""Turn archived documents into good rows, and say which of their dates are bad."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import IO

import polars as pl

from feed_assets.archive import Archive, DamagedError
from feed_assets.config import Feed
from feed_assets.mapping import DOCUMENT, LINE, BadRow, Document, Mapper
from feed_assets.pipeline.record.index import Row

RECEIPT, DAY, POSITION = "__receipt", "__day", "__position"
_BATCH_BYTES = 16_000_000  # of documents read at once; a larger one is streamed alone
_REMEMBERED_BYTES = 200_000_000  # of rows, so that the steps of one run parse each document once


@dataclass
class Verdict:
    """What one document says."""

    receipt: Row
    error: str | None = None  # the whole document is bad
    notes: list[str] = field(default_factory=list)
    counts: dict[date, int] = field(default_factory=dict)  # each date that it carries, bad ones too
    left_out: dict[date, int] = field(default_factory=dict)  # by `where`
    skipped: list[date] = field(default_factory=list)  # before start, or stale leftovers
    faults: dict[date, str] = field(default_factory=dict)
    rejects: defaultdict[date, list[BadRow]] = field(default_factory=lambda: defaultdict(list))

    def published(self, day: date) -> int:
        return self.counts.get(day, 0) + len(self.rejects.get(day, ())) + self.left_out.get(day, 0)


def value_columns(feed: Feed) -> list[str]:
    return [name for name in feed.stored_columns if not feed.is_descriptive(name)]


def as_text(columns: Sequence[str]) -> pl.Expr:
    """Columns as one string. Unlike Polars' own hashes, this is the same in every process and version."""
    return pl.struct(columns).struct.json_encode() if columns else pl.repeat("", pl.len())


class Reader:
    def __init__(self, feed: Feed, folder: Path, archive: Archive) -> None:
        self.feed, self.folder, self.archive = feed, folder, archive
        self._mapper = Mapper(feed, folder)
        self._remembered: list[tuple[set[int], pl.DataFrame]] = []

    def judge(self, receipts: Sequence[Row]) -> Iterator[tuple[list[Verdict], pl.DataFrame]]:
        """Verdicts and good rows, a batch at a time. A damaged document raises, since its dates are unknown."""
        self._remembered = [part for part in self._remembered if part[0].isdisjoint(r["id"] for r in receipts)]
        for batch in batches(receipts):
            verdicts, frame, damaged = self._read(batch)
            for verdict, error in damaged:
                if not self.archive.is_lost(verdict.receipt["sha256"]):
                    raise error
            yield verdicts, frame

    def rows(self, receipts: Sequence[Row]) -> tuple[pl.DataFrame, dict[int, DamagedError]]:
        """The good rows of these documents, with RECEIPT, DAY and POSITION; and the damaged documents."""
        wanted = {receipt["id"] for receipt in receipts}
        frames: list[pl.DataFrame] = []
        damage: dict[int, DamagedError] = {}
        for held, frame in self._remembered:
            if here := held & wanted:
                frames.append(frame if here == held else frame.filter(pl.col(RECEIPT).is_in(here)))
                wanted -= here
        for batch in batches([receipt for receipt in receipts if receipt["id"] in wanted]):
            _, frame, damaged = self._read(batch)
            frames.append(frame)
            damage |= {verdict.receipt["id"]: error for verdict, error in damaged}
        return pl.concat(frames or [self._read([])[1]]), damage

    def _read(self, batch: list[Row]) -> tuple[list[Verdict], pl.DataFrame, list[tuple[Verdict, DamagedError]]]:
        verdicts = [Verdict(receipt) for receipt in batch]
        documents, damaged = [], []
        for verdict, content in zip(verdicts, self._contents(batch), strict=True):
            receipt = verdict.receipt
            if isinstance(content, DamagedError):
                damaged.append((verdict, content))
                verdict.error, content = str(content), b""
            received = datetime.fromisoformat(receipt["received"])
            documents.append(
                Document(receipt["source"], content, received, receipt["base_url"], receipt["content_type"])
            )
        rows = self._mapper.read(documents)
        received_days = [self.feed.day_of(document.received) for document in documents if document.received]
        day = pl.col(self.feed.date) if self.feed.date else _each(received_days, pl.Date())
        frame, clashes = self._without_repeats(rows.frame.with_columns(day.alias(DAY)))

        for number, verdict in enumerate(verdicts):
            verdict.error = verdict.error or rows.errors.get(number)
            verdict.notes += rows.notes.get(number, [])
        for number, on, count in frame.group_by(DOCUMENT, DAY).len().iter_rows():
            verdicts[number].counts[on] = count
        for bad in rows.bad_rows + clashes:
            on = bad.day or received_days[bad.document]
            verdicts[bad.document].counts.setdefault(on, 0)
            verdicts[bad.document].rejects[on].append(bad)
        for (number, on), count in rows.left_out.items():
            verdicts[number].left_out[on] = count
            if self.feed.write != "merge" and not self.feed.checks.min_rows:  # so a correction can empty the date
                verdicts[number].counts.setdefault(on, 0)
        for verdict, received_day in zip(verdicts, received_days, strict=True):
            if not verdict.error and not verdict.counts:
                self._with_no_rows(verdict, received_day)
        dropped = [(number, on) for number, verdict in enumerate(verdicts) for on in self._rule_on(verdict)]
        if dropped:
            unwanted = pl.DataFrame(dropped, {DOCUMENT: frame.schema[DOCUMENT], DAY: pl.Date}, orient="row")
            frame = frame.join(unwanted, on=[DOCUMENT, DAY], how="anti", maintain_order="left")

        frame = frame.select(
            *self.feed.stored_columns,
            DAY,
            _each([receipt["id"] for receipt in batch], pl.Int64()).alias(RECEIPT),
            pl.int_range(pl.len(), dtype=pl.Int64).over(DOCUMENT).alias(POSITION),
        )
        self._remembered.append(({v.receipt["id"] for v in verdicts if not v.error}, frame))
        while sum(part.estimated_size() for _, part in self._remembered[:-1]) > _REMEMBERED_BYTES:
            del self._remembered[0]
        return verdicts, frame, damaged

    def _with_no_rows(self, verdict: Verdict, received: date) -> None:
        """A news feed may have no items, and `where` may keep no rows. Then the document has no date either."""
        message = f"{verdict.receipt['source']}: it has no rows that `where` keeps."
        if not self.feed.date:
            verdict.counts[received] = 0
        elif self.feed.partitioned:
            verdict.notes.append(message)
        else:
            verdict.error = message  # it cannot be ordered among the others, so it cannot replace them

    def _contents(self, batch: list[Row]) -> list[bytes | Callable[[], IO[bytes]] | DamagedError]:
        if len(batch) != 1 or batch[0]["size"] <= _BATCH_BYTES:
            return list(self.archive.read_documents([receipt["sha256"] for receipt in batch]))
        try:
            return [self.archive.opener(batch[0]["sha256"])]
        except DamagedError as error:
            return [error]

    def _without_repeats(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, list[BadRow]]:
        """Identical rows collapse. Different rows that share a key are all bad."""
        key = self.feed.key
        scope = [DOCUMENT, DAY] if self.feed.partitioned else [DOCUMENT]
        repeated = pl.struct(*scope, *key).is_duplicated()
        if not key or not frame.select(repeated.any()).item():
            return frame, []
        frame = frame.filter(pl.struct(*scope, as_text(value_columns(self.feed))).is_first_distinct())
        lines = pl.col(LINE).head(5).cast(pl.String).str.join(", ").over(*scope, *key).alias("__lines")
        clashes = []
        for row in frame.filter(repeated).with_columns(lines).iter_rows(named=True):
            texts = {name: None if row[name] is None else str(row[name]) for name in self.feed.stored_columns}
            value = ", ".join(str(texts[name]) for name in key)
            reason = f"is a duplicate key, shared by rows that differ (lines {row['__lines']})"
            clashes.append(BadRow(row[DOCUMENT], row[LINE], row[DAY], ", ".join(key), value, reason, texts))
        return frame.filter(~repeated), clashes

    def _rule_on(self, verdict: Verdict) -> list[date]:
        """Sort a document's dates into good, bad and stale. Returns those whose rows must not load."""
        feed, source = self.feed, verdict.receipt["source"]
        live = verdict.receipt["via"] != "history"
        start = feed.first_day if feed.date and (feed.partitioned or feed.start) else feed.start or date.min
        with_rows = [day for day, count in verdict.counts.items() if count or verdict.rejects.get(day)]
        last = max(with_rows or verdict.counts, default=date.max)
        if live and last < start:
            verdict.error = f"{source}: its newest date, {last}, is before the feed's start, {start}. Lower start."
        early = sorted(day for day in verdict.counts if day < start)
        share = feed.leftovers if feed.leftovers and feed.write == "dates" else 0
        stale, fewest = [], share * verdict.published(last)
        for day, count in verdict.counts.items():
            rejects = verdict.rejects.get(day, [])
            if day < start:
                continue
            few = count + len(rejects) < feed.checks.min_rows or verdict.published(day) < fewest
            if live and day < last and few:
                stale.append(day)
            elif rejects and (feed.on_bad_row == "fail" or not count):
                others = f" ({len(rejects) - 1} more on {day})" if rejects[1:] else ""
                verdict.faults[day] = rejects[0].message(source) + others
            elif count < feed.checks.min_rows:
                verdict.faults[day] = f"{source}: {day} has {count} rows, below min_rows ({feed.checks.min_rows})."
            elif count > (feed.checks.max_rows or count):
                verdict.faults[day] = f"{source}: {day} has {count} rows, above max_rows ({feed.checks.max_rows})."
        for days, why in (
            (early, f"before start ({start})"),
            (sorted(day for day in stale if verdict.counts[day]), "stale leftovers, too few for their date"),
        ):
            if days and live and not verdict.error:
                shown = ", ".join(map(str, days)) if len(days) < 5 else f"{days[0]} to {days[-1]}"
                verdict.notes.append(f"{source}: skipped the rows dated {shown}: they are {why}.")
        verdict.skipped = early + stale
        for day in verdict.skipped:
            del verdict.counts[day]
        return [*verdict.skipped, *verdict.faults]


def rejects_as_json(verdict: Verdict, days: Sequence[date]) -> str | None:
    rows = [
        [
            str(day),
            verdict.receipt["source"],
            bad.line,
            bad.column,
            bad.value,
            bad.reason,
            json.dumps(bad.row),
        ]
        for day in days
        for bad in verdict.rejects.get(day, ())
    ]
    return json.dumps(rows) if rows else None


def batches(receipts: Sequence[Row], limit: int = _BATCH_BYTES) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for receipt in receipts:
        if batch and size + receipt["size"] > limit:
            yield batch
            batch, size = [], 0
        batch.append(receipt)
        size += receipt["size"]
    if batch:
        yield batch


def _each(values: Sequence[object], dtype: pl.DataType) -> pl.Expr:
    """The value for each row's document."""
    return pl.lit(pl.Series(values, dtype=dtype)).gather(pl.col(DOCUMENT))
