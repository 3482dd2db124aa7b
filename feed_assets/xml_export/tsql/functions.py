"""T-SQL's scalar functions, and CAST and CONVERT."""

import re

from sqlglot import exp

from feed_assets.xml_export.tsql.parsing import refused
from feed_assets.xml_export.tsql.typed import (
    BIGINT,
    DATE,
    DATETIME,
    DATETIME2,
    DAYS,
    INT,
    NULL,
    TEXT,
    Engine,
    Type,
    Typed,
    common,
    constant,
    quoted,
    type_of,
)

_NOW = "(now() AT TIME ZONE 'UTC')"  # as on Azure SQL
_PATTERN = "CASE WHEN {1} = '' THEN chr(1) ELSE {1} END"
_REPLACEMENT = r"replace({2}, '\', '\\')"
# The types of the arguments and the result; the SQL; and PostgreSQL's, where it differs.
_FUNCTIONS: dict[str, tuple[tuple[Type, ...], Type, *tuple[str, ...]]] = {
    "UPPER": ((TEXT,), TEXT, "upper({0})"),
    "LOWER": ((TEXT,), TEXT, "lower({0})"),
    "TRIM": ((TEXT,), TEXT, "trim({0})"),
    "LTRIM": ((TEXT,), TEXT, "ltrim({0})"),
    "RTRIM": ((TEXT,), TEXT, "rtrim({0})"),
    "REVERSE": ((TEXT,), TEXT, "reverse({0})"),
    "LEN": ((TEXT,), INT, "CAST(length(rtrim({0})) AS INTEGER)"),
    "LEFT": ((TEXT, INT), TEXT, "left({0}, {1})"),
    "RIGHT": ((TEXT, INT), TEXT, "right({0}, {1})"),
    "SUBSTRING": (
        (TEXT, INT, INT),
        TEXT,
        "substr(left({0}, CASE WHEN {1} + {2} < 1 THEN 0 ELSE {1} + {2} - 1 END), greatest({1}, 1))",
    ),
    "CHARINDEX": (
        (TEXT, TEXT),
        INT,
        "CAST(strpos(lower({1}), lower({0})) * sign(length({0})) AS INTEGER)",
    ),
    "REPLACE": (
        (TEXT, TEXT, TEXT),
        TEXT,
        f"regexp_replace({{0}}, regexp_escape({_PATTERN}), {_REPLACEMENT}, 'gi')",
        f"regexp_replace({{0}}, '***=' || {_PATTERN}, {_REPLACEMENT}, 'gi')",
    ),
    "STUFF": (
        (TEXT, INT, INT, TEXT),
        TEXT,
        "CASE WHEN {1} BETWEEN 1 AND length({0}) AND {2} >= 0"
        " THEN left({0}, {1} - 1) || coalesce({3}, '') || substr({0}, {1} + {2}) END",
    ),
    "REPLICATE": ((TEXT, INT), TEXT, "CASE WHEN {1} >= 0 THEN repeat({0}, {1}) END"),
    "SPACE": ((INT,), TEXT, "CASE WHEN {0} >= 0 THEN repeat(' ', {0}) END"),
    "CHAR": ((INT,), TEXT, "CASE WHEN {0} BETWEEN 0 AND 255 THEN chr({0}) END"),
    "NCHAR": ((INT,), TEXT, "chr({0})"),
    "YEAR": ((DATE,), INT, "CAST(extract(year FROM {0}) AS INTEGER)"),
    "MONTH": ((DATE,), INT, "CAST(extract(month FROM {0}) AS INTEGER)"),
    "DAY": ((DATE,), INT, "CAST(extract(day FROM {0}) AS INTEGER)"),
    "EOMONTH": ((DATE,), DATE, "CAST(date_trunc('month', {0}) + INTERVAL '1 month' - INTERVAL '1 day' AS DATE)"),
    "DATEFROMPARTS": ((INT, INT, INT), DATE, "make_date({0}, {1}, {2})"),
    "GETDATE": ((), DATETIME, f"CAST({_NOW} AS TIMESTAMP(3))"),
    "GETUTCDATE": ((), DATETIME, f"CAST({_NOW} AS TIMESTAMP(3))"),
    "SYSDATETIME": ((), DATETIME2, _NOW),
    "SYSUTCDATETIME": ((), DATETIME2, _NOW),
}
_PART_NAMES = (
    "year yy yyyy, quarter qq q, month mm m, week wk ww, day dd d, weekday dw, dayofyear dy y, "
    "hour hh, minute mi n, second ss s"
)
_DATE_PARTS = {short: names.split()[0] for names in _PART_NAMES.split(",") for short in names.split()}
_SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_STYLES = {
    "23": "yyyy-MM-dd",
    "101": "MM/dd/yyyy",
    "102": "yyyy.MM.dd",
    "103": "dd/MM/yyyy",
    "104": "dd.MM.yyyy",
    "105": "dd-MM-yyyy",
    "106": "dd MMM yyyy",
    "108": "HH:mm:ss",
    "110": "MM-dd-yyyy",
    "111": "yyyy/MM/dd",
    "112": "yyyyMMdd",
    "120": "yyyy-MM-dd HH:mm:ss",
    "121": "yyyy-MM-dd HH:mm:ss.fff",
    "126": "yyyy-MM-ddTHH:mm:ss.fff",
}
# FORMAT's letters in strftime, and in to_char.
_LETTERS = {
    "yyyy": ("%Y", "YYYY"),
    "yy": ("%y", "YY"),
    "MMMM": ("%B", "FMMonth"),
    "MMM": ("%b", "Mon"),
    "MM": ("%m", "MM"),
    "dddd": ("%A", "FMDay"),
    "ddd": ("%a", "Dy"),
    "dd": ("%d", "DD"),
    "HH": ("%H", "HH24"),
    "hh": ("%I", "HH12"),
    "mm": ("%M", "MI"),
    "ss": ("%S", "SS"),
    "fff": ("%g", "MS"),
    "ffffff": ("%f", "US"),
    "tt": ("%p", "AM"),
}


