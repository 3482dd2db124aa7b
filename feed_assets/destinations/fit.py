"""Whether a table's columns hold every value of a mapping's, exactly."""

import math
import re

from feed_assets.config import ColumnType

# Each engine's name for a type. One that is absent here, such as real, would round.
_KINDS = {
    "varchar": ("varchar", "text", "character varying", "nvarchar"),
    "char": ("char", "character", "nchar"),
    "decimal": ("decimal", "numeric"),
    "double": ("double", "double precision"),
    "boolean": ("boolean", "bit"),
    "timestamp": ("timestamp", "timestamp_ns", "datetime2", "datetimeoffset"),
    "enclosure": ("enclosure", "struct(url varchar, type varchar, length bigint)"),
}
_SAME_AS = {
    "int": "integer",
    "hugeint": "decimal(38,0)",
    "float(53)": "double",
    "datetime": "timestamp(2)",
    "jsonb": "enclosure[]",
}


def _parse(declared: str) -> ColumnType:
    text = re.sub(r' with(out)? time zone|"|\(max\)', "", declared.lower())
    found = re.fullmatch(r"(.*?)(?:\((\d+)(?:,(\d+))?\))?(\[\])?", _SAME_AS.get(text, text), re.DOTALL)
    assert found  # every part is optional
    kind = next((kind for kind, names in _KINDS.items() if found[1] in names), found[1])
    size, scale = (int(number) if number else None for number in found.group(2, 3))
    return ColumnType(kind, size, scale, bool(found[4]))


def _digits(type: ColumnType) -> tuple[float, float]:
    """The most digits that a decimal has before and after its point."""
    return (type.size - (type.scale or 0), type.scale or 0) if type.size else (math.inf, math.inf)


def padded_to(declared: str) -> int | None:
    """The length of a CHAR column. It holds texts of just that length, and pads shorter ones."""
    stored = _parse(declared)
    return stored.size if stored.kind == "char" and not stored.is_list else None


def is_smallint(declared: str) -> bool:
    return declared.lower() in ("smallint", "int16")


def holds(declared: str, wanted: ColumnType) -> bool:
    """Whether a column declared so, in any engine's words, gives back each `wanted` value unchanged."""
    stored = _parse(declared)
    if stored.is_list != wanted.is_list:
        return declared == "nvarchar(max)"  # SQL Server keeps a list as JSON
    if stored.kind == "varchar":
        return wanted.kind in ("varchar", "xml") and (stored.size or math.inf) >= (wanted.size or math.inf)
    if stored.kind == "timestamp":
        return wanted.kind == "date" or (wanted.kind == "timestamp" and stored.size in (None, 6, 7))
    if stored.kind == wanted.kind != "decimal":
        return True
    room = {"integer": (9, 0), "bigint": (18, 0), "double": (15, 0), "decimal": _digits(stored)}
    need = {"integer": (10, 0), "bigint": (19, 0), "decimal": _digits(wanted)}
    if stored.kind not in room or wanted.kind not in need:
        return False
    return all(have >= want for have, want in zip(room[stored.kind], need[wanted.kind], strict=True))
