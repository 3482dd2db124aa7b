"""Read-only queries in DuckDB: on the warehouse, and on Delta and Parquet tables."""

import datetime as dt
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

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

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        absent: str | None = None,
        open_tables: Callable[[str], None] | None = None,
    ) -> None:
        """`absent` names the destination, if nothing has been loaded there. `open_tables` sees each query."""
        self.connection, self.absent, self.open_tables = connection, absent, open_tables
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        self.readers: WeakSet[pa.RecordBatchReader] = WeakSet()

    def close(self) -> None:
        for reader in self.readers:  # one that is left unread would keep the file open
            reader.close()
        self.connection.close()

    def query(self, sql: str, day: dt.date | None = None) -> "pa.RecordBatchReader":
        import pyarrow as pa

        from feed_assets.destinations.results import BATCH_ROWS, stream

        with self._explained(pa.ArrowException):
            result = self.connection.sql(sql, params=self._parameters(sql, day))
            uuids = [str(type) == "UUID" for type in result.types]
            reader = result.to_arrow_reader(BATCH_ROWS)
        self.readers.add(reader)
        # DuckDB's own setting for UUIDs would also make booleans and sums opaque.
        pairs = zip(reader.schema, uuids, strict=True)
        schema = pa.schema(field.with_type(pa.uuid()) if is_uuid else field for field, is_uuid in pairs)
        return stream(schema, (batch.columns for batch in reader), self._explained(pa.ArrowException))

    def rows(self, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        def fetch() -> Iterator[tuple[Any, ...]]:
            with self._explained():
                while rows := result.fetchmany(2048):
                    yield from rows

        with self._explained():
            result = self.connection.execute(sql, self._parameters(sql, None))
            return [column[0] for column in result.description], fetch()

    def _parameters(self, sql: str, day: dt.date | None) -> dict[str, Any] | None:
        """Check a query, and get ready for it."""
        statements = self.connection.extract_statements(sql)
        if len(statements) != 1 or not _reads(statements[0]):
            raise FeedAssetsError("A query must be one SELECT statement: this connection is read-only.")
        dated = any(name.lower() == "date" for name in statements[0].named_parameters)
        if dated and day is None:
            raise FeedAssetsError("The query uses $date, but there is no date to give it.")
        if self.open_tables:
            self.open_tables(sql)
        return {"date": day} if dated else None

    @contextmanager
    def _explained(self, *others: type[Exception]) -> Iterator[None]:
        errors: tuple[type[Exception], ...] = (duckdb.Error, OSError, *others)
        try:
            yield
        except errors as error:
            hint = ""
            if self.absent and isinstance(error, duckdb.CatalogException):
                hint = f"\nNothing has been loaded into {self.absent} yet: run `feed-assets run` first."
            raise FeedAssetsError(f"The query failed. {error}{hint}") from None