def call(engine: Engine, name: str, arguments: list[Typed]) -> Typed:
    match name, arguments:
        case "COALESCE", [_, _, *_]:
            to = common(*arguments)
            return Typed(f"coalesce({', '.join(engine.convert(each, to).sql for each in arguments)})", to)
        case "ISNULL", [value, other]:  # unlike COALESCE, it has the type of its first argument
            to = other.type if value.type == NULL else value.type
            return Typed(f"coalesce({engine.convert(value, to)}, {_fitted(engine, other, to)})", to)
        case "NULLIF", [value, other]:
            same = " = ".join(engine.comparable(value, other))
            return Typed(f"CASE WHEN {same} THEN NULL ELSE {value} END", value.type)
        case "CONCAT" | "CONCAT_WS", [_, _, *_]:
            return Typed(f"{name}({', '.join(engine.convert(each, TEXT).sql for each in arguments)})", TEXT)
        case "STUFF", [text, Typed(sql="1"), Typed(sql=length), Typed(sql="''")] if length.isdigit():
            # It most often trims a subquery's result, which the general rule would calculate three times.
            return Typed(f"substr(nullif({engine.convert(text, TEXT)}, ''), {length} + 1)", TEXT)
        case "ABS", [value] if value.type.kind in ("int", "decimal", "float"):
            return Typed(f"abs({value})", value.type)
        case "FLOOR" | "CEILING", [value] if value.type.kind in ("int", "decimal", "float"):
            rounded = Typed(f"{name}({value})", Type("numeric"))
            return engine.convert(rounded, Type(value.type.kind, value.type.size))
        case "ROUND", [value, digits] if value.type.kind in ("int", "decimal", "float"):
            number = engine.pick(value.sql, f"CAST({value} AS NUMERIC)")
            return engine.convert(Typed(f"round({number}, {digits})", Type("numeric")), value.type)
        case "FORMAT", [value, written] if pattern := constant(written):
            if value.type.kind in DAYS:
                return _formatted(engine, value, pattern)
            if found := re.fullmatch(r"[Ff](\d)|0\.(0+)", pattern):
                return engine.convert(engine.convert(value, Type("decimal", 38, int(found[1] or len(found[2])))), TEXT)
            raise refused(f"FORMAT of {value.type} as {pattern!r}")
    if name not in _FUNCTIONS:
        raise refused(f"{name}({', '.join(str(each.type) for each in arguments)})")
    takes, gives, *templates = _FUNCTIONS[name]
    if len(arguments) != len(takes):
        raise refused(f"{name} with {len(arguments)} arguments")
    template = engine.pick(templates[0], templates[-1])
    return Typed(template.format(*map(engine.convert, arguments, takes)), gives)


