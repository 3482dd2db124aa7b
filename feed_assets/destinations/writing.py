"""What a load must do to the table that it finds. Every destination decides here, and only then writes."""

import datetime as dt
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Protocol

from feed_assets.config import ColumnType
from feed_assets.destinations.contract import Change, Ledger, Table
from feed_assets.destinations.fit import holds, is_smallint, padded_to
from feed_assets.errors import FeedAssetsError

if TYPE_CHECKING:
    import polars as pl

Plan = Callable[[Ledger], Change | None]
Replaces = Literal["nothing", "days", "keys", "everything"]

_NOTE = "#note"


def spelled(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name` in any letter case; the exact one, if there are several."""
    matches = [other for other in names if other.lower() == name.lower()]
    return name if name in matches else next(iter(matches), None)


@dataclass(frozen=True)
class Note:
    """What the last load knew of its table, stored as one more entry beside the ledger's."""

    feed: str = ""
    write: str = ""
    date: str | None = None
    key: Sequence[str] = ()
    made: dict[str, str] = field(default_factory=dict)  # the columns, if we created the table
    shared: bool = True  # it may hold rows from elsewhere
    filled: bool = False  # the load left rows in it


@dataclass(frozen=True)
class Found:
    """A table as it is stored. An absent one has no columns."""

    columns: dict[str, str] = field(default_factory=dict)  # each with its type, as the engine names it
    entries: Ledger = field(default_factory=dict)
    has_rows: bool = False

    @property
    def note(self) -> Note:
        return Note(**json.loads(self.entries.get(_NOTE, "{}")))

    def ledger(self, table: Table) -> Ledger:
        emptied = self.note.filled and not self.has_rows
        if emptied or self.note.feed != table.feed:
            return {}
        return {day: token for day, token in self.entries.items() if day != _NOTE}

    def column(self, name: str | None) -> str | None:
        return spelled(name, self.columns) if name else None

    def date_column(self, name: str | None) -> str | None:
        column = self.column(name)
        return column if column and holds(self.columns[column], ColumnType("date")) else None


class Stored(Protocol):
    """One version of a table, in any destination."""

    def find(self) -> Found: ...

    def distinct(self, columns: list[str]) -> "pl.DataFrame": ...

    def additions(self) -> list[str]:
        """What people have put on the table, and a new one would lack: constraints, triggers and the like."""


@dataclass(frozen=True)
class Write:
    """One transaction. Columns are named as the table spells them."""

    rows: "pl.DataFrame"
    before: Ledger  # the entries that are stored
    entries: Ledger  # all of them, as they are to be stored
    create: bool  # in place of any table that is there
    replaces: Replaces
    days: Sequence[dt.date]
    date: str
    key: list[str]
    gone: "pl.DataFrame"  # keys to delete: each once, and none of them in `rows`


def prepare(table: Table, stored: Stored, plan: Plan) -> Write | None:
    """Ask `plan` for its change, and refuse one that is unsafe."""
    found = stored.find()
    ledger, note = found.ledger(table), found.note
    change = plan(dict(ledger))
    if change is None:
        return None
    import polars as pl

    ours = note.feed == table.feed
    shared = found.has_rows and (note.shared or not ours)
    if shared and table.write == "dates" and not table.adopt and not (ours and note.write == "dates"):
        origin = f"feed {note.feed}" if note.feed and not ours else "elsewhere"
        raise FeedAssetsError(
            f"Table {table.name} holds rows from {origin}, and feed {table.feed} would replace those on its "
            "dates. Set `adopt: true` on the feed to allow that, or name another `table`."
        )
    schema = {name: type.polars() for name, type in table.columns.items()}
    rows = change.rows.select(map(pl.selectors.by_name, schema)) if len(change.rows) else pl.DataFrame(schema=schema)
    keys = rows[list(table.key)]
    gone = keys.clear()
    if table.write == "merge" and change.gone is not None and not shared:  # else such a row may be someone else's
        gone = _without(change.gone[list(table.key)].unique(), keys)
    create = not found.columns or _remake(table, found, replace(change, rows=rows, gone=gone), stored)
    if not create:
        _check_values(table, found, rows)
    names = {name: name if create else found.column(name) or name for name in table.columns}
    date, key = names.get(table.date or "", ""), [names[name] for name in table.key]

    replaces: Replaces = "nothing"
    if found.has_rows and not create:
        if table.write == "truncate":
            replaces = "everything"
        elif table.write == "dates" and change.days:
            replaces = "days"
        elif table.write == "merge" and (len(gone) or (len(rows) and (shared or not change.unseen))):
            replaces = "keys"
    if table.write == "merge" and found.has_rows and not create:
        _check_key(table, found, stored)
    rows_stay = found.has_rows and not create and replaces != "everything"
    if replaces == "days" and rows.is_empty():
        rows_stay = bool(_days(stored.distinct([date])) - set(change.days))
    if replaces == "keys" and rows.is_empty():
        rows_stay = len(_without(stored.distinct(key), gone)) > 0
    made = _declared(table) if create else note.made
    note = Note(table.feed, table.write, table.date, table.key, made, shared and rows_stay, rows_stay or len(rows) > 0)
    entries = ledger | change.ledger | {_NOTE: json.dumps(asdict(note))}
    gone = gone.rename(names, strict=False)
    return Write(rows.rename(names), found.entries, entries, create, replaces, sorted(change.days), date, key, gone)


def _check_key(table: Table, found: Found, stored: Stored) -> None:
    """Rows that an earlier key or date told apart would all be updated to the same values."""
    note = found.note
    earlier = {*note.key, *([note.date] if note.write == "dates" else [])} - set(table.key)
    if dropped := [column for name in earlier if (column := found.column(name))]:
        key = [found.column(name) or name for name in table.key]
        if stored.distinct([*key, *dropped]).select(key).is_duplicated().any():
            raise FeedAssetsError(
                f"Table {table.name} has several rows for one {', '.join(key)}, the new key of feed {table.feed}. "
                "Rename or drop it, or give the feed another `table`: the next run makes it from the archive."
            )


def _may_hold(declared: str, type: ColumnType) -> bool:
    """No mapping has these narrow types, so `_check_values` looks at each load's rows."""
    narrow = {"varchar": padded_to(declared), "integer": is_smallint(declared)}
    return bool(narrow.get(type.kind)) and not type.is_list


def _check_values(table: Table, found: Found, rows: "pl.DataFrame") -> None:
    for name in table.columns:
        declared, values = found.columns[found.column(name) or name], rows[name]
        if size := padded_to(declared):
            misfits = [f"would pad or cut {text[:80]!r}" for text in values.filter(values.str.len_chars() != size)[:1]]
        elif is_smallint(declared):
            misfits = [f"cannot hold {number}" for number in values.filter(~values.is_between(-32_768, 32_767))[:1]]
        else:
            continue
        for misfit in misfits:
            raise FeedAssetsError(
                f"Column {name} of table {table.name} is {declared}, which {misfit}. "
                f"Alter it to {'VARCHAR' if size else 'INTEGER'}."
            )


def _declared(table: Table) -> dict[str, str]:
    return {name: str(type) for name, type in table.columns.items()}


def _days(frame: "pl.DataFrame") -> set[dt.date | None]:
    import polars as pl

    return set(frame.to_series().cast(pl.Date))


def _differences(table: Table, found: Found) -> list[str]:
    lines = []
    for name, type in table.columns.items():
        if (column := found.column(name)) is None:
            lines.append(f"{name}: {type} in the mapping, but not in the table")
        elif not holds(declared := found.columns[column], type) and not _may_hold(declared, type):
            lines.append(
                f"{name}: {type} in the mapping, but {declared.replace('character varying', 'varchar')} in the table"
            )
    dropped = [name for name in found.note.made if found.column(name) and not spelled(name, table.columns)]
    return lines + [f"{name}: in the table, but no longer in the mapping" for name in dropped]


def _remake(table: Table, found: Found, change: Change, stored: Stored) -> bool:
    """Whether to make the table again. Raises if it neither fits nor may be remade."""
    differences = "".join(f"\n  {line}" for line in _differences(table, found))
    misfit = f"Table {table.name} does not fit the mapping of feed {table.feed}:{differences}\n"
    if not change.rebuild:
        if differences:
            ours = f"Run `feed-assets rebuild {table.feed}` to make it again from the archive, or alter it."
            theirs = "Change these columns in feeds.yaml to suit the table, or alter the table."
            raise FeedAssetsError(misfit + (ours if found.note.made else theirs))
        return False
    # A table that we made also follows a mapping that it still fits: a new order, or a narrower type.
    outdated = found.note.made and list(found.note.made.items()) != list(_declared(table).items())
    if not differences and not outdated:
        return False
    loss = _loss(table, found, change, stored) or _some(stored.additions())
    if loss and differences:
        raise FeedAssetsError(
            f"{misfit}Making it again would lose {loss}, which the archive cannot give back. Alter the table "
            "to fit, or move it out of the way (rename it, or give the feed another `table`) and rebuild."
        )
    return not loss


def _loss(table: Table, found: Found, change: Change, stored: Stored) -> str:
    """What the table holds and the change does not, in words; nothing if all is covered."""
    note = found.note
    if not found.has_rows:
        return ""
    if others := [name for name in found.columns if not spelled(name, [*note.made, *table.columns])]:
        return f"the values of {', '.join(others)}"
    if table.write == "truncate":
        return ""
    # The date or key may have been renamed since the last load, so its name then is tried as well.
    if table.write == "dates" and (date := found.date_column(table.date) or found.date_column(note.date)):
        lost = sorted(str(day or "no date") for day in _days(stored.distinct([date])) - set(change.days))
        return f"the rows of {_some(lost)}" if lost else ""
    for names in (table.key, note.key) if table.write == "merge" else ():
        key = [column for name in names if (column := found.column(name))]
        if len(key) == len(names) == len(table.key):
            assert change.gone is not None
            missing = _without(_without(stored.distinct(key), change.rows[list(table.key)]), change.gone)
            lost = ["/".join(map(str, key)) for key in missing.iter_rows()]
            return f"the rows with the keys {_some(lost)}" if lost else ""
    if note.shared or note.feed != table.feed:
        return "rows from elsewhere"
    lost = sorted(found.ledger(table).keys() - change.ledger.keys() - set(map(str, change.days)))
    return f"the rows of {_some(lost)}" if lost and note.write != "truncate" else ""


def _without(old: "pl.DataFrame", new: "pl.DataFrame") -> "pl.DataFrame":
    """Columns are paired by position, and compared as text if their type has changed."""
    new = new.rename(dict(zip(new.columns, old.columns, strict=True)))
    changed = [name for name in old.columns if old[name].dtype != new[name].dtype]
    old, new = (side.with_columns([side[name].cast(str) for name in changed]) for side in (old, new))
    return old.join(new, old.columns, "anti", nulls_equal=True)


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3:,} more" if len(items) > 3 else "")
