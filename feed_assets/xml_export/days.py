"""One query for many days, where that provably gives each day the rows of its own query."""

from datetime import date

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

# Any other clause (GROUP BY, DISTINCT, LIMIT, QUALIFY, a sample) looks at a day's rows together.
_ROW_BY_ROW = {"with_", "expressions", "from_", "joins", "where", "order"}
_SEVERAL_ROWS = (exp.Window, exp.AggFunc, exp.Explode, exp.Unnest, exp.GenerateSeries)


def range_query(sql: str, dialect: str, first: date, last: date) -> str | None:
    """The query for a range, sorted by day, or None if it is not of the form `… WHERE column = $date`.

    It has two more columns: the day, and how many rows share this row's place in the order. Where rows
    tie, the engine is free to order them differently than it would in the day's own query.
    The user's text is edited, not written again from its parse, which could change what it means.
    """
    try:
        tree, tokens = sqlglot.parse(sql, dialect)[0], sqlglot.tokenize(sql, dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    if not isinstance(tree, exp.Select) or not tree.args.get("where"):
        return None
    if any(part and name not in _ROW_BY_ROW for name, part in tree.args.items()):
        return None
    own = [node for part in [*tree.selects, *filter(None, [tree.args.get("order")])] for node in part.walk()]
    if any(isinstance(node, _SEVERAL_ROWS) and node.parent_select is tree for node in own):
        return None
    day = _day_column(tree)
    dates = [at for at, token in enumerate(tokens) if sql[token.start] == "$"]
    keys = _sort_keys(tree, dialect)
    if day is None or keys is None or len(dates) != 1 or tokens[dates[0] - 1].token_type != TokenType.EQ:
        return None

    column = day.sql(dialect)
    outer = _outermost(tokens)
    ties = f"count(*) OVER (PARTITION BY {', '.join([column, *keys])})" if keys else "1"
    between = f" BETWEEN CAST('{first}' AS DATE) AND CAST('{last}' AS DATE)"
    select, from_ = outer.get(TokenType.SELECT), outer.get(TokenType.FROM)
    if not select or not from_ or from_.start < select.start:  # DuckDB also takes FROM first, or alone
        return None
    source, end = from_.start, outer["last"].end + 1
    edits = [
        (source, source, f", {column} AS feed_assets_day, {ties} AS feed_assets_ties "),
        (tokens[dates[0] - 1].start, tokens[dates[0]].start + len("$date"), between),
    ]
    if keys:
        after = outer[TokenType.ORDER_BY].end + 1
        edits.append((after, after, " feed_assets_day,"))
    elif dialect == "duckdb" and not tree.args.get("joins"):  # it scans a table in the order of insertion
        edits.append((end, end, " ORDER BY feed_assets_day, row_number() OVER ()"))
    else:
        return None
    for start, stop, text in reversed(edits):
        sql = sql[:start] + text + sql[stop:]
    return sql


def _day_column(tree: exp.Select) -> exp.Column | None:
    condition = tree.args["where"].this.unnest()
    for term in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        if isinstance(term, exp.EQ) and isinstance(term.this, exp.Column) and term.right.name.lstrip("$") == "date":
            return None if isinstance(term.right, exp.Column | exp.Literal) else term.this
    return None


def _sort_keys(tree: exp.Select, dialect: str) -> list[str] | None:
    """What ORDER BY sorts on, with aliases and positions resolved; None if that is in doubt."""
    aliases = {item.alias.lower(): item.this for item in tree.selects if isinstance(item, exp.Alias)}
    keys = []
    for ordered in tree.args["order"].expressions if tree.args.get("order") else []:
        key = ordered.this
        if key.is_int and not tree.is_star and 0 < int(key.name) <= len(tree.selects):
            key = tree.selects[int(key.name) - 1].unalias()
        elif isinstance(key, exp.Column) and not key.table and key.name.lower() in aliases:
            key = aliases[key.name.lower()]
        elif any(not column.table and column.name.lower() in aliases for column in key.find_all(exp.Column)):
            return None
        if not key.find(exp.Column) or any(star.args.get("replace") for star in tree.find_all(exp.Star)):
            return None
        keys.append(key.sql(dialect))
    return keys


def _outermost(tokens: list[Token]) -> dict[TokenType | str, Token]:
    """The first token of each kind that is outside all parentheses, and the statement's last token."""
    found: dict[TokenType | str, Token] = {}
    depth = 0
    for token in tokens:
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if not depth and token.token_type != TokenType.SEMICOLON:
            found.setdefault(token.token_type, token)
            found["last"] = token
    return found
