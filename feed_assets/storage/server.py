"""What SFTP and FTP share: a connection that carries one conversation at a time."""

import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any, ClassVar

from fsspec import AbstractFileSystem

from feed_assets.errors import FeedAssetsError
from feed_assets.storage.failures import explained

TIMEOUT = 30
_REFUSAL_STANDS = 60  # seconds: a wrong password tried for each of many files would lock the account


class _Session:
    """Closes its connection when its thread ends, or another session takes its place."""

    def __init__(self, client: Any, close: Callable[[], None]) -> None:
        self.client = client
        weakref.finalize(self, close)


class Server(AbstractFileSystem):  # type: ignore[misc]
    """Gives each thread its own connection, and a new one once the server has dropped it."""

    REFUSAL: ClassVar[type[Exception]]  # of the credentials
    ADVICE: ClassVar[str]

    def __init__(self, host: str, port: int | None, username: str, password: str, **options: Any) -> None:
        AbstractFileSystem.__init__(self, **options)
        self.host, self.port, self.username, self.password = host, port, username, password
        self.netloc = f"{host}:{port}" if port else host
        self._threads = threading.local()
        self._signing_in = threading.Lock()  # servers drop a crowd that arrives at once
        self._refused = (0.0, "")  # until when, and in what words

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
            with self._signing_in:
                session = self._threads.session = self._new_session()
        return session.client

    def _new_session(self) -> _Session:
        address = f"{self.protocol[0]}://{self.netloc}"
        if time.monotonic() >= self._refused[0]:
            with explained(address):  # not left as an OSError, which fsspec's listings take for an empty folder
                try:
                    return _Session(*self.sign_in())
                except self.REFUSAL as error:
                    self._refused = time.monotonic() + _REFUSAL_STANDS, str(error).rstrip(".")
        who = f"user {self.username}" if self.username else "a sign-in with no user in the URL"
        raise FeedAssetsError(f"{address} refused {who}: {self._refused[1]}. {self.ADVICE}")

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
            except Exception as error:
                if not self.exists(path):
                    why = getattr(error, "strerror", None) or str(error).rstrip(".")
                    raise OSError(f"there is no folder {path}, and it cannot be made: {why}") from None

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