def date_call(engine: Engine, name: str, written_part: str, arguments: list[Typed]) -> Typed:
    """The functions whose first argument names a part of a date."""
    part = _DATE_PARTS.get(written_part.lower())
    match name, arguments:
        case "DATEADD", [number, value] if part in (*_MONTHS, *_SECONDS, "week"):
            to = value.type if value.type.kind in ("date", "datetime") else DATETIME
            step = "3 month" if part == "quarter" else f"1 {part}"
            later = f"({engine.convert(value, to)} + {engine.convert(number, INT)} * INTERVAL '{step}')"
            return engine.convert(Typed(later, DATETIME2), to)
        case "DATEDIFF", [start, end] if part in _MONTHS or part in _SECONDS:  # it counts boundaries crossed
            counts = [_count(part, engine.convert(value, DATETIME2)) for value in (end, start)]
            return Typed(f"CAST({' - '.join(counts)} AS INTEGER)", INT)
        case "DATENAME", [value] if part in ("month", "weekday"):
            return _formatted(engine, value, "MMMM" if part == "month" else "dddd")
        case "DATENAME", [value] if part:
            return engine.convert(date_call(engine, "DATEPART", part, arguments), TEXT)
        case "DATEPART", [value] if part and part != "week":
            field = {"weekday": "dow", "dayofyear": "doy"}.get(part, part)
            extracted = f"floor(extract({field} FROM {engine.convert(value, DATETIME2)}))"
            return Typed(f"CAST({extracted} + {int(part == 'weekday')} AS INTEGER)", INT)
    raise refused(f"{name}({written_part}, …)")


def _count(part: str, moment: Typed) -> str:
    if part in _SECONDS:
        return f"floor(extract(epoch FROM {moment}) / {_SECONDS[part]})"
    return f"floor((extract(year FROM {moment}) * 12 + extract(month FROM {moment}) - 1) / {_MONTHS[part]})"


def cast(engine: Engine, value: Typed, declared: exp.DataType, style: str | None = None) -> Typed:
    to, name = type_of(declared), declared.this.name
    if to.kind == "numeric":
        to = Type("decimal", 18)
    elif to.kind == "text":
        size = declared.expressions[0].name if declared.expressions else "max" if name == "TEXT" else "30"
        to = Type("text", int(size) if size.isdigit() else 0)
    elif to.kind == "datetime" and to.size not in (0, 3, 6):
        raise refused(declared.sql("tsql"), "Use 0, 3, 6 or 7 digits.")
    if style is None and to.kind == "text" and value.type == DATETIME2:
        style = "121"
    if style is not None:
        value = _styled(engine, value, to, style)
    if to.kind == "xml" and value.type.rows:
        return Typed(value.sql, Type("rows", 1, rows=value.type.rows))
    if to.kind == "text" and not to.size and value.type.rows:
        return Typed(value.sql, Type("rows", 0, rows=value.type.rows))
    result = _fitted(engine, value, to)
    return Typed(f"rpad({result}, {to.size}, ' ')", to) if name in ("CHAR", "NCHAR") else result


def _fitted(engine: Engine, value: Typed, to: Type) -> Typed:
    """Text that is too long is cut. A number is not: that is an error, raised here by a cast that must fail."""
    converted = engine.convert(value, to)
    if to.kind != "text" or not to.size:
        return converted
    if value.type.kind not in ("int", "decimal", "numeric"):
        return Typed(f"left({converted}, {to.size})", to)
    failure = engine.convert(Typed(f"CAST('Too long for varchar({to.size}): ' || {converted} AS BIGINT)", BIGINT), TEXT)
    return Typed(f"CASE WHEN length({converted}) > {to.size} THEN {failure} ELSE {converted} END", to)


def _styled(engine: Engine, value: Typed, to: Type, style: str) -> Typed:
    pattern = _STYLES.get(style)
    if pattern and value.type.kind == "text" and to.kind in DAYS:
        if int(style) in (23, 112, 120, 121, 126):
            return value
        spelled = _pattern(engine, pattern)
        parsed = engine.pick(f"strptime({value}, {spelled})", f"CAST(to_date({value}, {spelled}) AS TIMESTAMP)")
        return Typed(parsed, DATETIME2)
    if not pattern or value.type.kind not in DAYS or to.kind != "text":
        raise refused(f"CONVERT of {value.type} to {to} with style {style}")
    if "fff" not in pattern:
        return _formatted(engine, value, pattern)
    if value.type == DATE:
        return value
    text = _formatted(engine, value, pattern if value.type == DATETIME else f"{pattern}fff0")
    if style == "126" or not value.type.size:
        return Typed(rf"regexp_replace({text}, '\.0+$', '')", TEXT)
    return text


def _formatted(engine: Engine, value: Typed, pattern: str) -> Typed:
    function = engine.pick("strftime", "to_char")
    return Typed(f"{function}({engine.convert(value, DATETIME2)}, {_pattern(engine, pattern)})", TEXT)


def _pattern(engine: Engine, pattern: str) -> str:
    def spelled(found: re.Match[str]) -> str:
        if found[0] in _LETTERS:
            return engine.pick(*_LETTERS[found[0]])
        if found[1] or len(pattern) == 1 or re.search(r'["%\\]', text := found[0].strip("'")):
            raise refused(f"{found[0]!r} in the date format {pattern!r}")
        return engine.pick(text, f'"{text}"')

    return quoted(re.sub(r"([dfFghHKmMstyz])\1*|'[^']*'|.", spelled, pattern))
