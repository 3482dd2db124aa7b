"""Put bytes in an export's files: whole or not at all, and only if they differ from what is there."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count, takewhile
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO

from fsspec import AbstractFileSystem

from feed_assets.config import expand
from feed_assets.storage import explained, locate, masked, replacing

_BLOCK = 1 << 20


def publish(chunks: Iterable[bytes], address: str, folder: Path) -> tuple[bool, int]:
    """Whether the file changed, and its size."""
    return _replace(_packed(chunks, address), address, folder)


def publish_parts(parts: Iterable[Iterable[bytes]], address: str, folder: Path) -> tuple[list[str], bool, int]:
    """The parts' addresses, whether any changed, and their size. None is written until all are good."""
    with explained(address), SpooledTemporaryFile(_BLOCK) as spool:
        sizes = [sum(map(spool.write, _packed(chunks, address))) for chunks in parts]
        names = [_part(address, number + 1) for number in range(len(sizes))]
        spool.seek(0)
        changes = [_replace(_read(spool, size), name, folder)[0] for name, size in zip(names, sizes, strict=True)]
        later = (locate(_part(address, number), folder) for number in count(len(sizes) + 1))
        stale = list(takewhile(lambda place: place[0].exists(place[1]), later))
        for fs, path in reversed(stale):  # last first, so that a kill leaves no gap to hide the rest
            fs.rm_file(path)
    return list(map(masked, names)), any(changes) or bool(stale), sum(sizes)


def _part(address: str, number: int) -> str:
    return re.sub(r"(?i)(\.\w+)??(\.gz)?$", rf"-{number:04}\g<0>", address, count=1)


def _packed(chunks: Iterable[bytes], address: str) -> Iterator[bytes]:
    if expand(address).lower().endswith(".gz"):
        gzip = zlib.compressobj(wbits=31)  # its header holds no time, so the same rows give the same bytes
        yield from map(gzip.compress, chunks)
        yield gzip.flush()
    else:
        yield from chunks


def _replace(chunks: Iterator[bytes], address: str, folder: Path) -> tuple[bool, int]:
    fs, path = locate(address, folder)
    with explained(address), ExitStack() as writing:
        with ExitStack() as reading:
            try:
                old = reading.enter_context(_existing(fs, path))
            except (FileNotFoundError, PermissionError):  # a drop folder may be write-only
                start: Iterable[bytes] = ()
            else:
                same, chunk = 0, b""
                for chunk in chunks:
                    if old.read(len(chunk)) != chunk:
                        break
                    same += len(chunk)
                else:
                    if not old.read(1):
                        return False, same
                    chunk = b""
                old.seek(0)
                start = chain(_read(old, same), [chunk])
            new = writing.enter_context(replacing(fs, path))
            size = _write(new, start)
        return True, size + _write(new, chunks)


@contextmanager
def _existing(fs: AbstractFileSystem, path: str) -> Iterator[IO[bytes]]:
    """From a server, one download is quicker and surer than reads of blocks."""
    with ExitStack() as stack:
        if "file" not in fs.protocol:
            if not fs.exists(path):
                raise FileNotFoundError(path)
            copy = f"{stack.enter_context(TemporaryDirectory())}/old"
            fs.get_file(path, copy)
            path = copy
        yield stack.enter_context(Path(path).open("rb"))


def _write(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    size = 0
    for chunk in chunks:
        file.write(chunk)
        size += len(chunk)
    return size


def _read(file: IO[bytes], size: int) -> Iterator[bytes]:
    for done in range(0, size, _BLOCK):
        yield file.read(min(_BLOCK, size - done))
