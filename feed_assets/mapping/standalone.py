"""`read_rows`: the mapping without a project."""

import gzip
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import IO, Any

import polars as pl

from feed_assets.config import Feed, validate
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.mapping.document import DOCUMENT, LINE, Document
from feed_assets.mapping.mapper import Mapper

Source = bytes | str | os.PathLike[str]


def read_rows(documents: Source | Iterable[Source], **feed_keys: Any) -> pl.DataFrame:
    """Every row of the documents, in order, as a feed with these keys would read them.

    A document is bytes or a path; `.gz` and `.zip` files are unpacked. The first bad document or row
    raises FeedAssetsError, and a path that matches nothing gives a warning.
    """
    feed = validate(Feed, feed_keys)
    single = isinstance(documents, bytes | str | os.PathLike) or not isinstance(documents, Iterable)
    sources: list[Any] = [documents] if single else list(documents)  # type: ignore[arg-type]
    now = datetime.now(UTC)
    opened = [
        Document(name, content, now)
        for number, source in enumerate(sources, 1)
        for name, content in _contents(source, number, feed.max_size)
    ]
    rows = Mapper(feed, Path()).read(opened)
    problems = {bad.document: bad.message(opened[bad.document].source) for bad in rows.bad_rows[:1]}
    if problems := problems | rows.errors:
        raise FeedAssetsError(problems[min(problems)])
    for notes in rows.notes.values():
        for note in notes:
            warnings.warn(note, stacklevel=2)
    return rows.frame.drop(DOCUMENT, LINE)


def _contents(source: Any, number: int, limit: int) -> Iterator[tuple[str, Any]]:
    if isinstance(source, bytes):
        if len(source) > limit:
            raise _too_large(f"document {number}", limit)
        yield f"document {number}", source
        return
    if not isinstance(source, str | os.PathLike) or str(source).lstrip().startswith("<"):
        raise ConfigError(f"Document {number} is neither bytes nor a path. Pass XML as bytes, not as text.")
    path = Path(source)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise ConfigError(f"There is no file {path}.")
    if path.suffix.lower() != ".zip":
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        yield str(path), partial(_Limited.open, str(path), partial(opener, path, "rb"), limit)
        return
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise FeedAssetsError(f"{path}: it cannot be read: {error}.") from None
    for member in archive.namelist():
        if not member.endswith("/") and not member.startswith("__MACOSX/"):
            name = f"{path}!{member}"
            yield name, partial(_Limited.open, name, partial(archive.open, member), limit)


def _too_large(name: str, limit: int) -> FeedAssetsError:
    return FeedAssetsError(f"{name}: it is larger than max_size, {limit:,} bytes.")


class _Limited(RawIOBase):
    """A file that stops at `max_size`, and whose failures name it."""

    def __init__(self, name: str, opener: Any, limit: int) -> None:
        self._name, self._opener, self._limit = name, opener, limit
        self._file: Any = None
        self._size = 0

    @classmethod
    def open(cls, name: str, opener: Any, limit: int) -> IO[bytes]:
        return BufferedReader(cls(name, opener, limit))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self._file = self._file or self._opener()
            count: int = self._file.readinto(buffer)
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
            raise FeedAssetsError(f"{self._name}: it cannot be read: {error}.") from None
        self._size += count
        if self._size > self._limit:
            raise _too_large(self._name, self._limit)
        return count

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()
