"""Read-only queries in DuckDB: on the warehouse, and on Delta and Parquet tables."""

import datetime as dt
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from feed_assets.errors import FeedAssetsError

if TYPE_CHECKING:
    import pyarrow as pa

NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False}


def in_memory() -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), f"feed-assets-{uuid.uuid4().hex}")  # DuckDB makes and removes it
    connection = duckdb.connect(config=NO_DOWNLOADS | {"temp_directory": str(spill)})
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


def _reads(statement: duckdb.Statement) -> bool:
    if statement.type.name == "MULTI":  # how DuckDB types any statement with a PIVOT in it
        return statement.query.lstrip().lower().startswith(("pivot", "select", "from", "with"))
    return statement.type.name in ("SELECT", "EXPLAIN")


class DuckDBSession:
    dialect = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection, absent: str | None = None) -> None:
        """`absent` names the destination, if nothing has been loaded there."""
        self.connection, self.absent = connection, absent
        connection.execute("set enable_external_access = false; set lock_configuration = true")

    def query(self, sql: str, day: dt.date | None = None) -> "pa.RecordBatchReader":
        import pyarrow as pa

        from feed_assets.destinations.results import BATCH_ROWS, stream

        with self._explained():
            statements = self.connection.extract_statements(sql)
            if len(statements) != 1 or not _reads(statements[0]):
                raise FeedAssetsError("A query must be one SELECT statement: this connection is read-only.")
            dated = any(name.lower() == "date" for name in statements[0].named_parameters)
            if dated and day is None:
                raise FeedAssetsError("The query uses $date, but there is no date to give it.")
            result = self.connection.sql(sql, params={"date": day} if dated else None)
            uuids = [str(type) == "UUID" for type in result.types]
            reader = result.to_arrow_reader(BATCH_ROWS)
        # DuckDB's own setting for UUIDs would also make booleans and sums opaque.
        fields = [f.with_type(pa.uuid()) if is_uuid else f for f, is_uuid in zip(reader.schema, uuids, strict=True)]
        return stream(pa.schema(fields), (batch.columns for batch in reader), self._explained())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import pyarrow as pa

        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            hint = ""
            if self.absent and isinstance(error, duckdb.CatalogException):
                hint = f"\nNothing has been loaded into {self.absent} yet: run `feed-assets run` first."
            raise FeedAssetsError(f"The query failed. {error}{hint}") from None
