"""What SFTP and FTP share: a connection that carries one conversation at a time."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from fsspec import AbstractFileSystem

from feed_assets.storage.failures import explained

TIMEOUT = 30


class _Session:
    """Closes its connection when its thread ends, or another session takes its place."""

    def __init__(self, client: Any, close: Callable[[], None]) -> None:
        self.client = client
        weakref.finalize(self, close)


class Server(AbstractFileSystem):  # type: ignore[misc]
    """Gives each thread its own connection, and a new one once the server has dropped it."""

    def __init__(self, host: str, port: int | None, username: str, password: str, **options: Any) -> None:
        AbstractFileSystem.__init__(self, **options)
        self.host, self.port, self.username, self.password = host, port, username, password
        self._threads = threading.local()
        self._signing_in = threading.Lock()  # servers drop a crowd that arrives at once

    def sign_in(self) -> tuple[Any, Callable[[], None]]:
        """A client, and what closes it."""
        raise NotImplementedError

    def alive(self, client: Any) -> bool:
        raise NotImplementedError

    @property
    def ftp(self) -> Any:
        """The client, under the name by which fsspec's methods reach it."""
        session = getattr(self._threads, "session", None)
        if not session or not self.alive(session.client):
            # Not left as an OSError, which fsspec's listings take for an empty folder.
            with self._signing_in, explained(f"{self.protocol[0]}://{self.host}"):
                session = self._threads.session = _Session(*self.sign_in())
        return session.client

    def exists(self, path: str, **options: Any) -> bool:
        """fsspec's own says False for any failure, a wrong password included."""
        try:
            return bool(self.info(path))
        except FileNotFoundError:
            return False

    def makedirs(self, path: str, exist_ok: bool = True) -> None:
        """fsspec's own fails if another writer makes the folder first."""
        if not self.exists(path):
            self.makedirs(self._parent(path) or "/")
            try:
                self.make_folder(path)
            except Exception:
                if not self.exists(path):
                    raise

    def _open(self, path: str, mode: str = "rb", **options: Any) -> IO[bytes]:
        """A downloaded copy. Reading a block at a time is slow, and ties up the connection."""
        if mode != "rb":
            raise NotImplementedError("Write with storage.replacing.")
        with ExitStack() as stack:
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            self.get_file(path, copy.name)
            stack.pop_all()
        return copy

    def make_folder(self, path: str) -> None:
        raise NotImplementedError
