from contextlib import contextmanager

import duckdb
import pytest

from feed_assets.config import DestinationConfig, Export, validate
from feed_assets.destinations import open_destination
from feed_assets.xml_export.exporter import Exporter
from feed_assets_tests.servers import azure_url, ftp_url, postgres_url, s3_url, sftp_url  # noqa: F401


class Database:
    """Tables made by SQL that both engines read, and exports from them through the real destination."""

    def __init__(self, folder, url=None):
        self.folder, self.url = folder, url

    def execute(self, sql):
        if self.url:
            import psycopg

            with psycopg.connect(self.url, autocommit=True) as connection:
                connection.execute(sql)
        else:
            with duckdb.connect(self.folder / "test.duckdb") as connection:
                connection.execute(sql)

    @contextmanager
    def session(self):
        keys = {"type": "sql", "url": self.url} if self.url else {"type": "duckdb", "url": "test.duckdb"}
        with open_destination(DestinationConfig(**keys), self.folder).session() as session:
            yield session

    def exporter(self, query, file="out.xml", **keys):
        return Exporter("test", validate(Export, {"query": query, "file": file, **keys}), self.folder)

    def xml(self, query, day=None, **keys):
        with self.session() as session:
            self.exporter(query, **{"declaration": False} | keys).write(session, day)
        return (self.folder / "out.xml").read_bytes().decode()


@pytest.fixture
def warehouse(tmp_path):
    return Database(tmp_path)


@pytest.fixture(params=["duckdb", "postgres"])
def database(request, tmp_path):
    return Database(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgres" else None)
