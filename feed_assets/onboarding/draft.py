"""A mapping for one row element: its columns, their types, its date and its key."""

import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

import polars as pl

from feed_assets.config import Feed, validate
from feed_assets.config.feed import RECEIVED_DATE
from feed_assets.errors import FeedAssetsError
from feed_assets.mapping import DOCUMENT, Document, Mapper
from feed_assets.mapping.document import shown
from feed_assets.onboarding.proposal import Proposal, inline, unused
from feed_assets.onboarding.spellings import IDENTIFIER, Keys, convention, readings
from feed_assets.onboarding.structure import Field, Node, fields

_MOST_COLUMNS = 1_000
_ORDINAL = re.compile(r"seq|line|num|index|position|year|month|week|hour")


class Draft:
    def __init__(self, proposal: Proposal, name: str, row: Node, documents: list[Document]) -> None:
        self._proposal, self._at, self._row, self._documents = proposal, ("feeds", name), row, documents
        self._feed = proposal.keys["feeds"][name]
        self._fields = _named(list(fields(row)))
        if len(self._fields) > _MOST_COLUMNS:
            raise documents[0].error(f"{row.path} has over {_MOST_COLUMNS:,} fields. Name another with --rows.")
        # The real mapping reads the texts, so that what is proposed is what will load.
        frame = self._read({name: self._column(name, {}) for name in self._fields})
        self._texts = {
            name: (frame[name].list.explode() if field.is_list else frame[name]).drop_nulls().unique().sort()
            for name, field in self._fields.items()
        }
        self._readings = {name: readings(name, texts) for name, texts in self._texts.items()}
        self._settle()
        for name, texts in self._texts.items():
            if len(texts) > 1:  # it tells several documents apart
                self._fields[name] = replace(self._fields[name], of_document=False)

    @property
    def has_amounts(self) -> bool:
        return any(self._kind(name) == "decimal" and not field.up for name, field in self._fields.items())

    def write(self) -> None:
        columns = {name: self._column(name, self._reading(name)) for name in self._fields}
        days = {
            unused(f"{name}_day", columns): name
            for name, field in self._fields.items()
            if self._kind(name) == "timestamp" and self._reading(name) and not field.is_list
        }
        for day, name in days.items():
            self._fields[day], self._readings[day] = self._fields[name], [self._reading(name) | {"type": "date"}]
            columns[day] = self._column(day, self._reading(day))
        frame = self._read(columns)
        day_column = self._date(frame, days)
        for name in [*days, *filter(self._is_clutter, self._fields)]:
            if name != day_column and name in columns:
                del columns[name]
                if name not in days:
                    self._remark(f"Also there: {name}: {inline(self._fields[name].path)}", "columns")
        key = self._key(frame, list(columns), day_column) if frame.height > 1 else []
        for name, keys in columns.items():
            self._flag(name, name == day_column)
            if self._fields[name].of_document and self._kind(name) == "timestamp":
                keys["descriptive"] = True  # or each download would be a revision
        self._feed["rows"] = self._row.path
        self._feed["columns"] = {
            name: keys if keys.keys() - {"path"} else keys["path"] for name, keys in columns.items()
        }
        self._describe_rows(frame.height)
        if day_column and self._reading(day_column):
            self._feed["date"] = day_column
            if (first := frame.select(pl.min(day_column)).item()).year < 2000:
                self._feed["start"] = first
        elif not day_column:
            self._remark("No column dates the rows, so they go by the day received.")
        if key:
            self._feed["key"] = key
            if day_column in days:  # a list of recent events holds only a part of its oldest day
                self._feed["write"] = "merge"
        elif frame.height > 1:
            self._remark("No codes or names tell all of its rows apart, so it has no key.")

    def _read(self, columns: dict[str, Keys]) -> pl.DataFrame:
        rows = Mapper(validate(Feed, {"rows": self._row.path, "columns": columns}), Path()).read(self._documents)
        faults = [bad.message(self._documents[bad.document].source) for bad in rows.bad_rows[:1]]
        if faults := [*rows.errors.values(), *faults]:
            raise FeedAssetsError(faults[0])
        return rows.frame

    def _column(self, name: str, reading: Keys) -> Keys:
        field = self._fields[name]
        keys = {"path": field.path} | ({"type": "xml"} if field.is_prose else reading)
        if field.is_list:
            keys["type"] = f"{keys.get('type', 'varchar')}[]"
        return keys | ({"required": False} if field.is_optional else {})

    def _reading(self, name: str) -> Keys:
        return self._readings[name][0] if len(self._readings[name]) == 1 else {}

    def _kind(self, name: str) -> str:
        """The kind of value, even if its spelling is in doubt."""
        return str(self._readings[name][0]["type"]).partition("(")[0] if self._readings[name] else "varchar"

    def _settle(self) -> None:
        """Let the columns that leave no doubt speak for those that do. A lone 2.0 may be a version."""
        habits = {
            convention(keys)
            for name, texts in self._texts.items()
            if (keys := self._reading(name)) and (len(texts) > 1 or "format" in keys)
        }
        for name, found in self._readings.items():
            if len(agreeing := [keys for keys in found if convention(keys) in habits]) == 1:
                self._readings[name] = agreeing

    def _is_clutter(self, name: str) -> bool:
        field = self._fields[name]
        return field.of_document and (len(field.words) > 2 or self._row.is_feed_item)

    def _date(self, frame: pl.DataFrame, days: dict[str, str]) -> str | None:
        """The date nearest to the row that could be a day of publication."""
        today = datetime.now(UTC).date()

        def suits(name: str) -> bool:
            if self._fields[name].is_list or frame[name].has_nulls():
                return False
            if not self._reading(name):
                return self._kind(name) in ("date", "timestamp")
            if self._kind(name) != "date" or re.search("birth|born|due|expir", name):
                return False
            first, last = frame.select(pl.min(name).alias("first"), pl.max(name).alias("last")).row(0)
            return bool(first.year >= 1970 and (last - today).days <= 7)

        def rank(name: str) -> tuple[int, bool, bool]:
            return self._fields[name].up, not self._reading(name), name in days

        return min(filter(suits, self._fields), key=rank, default=None)

    def _key(self, frame: pl.DataFrame, names: list[str], day_column: str | None) -> list[str]:
        """The date and the fewest labels that tell the rows apart. An amount never identifies a row."""

        def is_label(name: str) -> bool:
            field, kind = self._fields[name], self._kind(name)
            if name == day_column or field.is_list or field.is_prose or field.of_document:
                return False
            is_amount = kind in ("decimal", "double") or (kind in ("integer", "bigint") and not _ORDINAL.search(name))
            return not is_amount and not frame[name].has_nulls()

        def rank(name: str) -> tuple[bool, int, bool, int]:
            texts = self._texts[name]
            is_id = IDENTIFIER.search(name) or "currency" in name
            return not is_id, len(texts), bool(texts.str.contains(r"\d").any()), max(map(len, texts))

        labels = sorted(filter(is_label, names), key=rank)[:12]
        start = [day_column] if day_column else []
        # With one row a day, a label that varies is still a part of what identifies it.
        named = any(len(self._texts[name]) > 1 and not rank(name)[0] for name in labels)
        # Documents may repeat a row, but one document may not.
        distinct = frame.select(names).unique()
        for size in range(0 if day_column and not named else 1, 4):
            for some in combinations(labels, size):
                key = [*start, *some]
                trials = ((distinct.head(1_000), key), (distinct, key), (frame, [DOCUMENT, *key]))
                if not any(rows.select(by).is_duplicated().any() for rows, by in trials):
                    return key
        return []

    def _flag(self, name: str, is_the_date: bool) -> None:
        texts, found = self._texts.get(name), self._readings[name]
        at = (*self._at, "columns", name)
        if texts is None or texts.is_empty():
            return
        if len(found) > 1:
            choices = " or ".join(inline(self._column(name, keys)) for keys in found)
            then = f" With type: date, it can be the feed's `date: {name}`." if is_the_date else ""
            self._proposal.todo(f"{shown(texts[0])} is ambiguous, so it is text for now. Use {choices}.{then}", *at)
        elif self._kind(name) == "timestamp" and texts.str.contains(r"(?i)^[^:]*[\d:.]+( [ap]m)?$").any():
            self._proposal.todo(f"{shown(texts[0])} has no time zone. Unless it is UTC, set `timezone`.", *at)

    def _describe_rows(self, count: int) -> None:
        lineage = self._row.lineage
        if count == 1:
            advice = "Nothing here repeats. If an element can, name it with --rows."
            self._proposal.todo(advice, *self._at, "rows")
        else:
            self._remark(f"{count:,} rows", "rows")
        for node in lineage[0].walk():
            if node.repeats and node not in lineage and node.name != "rdf:li":
                self._remark(f"{node.path} repeats too. For a table of those, name it with --rows.", "rows")

    def _remark(self, text: str, *at: str) -> None:
        self._proposal.remark(text, *self._at, *at)


def _named(found: list[Field]) -> dict[str, Field]:
    """The shortest name that tells each field from the others. The row's own come first."""

    def name(field: Field, length: int) -> str:
        # A child's attribute, such as `unit`, means little without the child.
        length += field.words[-1].startswith("@") and len(field.words) > 2
        words = "_".join(word.rpartition(":")[2] for word in field.words[-length:])
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", words)
        return re.sub(r"[\W_]+", "_", words).strip("_").lower() or "value"

    uses = Counter((field.up, name(field, 1)) for field in found)
    named: dict[str, Field] = {}
    for field in found:
        short = name(field, 1)
        clashes = short in named or short == RECEIVED_DATE or (uses[field.up, short] > 1 and len(field.words) > 2)
        named[unused(name(field, 2) if clashes else short, named)] = field
    return named
