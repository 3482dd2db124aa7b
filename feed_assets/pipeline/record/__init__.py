"""One feed's archive as its mapping reads it: the status of each day, and its rows."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakValueDictionary

from feed_assets.archive import Archive, DamagedError, Note
from feed_assets.config import Mapping, Project, expand
from feed_assets.config.env import REFERENCE
from feed_assets.errors import ConfigError
from feed_assets.pipeline.record.days import Day, day_named, is_within, name_of, spans
from feed_assets.pipeline.record.index import Index, Row, digest

if TYPE_CHECKING:
    import polars as pl

    from feed_assets.pipeline.record.reading import Reader

_RULES = 6  # raise this when a release reads the same documents differently: indexes are then made afresh
_JUDGED_BY = {*Mapping.model_fields, "key", "checks", "leftovers", "on_bad_row", "write", "start", "ahead"}
_readers: "WeakValueDictionary[Path, Reader]" = WeakValueDictionary()


@dataclass(frozen=True)
class Archived:
    source: str
    received: str
    size: int
    place: str
    notes: list[str]
    sha256: str
    via: str


def now() -> datetime:
    return datetime.now(UTC)


def first_partition(project: Project, name: str) -> date:
    """The feed's `start`. One partitioned by the day received starts with its archive, or today."""
    feed = project.feed(name)
    if feed.date or feed.start:
        return feed.first_day
    files = Archive(project.archive, project.folder, name).receipt_files()
    return feed.day_of(datetime.strptime(min(files)[:15] + "Z", "%Y%m%dT%H%M%S%z") if files else now())


