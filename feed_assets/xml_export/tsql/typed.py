"""SQL with its T-SQL type, and the rules for converting, comparing and calculating with it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlglot import exp

from feed_assets.xml_export.tsql.parsing import refused

if TYPE_CHECKING:
    from feed_assets.xml_export.shape import Shape


@dataclass(frozen=True)
class Type:
    kind: str
    # A number's digits; a text's most characters, or 0; a time's digits of a second; 1 for rows with TYPE.
    size: int = 0
    scale: int = 0
    rows: "tuple[Shape, list[Type]] | None" = field(default=None, compare=False)  # of a nested FOR XML query

    def __str__(self) -> str:
        return f"decimal({self.size},{self.scale})" if self.kind == "decimal" else self.kind


@dataclass(frozen=True)
class Typed:
    sql: str
    type: Type

    def __str__(self) -> str:
        return self.sql


SortKeys = Sequence[tuple[Typed, bool]]
"""Each key, and whether it descends."""

NULL, TEXT, BIT, FLOAT, DATE = map(Type, ("null", "text", "bit", "float", "date"))
INT, BIGINT, DATETIME, DATETIME2 = Type("int", 10), Type("int", 19), Type("datetime", 3), Type("datetime", 6)
NUMBERS = ("bit", "int", "decimal", "float")
DAYS = ("date", "datetimeoffset", "datetime")

# Where two types meet, the later one wins.
_PRECEDENCE = ("null", "binary", "text", "uuid", *NUMBERS, "time", *DAYS)
_TYPES = {
    name: kind
    for names, kind in {
        "TEXT VARCHAR NVARCHAR CHAR NCHAR BPCHAR ENUM": TEXT,
        "BOOLEAN BIT": BIT,
        "TINYINT UTINYINT": Type("int", 3),
        "SMALLINT USMALLINT": Type("int", 5),
        "INT UINT": INT,
        "BIGINT UBIGINT INT128": BIGINT,
        "MONEY": Type("decimal", 19, 4),
        "SMALLMONEY": Type("decimal", 10, 4),
        "FLOAT DOUBLE": FLOAT,
        "DATE": DATE,
        "TIME": Type("time"),
        "TIMESTAMP_S": Type("datetime"),
        "DATETIME TIMESTAMP_MS": DATETIME,
        "DATETIME2 TIMESTAMP TIMESTAMPNTZ TIMESTAMP_NS": DATETIME2,
        "TIMESTAMPTZ": Type("datetimeoffset"),
        "VARBINARY BINARY": Type("binary"),
        "UUID": Type("uuid"),
        "XML": Type("xml"),
    }.items()
    for name in names.split()
}
_SQL_TYPES = {"text": "TEXT", "bit": "BOOLEAN", "float": "DOUBLE PRECISION", "binary": "BYTEA", "xml": "TEXT"}


def type_of(declared: exp.DataType) -> Type:
    sizes = [int(size.name) for size in declared.expressions if size.name.isdigit()]
    name = declared.this.name
    if name == "DECIMAL":  # PostgreSQL's bare numeric has no scale to calculate with
        return Type("decimal", sizes[0], sum(sizes[1:])) if sizes else Type("numeric")
    kind = _TYPES.get(name, Type(declared.sql().lower()))
    return Type(kind.kind, min(sizes[0], 6)) if sizes and kind.kind == "datetime" else kind


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def common(*values: Typed) -> Type:
    """The type to which T-SQL brings these values, to compare them or choose between them."""
    types = [value.type for value in values if value.type != NULL] or [NULL]
    if len(types) == 1:
        return types[0]
    if len({kind.kind for kind in types}) > 1 and any(kind.kind not in _PRECEDENCE for kind in types):
        raise refused(f"Mixing {' and '.join(sorted(set(map(str, types))))}", "CAST one to the other.")
    top = max(types, key=lambda kind: (kind.kind in _PRECEDENCE and _PRECEDENCE.index(kind.kind), kind.size))
    if top.kind == "rows":
        raise refused("Choosing between FOR XML subqueries", "Give each its own column.")
    if top.kind != "decimal":
        return TEXT if top.kind == "text" else top
    whole = max(kind.size - kind.scale for kind in types if kind.kind in NUMBERS)
    scale = min(max(kind.scale for kind in types), 38 - whole)
    return Type("decimal", whole + scale, scale)


class Engine:
    """Writes the SQL, most of which DuckDB and PostgreSQL read alike."""

    def __init__(self, dialect: str) -> None:
        self.postgres = dialect == "postgres"

    def pick(self, duckdb: str, postgres: str) -> str:
        return postgres if self.postgres else duckdb

    def key(self, value: Typed) -> str:
        """What is compared. As in SQL Server's default collation, letter case and trailing spaces are not."""
        if value.type.kind in ("rows", "xml"):
            raise refused("Comparing, sorting or grouping XML")
        collation = self.pick("", ' COLLATE "C"')
        return f"lower(rtrim({value})){collation}" if value.type.kind == "text" else value.sql

    def order(self, keys: SortKeys) -> str:
        """NULL sorts lowest. A constant sorts nothing, and would be taken for a column's position."""
        sorts = [
            f"{self.key(key)} {'DESC NULLS LAST' if down else 'NULLS FIRST'}"
            for key, down in keys
            if re.search(r"\bt\d+\.", key.sql)
        ]
        return f" ORDER BY {', '.join(sorts)}" if sorts else ""

    def comparable(self, *values: Typed) -> list[str]:
        if all(value.type.kind in ("null", "int", "decimal", "numeric", "float") for value in values):
            return [value.sql for value in values]
        to = common(*values)
        return [self.key(value if value.type.kind == to.kind else self.convert(value, to)) for value in values]

    def convert(self, value: Typed, to: Type) -> Typed:
        if value.type == to or value.type.kind == to.kind == "text":
            return Typed(value.sql, to)
        if value.type == NULL:
            return Typed(f"CAST(NULL AS {_sql_type(to)})" if to.kind != "rows" else "NULL", to)
        return Typed(self._text(value) if to.kind in ("text", "xml") else self._converted(value, to), to)

    def _converted(self, value: Typed, to: Type) -> str:
        source, sql = value.type.kind, value.sql
        if source in (*NUMBERS, "numeric") and to.kind in NUMBERS:
            if to == BIT:
                return f"({sql} <> 0)"
            if source == "bit":
                sql = f"CAST({sql} AS INTEGER)"
            elif to.kind == "int" and source != "int":
                sql = f"trunc({sql})"
        elif source == "text" and to.kind == "int":  # '' is 0, and '1.5' is an error, which DuckDB would round
            sql = f"regexp_replace(replace({sql}, '.', ','), '^ *$', '0')"
        elif source == "text" and to.kind in DAYS:
            sql = rf"regexp_replace({sql}, '^(\d\d\d\d)(\d\d)(\d\d)', '\1-\2-\3')"
        elif source in DAYS and to.kind in ("date", "datetime", "time"):
            sql = f"({sql} AT TIME ZONE 'UTC')" if source == "datetimeoffset" else sql
        elif source != "text" or to.kind not in (*NUMBERS, "time", "uuid"):
            raise refused(f"Converting {value.type} to {to}")
        return f"CAST({sql} AS {_sql_type(to)})"

    def _text(self, value: Typed) -> str:
        match value.type.kind:
            case "text" | "xml":
                return value.sql
            case "int" | "numeric" | "json" | "jsonb":
                return f"CAST({value} AS TEXT)"
            case "bit":
                return f"CAST(CAST({value} AS INTEGER) AS TEXT)"
            case "decimal":  # DuckDB writes .5 if the type has no room for the 0
                return f"CAST(CAST({value} AS DECIMAL(38,{value.type.scale})) AS TEXT)"
            case "uuid":
                return f"upper(CAST({value} AS TEXT))"
            case "date":
                return self.pick(f"strftime({value}, '%Y-%m-%d')", f"to_char({value}, 'YYYY-MM-DD')")
            case "rows":
                raise refused("A FOR XML subquery with tags inside an expression", "Give it its own column.")
        raise refused(f"Converting {value.type} to text", "Use CONVERT with a style, FORMAT, or a decimal.")

    def calculate(self, operator: str, left: Typed, right: Typed) -> Typed:
        to = common(left, right)
        if to.kind == "text" and operator == "+":
            return Typed(f"({left} || {right})", TEXT)
        if to.kind == "decimal":
            left, right = (side if side.type.kind == "int" else self._decimal(side, to) for side in (left, right))
            return self._decimals(operator, left, right)
        if to.kind not in ("null", "int", "float") or (to == FLOAT and operator == "%"):
            raise refused(f"{left.type} {operator} {right.type}", "CAST to a number type, or use DATEADD.")
        to = to if to.size > INT.size or to == FLOAT else INT
        left, right = self.convert(left, to), self.convert(right, to)
        if operator == "/" and to == FLOAT:  # DuckDB would give infinity
            return Typed(f"({left} / CASE WHEN {right} = 0 THEN 1 % CAST({right} AS INTEGER) ELSE {right} END)", to)
        return Typed(f"({left} {self.pick('//', '/') if operator == '/' else operator} {right})", to)

    def _decimal(self, value: Typed, to: Type) -> Typed:
        return value if value.type.kind == "decimal" else self.convert(value, to)

    def _decimals(self, operator: str, left: Typed, right: Typed) -> Typed:
        """The precision and scale are those of SQL Server's table of result types."""
        (p1, s1), (p2, s2) = ((side.type.size, side.type.scale) for side in (left, right))
        whole, scale = {
            "*": (p1 - s1 + p2 - s2 + 1, s1 + s2),
            "/": (p1 - s1 + s2, max(6, s1 + p2 + 1)),
            "%": (min(p1 - s1, p2 - s2), max(s1, s2)),
        }.get(operator, (max(p1 - s1, p2 - s2) + 1, max(s1, s2)))
        if whole + scale > 38:
            scale = max(38 - whole, min(scale, 6)) if operator in "*/" else min(scale, 39 - whole)
        to = Type("decimal", min(whole + scale, 38), scale)
        if operator == "/":
            return self.quotient(left, right, to)
        wide = [f"CAST({side} AS DECIMAL(38,{side.type.scale}))" for side in (left, right)]
        return Typed(f"CAST({wide[0]} {operator} {wide[1]} AS {_sql_type(to)})", to)

    def quotient(self, left: Typed, right: Typed, to: Type) -> Typed:
        """Exact, and cut off at the scale. DuckDB would divide decimals as floats."""
        shift = to.scale + right.type.scale - left.type.scale
        top, bottom = (f"CAST(replace(CAST({side} AS TEXT), '.', '') AS HUGEINT)" for side in (left, right))
        digits = self.pick(
            f"CAST({top} * {10 ** max(shift, 0)} // ({bottom} * {10 ** max(-shift, 0)}) AS DECIMAL(38,0))",
            f"div(CAST({left} AS NUMERIC) * {10**to.scale}, {right})",
        )
        unit = f"CAST('1e-{to.scale}' AS DECIMAL(38,{to.scale}))"
        return Typed(f"CAST({digits} * {unit} AS {_sql_type(to)})", to)


def _sql_type(kind: Type) -> str:
    match kind.kind:
        case "int":
            return "BIGINT" if kind.size > INT.size else "INTEGER"
        case "datetime":
            return f"TIMESTAMP({kind.size})"
        case "datetimeoffset":
            return "TIMESTAMPTZ"
    return _SQL_TYPES.get(kind.kind, str(kind))


def constant(value: Typed) -> str | None:
    """The text of a string literal."""
    found = re.fullmatch(r"'((?:[^']|'')*)'", value.sql)
    return found[1].replace("''", "'") if found else None
