"""Where tables live."""

from typing import Literal

from pydantic import Field

from feed_assets.config.fields import Model


class DestinationConfig(Model):
    """A database, or a folder of tables."""

    type: Literal["duckdb", "delta", "parquet", "sql"] = Field(description="The kind of destination.")
    url: str = Field(description="A DuckDB file, a folder or object-store URL, or a SQLAlchemy URL.")