class Record:
    """An unpartitioned feed has one day, None. Call `sync` to see what has been archived since."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.feed = project, name, project.feed(name)
        # A document may repeat the key that fetched it. Once expanded, that is hidden in every message and preview.
        for reference in REFERENCE.finditer(self.feed.model_dump_json()):
            with suppress(ConfigError):
                expand(reference[0])
        self.archive = Archive(project.archive, project.folder, name)
        schemas = [project.folder / expand(layout.xsd) for layout in self.feed.all_layouts if layout.xsd]
        rules = [self.feed.model_dump_json(include=_JUDGED_BY), *(s.read_bytes().hex() for s in schemas if s.is_file())]
        mapping = digest(str(_RULES), project.archive, *rules)
        self.index = Index(project.data / "cache" / name / f"{mapping}.sqlite")

    @cached_property
    def reader(self) -> "Reader":
        """Shared with this process's other Records of the feed, for the rows that it remembers."""
        from feed_assets.pipeline.record.reading import Reader

        reader = _readers.get(self.index.file) or Reader(self.feed, self.project.folder, self.archive)
        return _readers.setdefault(self.index.file, reader)

    def sync(self, afresh: bool = False) -> "Record":
        """Catch up with the archive. With `afresh`, read and verify all of it again."""
        if afresh or self.archive.receipt_files() != self.index.files():
            with self.index.transaction():
                gone = self.index.absorb(self.archive, afresh)
                if gone or self.index.value("select 1 from receipts where rank is null"):
                    from feed_assets.pipeline.record.resolving import take_in

                    take_in(self.index, self.reader, gone)
        return self

    def stamp(self, step: int = 0) -> str:
        """The time for a new receipt: after every known one, even if a clock was set back."""
        latest = self.index.value("select max(received) from current")
        moment = max(now(), datetime.fromisoformat(latest) + timedelta(microseconds=1)) if latest else now()
        return (moment + timedelta(microseconds=step)).isoformat(timespec="microseconds")

    def note(self, kind: Literal["asked", "looked", "exported"], about: dict[str, Any]) -> None:
        self.archive.write_receipts([Note(kind, self.stamp(), about)])
        self.sync()

    def ask(self, days: Sequence[date]) -> None:
        """Record that these days were asked for, so that history speaks for them in every later load."""
        if self.feed.history or self.index.value("select 1 from receipts where via = 'history'"):
            asked = self._asked()
            if new := [day for day in map(str, days) if not any(a <= day <= b for a, b in asked)]:
                self.note("asked", {"from": min(new), "to": max(new)})

    def wanted(self) -> dict[str, Row]:
        """What the table should hold, by day: the days of live documents, and of history those asked for."""
        asked = self._asked()
        return {
            day["day"]: day
            for day in self.index.run("select day, token, rows, live, rejects from days order by day")
            if day["live"] or self.feed.write == "merge" or any(a <= day["day"] <= b for a, b in asked)
        }

    def tokens(self) -> dict[str, str]:
        """The ledger of a table that is up to date: a token for each wanted day that has a good document."""
        return {name: day["token"] for name, day in self.wanted().items() if day["token"]}

    def loadable_days(self) -> list[date | None]:
        return [*map(day_named, self.tokens())]

    def revised_days(self, among: Sequence[str] | None = None) -> list[str]:
        """The days on which good documents differ, as against those that only a new mapping changes."""
        some, values = ("", ()) if among is None else ("and day in ? ", ([*among],))
        differ = f"select day from entries where error is null {some}group by day having count(distinct digest) > 1"
        return [day for (day,) in self.index.run(differ, *values)]

    def unread(self) -> list[str]:
        """Why each bad document gave no rows, oldest first."""
        return [
            row[0] for row in self.index.run("select error from receipts where error is not null order by received")
        ]

    def newest(self, until: date = date.max) -> date | None:
        """The newest date with rows, in an unpartitioned feed too."""
        if self.feed.partitioned:
            names = [*self.tokens()]
        else:
            held = self.index.receipts(self.days([None])[None].receipts)
            names = [receipt[end] for receipt in held for end in ("reach", "last_day")]
        return max((day for day in map(date.fromisoformat, names) if day <= until), default=None)

    def days(self, days: Iterable[date | None]) -> dict[date | None, Day]:
        names = {name_of(day): day for day in days}
        carried = {
            row["day"]: row
            for row in self.index.run(
                "select *, (select rows from days before where before.day < days.day and token is not null "
                "order by day desc limit 1) as previous from days where day in ?",
                list(names),
            )
        }
        of_the_past = "select * from receipts where via in ('history', 'ingest')"
        spanned = spans(self.feed, self.index.run(of_the_past)) if len(carried) < len(names) else []
        found = {}
        for name, day in names.items():
            row = carried.get(name)
            if row and (row["token"] or row["error"]):
                found[day] = Day(
                    "loaded" if row["token"] else "missing",
                    rows=row["rows"],
                    reason=row["error"] or "",
                    bad=bool(row["error"]),
                    previous_rows=row["previous"] if day else self._count_before(row["rows"]),
                    rejects=len(json.loads(row["rejects"] or "[]")),
                    receipts=[receipt for receipt, speaks in json.loads(row["chain"]) if speaks],
                )
            elif row and self.feed.date and self.feed.write == "dates":
                withdrawn_by = [receipt for receipt, _ in json.loads(row["chain"])[-1:]]
                reason = "`where` keeps none of its rows."
                found[day] = Day("closed", reason=reason, presumed=not withdrawn_by, receipts=withdrawn_by)
            else:
                found[day] = self._without_rows(day, spanned)
        return found

    def _count_before(self, count: int) -> int | None:
        """An unpartitioned table's count before its latest document."""
        good = "from entries join receipts on id = receipt where entries.error is null"
        latest = f"select source {good} order by rank desc limit 1"
        counts = self.index.run(f"select rows {good} and source = ({latest}) order by rank desc limit 2")
        return count - counts[0][0] + counts[1][0] if counts[1:] else None

    def _without_rows(self, day: date | None, spanned: list[tuple[date, date]]) -> Day:
        feed = self.feed
        if not day:
            return Day("missing", reason="No good document yet.")
        if feed.calendar and not feed.calendar.is_open(day):
            return Day("closed", reason="The calendar has no rows due on this day.")
        if is_within(day, spanned):
            return Day("closed", reason="A history document spans this day without it.")
        if now() < feed.due_at(day):
            return Day("pending", reason=f"Not due until {feed.due_at(day):%Y-%m-%d %H:%M %Z}.")
        if not feed.calendar and self.index.value("select 1 from looked where day = ?", str(day)):
            return Day("closed", reason="A poll on this day found no new rows.", presumed=True)
        return Day("missing", reason="No archived document carries this day.")

    def rows(self, days: Iterable[date | None], sample: bool = False) -> "tuple[pl.DataFrame, dict[date | None, str]]":
        """These days' rows, in the table's columns; and for a day that cannot be read, the reason.

        A merged day may have thousands of documents. A `sample` reads only the last.
        """
        import polars as pl

        from feed_assets.pipeline.record.merging import merged_rows
        from feed_assets.pipeline.record.reading import DAY
        from feed_assets.pipeline.record.resolving import resolve

        names = [name_of(day) for day in days]
        damage: dict[str, DamagedError] = {}
        if self.feed.write == "merge":
            changes = [seq for (seq,) in self.index.run("select seq from changes where day in ? order by seq", names)]
            rows, _ = merged_rows(self.index, self.reader, changes[-1:] if sample else changes)
        else:
            found = self.index.run("select day, chain from days where day in ?", names)
            rows, damage = resolve(self.index, self.reader, {day: json.loads(chain) for day, chain in found})
        if self.feed.date_column:
            rows = rows.with_columns(pl.col(DAY).alias(self.feed.date_column))
        return rows.select(*self.feed.table_columns), {day_named(day): str(error) for day, error in damage.items()}

    def documents(self, receipts: Iterable[int]) -> dict[int, Archived]:
        return {
            row["id"]: Archived(
                row["source"],
                row["received"],
                row["size"],
                self.archive.place(row["sha256"]),
                json.loads(row["notes"]),
                row["sha256"],
                row["via"],
            )
            for row in self.index.receipts(list(receipts))
        }

    def beginning(self, document: Archived) -> str:
        """A document's first lines, for a preview."""
        with self.archive.opener(document.sha256)() as content:
            return content.read(1500).decode(errors="replace")

    def current(self, via: str) -> list[Row]:
        """Each source's latest receipt."""
        return self.index.run("select receipts.* from current join receipts on id = receipt where current.via = ?", via)

    def faults(self, receipts: Sequence[Row], days: Sequence[date] = ()) -> dict[str, str]:
        """What is wrong with these documents, by source: the whole of one, or its newest bad date, of any or `days`."""
        bad_dates = self.index.run(
            "select receipt, max(day), error, count(*) from entries "
            "where error is not null and receipt in ? and (? or day in ?) group by receipt",
            [receipt["id"] for receipt in receipts],
            not days,
            [*map(str, days)],
        )
        errors = {r: error + (f" {n - 1} earlier dates are bad too." if n > 1 else "") for r, _, error, n in bad_dates}
        return {r["source"]: error for r in receipts if (error := r["error"] or errors.get(r["id"]))}

    def _asked(self) -> list[tuple[str, str]]:
        return [(row[0], row[1]) for row in self.index.run("select first_day, last_day from asked")]
