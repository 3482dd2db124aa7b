"""Where tables live."""

from typing import Literal, Self

from pydantic import Field, model_validator

from feed_assets.config.fields import Model, invalid

DIALECTS = {"postgres": "postgres", "postgresql": "postgres", "mssql": "tsql"}
SQL_URL = "A sql destination's url must start with postgresql:// or mssql://."


def scheme_of(url: str) -> str:
    """Without the driver that SQLAlchemy lets a URL name, since each kind of server has one here."""
    return url.partition("://")[0].partition("+")[0].lower()


class DestinationConfig(Model):
    """A database, or a folder of tables."""

    type: Literal["duckdb", "delta", "parquet", "sql"] = Field(
        description="The kind of destination. `sql` is PostgreSQL, SQL Server or Azure SQL."
    )
    url: str = Field(
        min_length=1,
        description="For `duckdb`, a file. For `delta` and `parquet`, the folder or storage URL that holds a folder "
        "for each table. For `sql`, a SQLAlchemy URL, such as `postgresql://user:${PASSWORD}@host/db`.",
    )

    @model_validator(mode="after")
    def _url_suits_type(self) -> Self:
        if self.type == "duckdb" and ("://" in self.url or self.url.startswith((":memory:", "md:"))):
            raise invalid("A duckdb destination is a local file. For an object store, use delta or parquet.", "url")
        if self.type == "sql" and not self.url.startswith("${") and scheme_of(self.url) not in DIALECTS:
            raise invalid(SQL_URL, "url")
        return self
