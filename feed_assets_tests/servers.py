"""A fresh, empty place on each real server, with its credentials in the environment.

`.ci/servers start` provides the servers. Without them, these fixtures skip.
"""

import logging
import os
import threading
import uuid
from urllib.parse import urlsplit

import httpx
import pytest


def server(name):
    return os.environ.get(f"FEED_ASSETS_TEST_{name}") or pytest.skip(f"FEED_ASSETS_TEST_{name} is not set")


def fresh_name():
    return f"test{uuid.uuid4().hex[:16]}"


def only_settings(monkeypatch, prefix, **settings):
    """The developer's own cloud account must never be reached."""
    for name in [name for name in os.environ if name.startswith(prefix)]:
        monkeypatch.delenv(name)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


def use_s3(monkeypatch, endpoint):
    only_settings(
        monkeypatch,
        "AWS_",
        AWS_ENDPOINT_URL=endpoint,
        AWS_ACCESS_KEY_ID="test-access-key",
        AWS_SECRET_ACCESS_KEY="test-s3-secret",
        AWS_REGION="us-east-1",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )


@pytest.fixture
def postgres_url():
    """The SQLAlchemy URL of a new database."""
    admin, name = server("POSTGRES"), fresh_name()
    import psycopg

    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"create database {name}")
    yield urlsplit(admin)._replace(path=f"/{name}").geturl()
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"drop database {name} with (force)")


@pytest.fixture
def redis_url():
    """The URL of an empty database. Database 0 holds only the counter that deals them out."""
    address = server("REDIS")
    import redis

    with redis.Redis.from_url(address) as counter:
        url = f"{address}/{counter.incr('dealt') % 255 + 1}"
    with redis.Redis.from_url(url) as database:
        database.flushdb()
    return url


@pytest.fixture
def s3_url(monkeypatch):
    """`s3://<new bucket>`."""
    endpoint, name = server("S3"), fresh_name()
    use_s3(monkeypatch, endpoint)
    httpx.put(f"{endpoint}/{name}", verify=False, trust_env=False).raise_for_status()
    return f"s3://{name}"


@pytest.fixture
def azure_url(monkeypatch):
    """`abfs://<new container>`."""
    connection, name = server("AZURE"), fresh_name()
    from azure.storage.blob import ContainerClient

    only_settings(monkeypatch, "AZURE_", AZURE_STORAGE_CONNECTION_STRING=connection)
    with ContainerClient.from_connection_string(connection, name) as container:
        container.create_container()
        yield f"abfs://{name}"
        container.delete_container()


@pytest.fixture
def sftp_url(monkeypatch, tmp_path):
    """A new folder's URL, with its password typed in."""
    from feed_assets.storage import locate

    url = f"{server('SFTP')}/{fresh_name()}"
    known_hosts = f"{server('SFTP_KEYS')}/known_hosts"
    only_settings(monkeypatch, "FEED_ASSETS_SSH_", FEED_ASSETS_SSH_KNOWN_HOSTS=known_hosts)
    fs, path = locate(url, tmp_path)
    fs.makedirs(path)
    return url


@pytest.fixture
def ftp_url(tmp_path_factory):
    """The URL of a new server's root, with its password typed in."""
    pytest.importorskip("pyftpdlib")
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0

    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
    Handler.authorizer.add_user("partner", "test-ftp-secret", str(tmp_path_factory.mktemp("ftp")), "elradfmwMT")
    ftp, done = FTPServer(("127.0.0.1", 0), Handler, IOLoop()), threading.Event()

    def serve():
        while not done.is_set():
            ftp.ioloop.loop(0.02, blocking=False)
        ftp.close_all()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield f"ftp://partner:test-ftp-secret@127.0.0.1:{ftp.address[1]}"
    done.set()
    thread.join()
