"""T-SQL queries with FOR XML, translated so that they mean the same in DuckDB and PostgreSQL.

sqlglot only parses. Its own translation has no types, so it keeps the spelling of `7/2` and not the meaning.
Here each supported construct has a rule that gives its SQL and its type, and what has no rule is refused.
"""
