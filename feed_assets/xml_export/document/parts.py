"""An export that is split over several files, of which two versions are never on show together."""

import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import accumulate, count, takewhile
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO
from uuid import NAMESPACE_URL, uuid5

from filelock import BaseFileLock, FileLock
from fsspec import AbstractFileSystem

from feed_assets.storage import explained, hidden_name, locate, masked, replacing
from feed_assets.xml_export.document.files import blocks, existing, packed, write_all


def publish_parts(parts: Iterable[Iterable[bytes]], address: str, folder: Path) -> tuple[list[str], bool, int]:
    """The parts' addresses, whether any changed, and their size. None is written until all are good."""
    fs, path = locate(address, folder)
    with explained(address), TemporaryFile() as spool:
        sizes = [sum(map(spool.write, packed(chunks, address))) for chunks in parts]
        names = [_part(address, number + 1) for number in range(len(sizes))]
        paths = [locate(name, folder)[1] for name in names]
        new = {
            at: _Piece(spool, end - size, size) for at, size, end in zip(paths, sizes, accumulate(sizes), strict=True)
        }
        with _turn(path):
            later = (locate(_part(address, number), folder)[1] for number in count(len(sizes) + 1))
            surplus = list(takewhile(fs.exists, later))
            changed = bool(surplus) or not all(_holds(fs, at, piece) for at, piece in new.items())
            if changed:
                _swap(fs, [*paths, *surplus], new)
    return list(map(masked, names)), changed, sum(sizes)


@dataclass
class _Piece:
    file: IO[bytes]
    start: int
    size: int

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(self.start)
        return blocks(self.file, self.size)


def _swap(fs: AbstractFileSystem, old: list[str], new: dict[str, _Piece]) -> None:
    """No file system replaces several files at once. So every old part goes before a new one comes, and the first
    part, which goes first and comes last, is there only when all are. The others never have a gap, which would hide
    the rest from the next export.
    """
    first, *others = new
    with ExitStack() as drafts:
        # An object store cannot rename, so there a part is uploaded only in its turn.
        ready = {} if fs.async_impl else {path: drafts.enter_context(hidden_name(fs, path)) for path in others}
        for path, draft in ready.items():
            _put(fs, draft, new[path])
            if "file" in fs.protocol and fs.exists(path):  # a part that its owner made private stays so
                shutil.copymode(path, draft)
        with replacing(fs, first) as file:
            write_all(file, new[first])
            file.flush()
            for path in filter(fs.exists, [first, *reversed(old[1:])] if old[1:] else []):
                fs.rm_file(path)
            for path in others:
                if ready:
                    fs.mv(ready[path], path)
                else:
                    _put(fs, path, new[path])


def _turn(path: str) -> BaseFileLock:
    """Two runs on one machine must not interleave their parts. The partner's folder is no place for the lock."""
    name = uuid5(NAMESPACE_URL, f"{Path('~').expanduser()} {posixpath.dirname(path)}")
    return FileLock(Path(gettempdir(), f"feed-assets-{name}.lock"))


def _holds(fs: AbstractFileSystem, path: str, chunks: Iterable[bytes]) -> bool:
    with suppress(FileNotFoundError, PermissionError), existing(fs, path) as old:
        return all(old.read(len(chunk)) == chunk for chunk in chunks) and not old.read(1)
    return False


def _put(fs: AbstractFileSystem, path: str, chunks: Iterable[bytes]) -> None:
    with replacing(fs, path) as file:
        write_all(file, chunks)


def _part(address: str, number: int) -> str:
    return re.sub(r"(?i)(\.\w+)??(\.gz)?$", rf"-{number:04}\g<0>", address, count=1)
