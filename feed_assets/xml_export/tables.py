"""What a query depends on. Imports nothing heavy: a run with nothing new asks this too."""

import re

from feed_assets.config.export import FOR_XML, bare_sql

_NAME = r"""(?:[^\W\d]\w*|"[^"]+"|\[[^\]]+\])"""
_TABLE = re.compile(rf"\b(?:from|join)\s+({_NAME}(?:\.{_NAME})*)(?![\w.]|\s*\()", re.IGNORECASE)
_CTE = re.compile(rf"({_NAME})\s*(?:\([^()]*\)\s*)?\bas\s*(?:materialized\s*)?\(", re.IGNORECASE)
_ONE_TABLE = re.compile(r"(?is)\s*select\s[^()]*\sfrom\s+[\w.]+\s*(\s(where|order\s+by)\s[^()]*)?")


def uses_date(query: str) -> bool:
    return re.search(r"\$date\b", bare_sql(query), re.IGNORECASE) is not None


def is_tsql(query: str) -> bool:
    return FOR_XML.search(re.sub(r'"[^"]*"', "", bare_sql(query))) is not None


def tables_read(query: str, dialect: str) -> set[str]:
    """In lower case, as `table` or `schema.table`."""
    code = bare_sql(query)
    # The commonest query needs no parser, whose import would be a good part of a quick run.
    simple = _ONE_TABLE.fullmatch(code) and len(re.findall(r"(?i)\bfrom\b", code)) == 1
    names = None if simple else _parsed(query, "tsql" if is_tsql(query) else dialect)
    if names is None:
        ctes = {_plain(name) for name in _CTE.findall(code)}
        names = {_plain(name) for name in _TABLE.findall(code)} - ctes
    translated = is_tsql(query) and dialect != "tsql"  # there, dbo stands for the default schema
    return {name.removeprefix("dbo.") if translated else name for name in names}


def _plain(name: str) -> str:
    return ".".join(part.strip('"[]') for part in re.findall(_NAME, name.lower())[-2:])


def _parsed(query: str, dialect: str) -> set[str] | None:
    import sqlglot
    from sqlglot import exp
    from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
    from sqlglot.optimizer.scope import traverse_scope

    from feed_assets.errors import FeedAssetsError
    from feed_assets.xml_export.tsql.parsing import parse

    try:
        tree = parse(query)[0] if dialect == "tsql" else sqlglot.parse(query, dialect)[0] or exp.Null()
        scopes = traverse_scope(normalize_identifiers(tree, "duckdb"))
    except (sqlglot.errors.SqlglotError, FeedAssetsError, RecursionError):
        return None
    sources = [source for scope in scopes for source in scope.sources.values()]
    tables = [source for source in sources if isinstance(source, exp.Table) and source.name]
    return {".".join(filter(None, (table.db, table.name))).lower() for table in tables} if scopes else None
