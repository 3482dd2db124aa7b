"""From bytes as they were sent to documents, within `max_size` and in bounded memory."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO
from urllib.parse import quote

from feed_assets.sources.answer import Documents, SourceError
from feed_assets.sources.shared_file import SharedFile

_CHUNK = 2**16
_IN_MEMORY = 2**19
_MAX_MEMBERS = 50_000
_MAX_LAYERS = 3  # a .gz that a server compresses again makes two
_GZIP = b"\x1f\x8b"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LITTER = re.compile(r"(^|/)(\.[^./]|__MACOSX/|Thumbs\.db$|desktop\.ini$)")


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK), b"")


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise SourceError(f"it holds more than max_size, {max_size:,} bytes. Raise that key if this is right.")


def unpack(name: str, chunks: Iterable[bytes], max_size: int, deflated: bool = False) -> Documents:
    """The content decides what is packed, since names and headers often say otherwise."""
    try:
        file = _gunzipped(_spool(_inflate(chunks) if deflated else chunks, max_size), max_size)
        return _unzipped(name, file, max_size) if _starts(file, b"PK\x03\x04", b"PK\x05\x06") else [(name, file)]
    except (zlib.error, zipfile.BadZipFile, EOFError, ValueError, NotImplementedError) as error:
        raise SourceError(f"it is compressed, but damaged or cut off ({error}).") from None


def _starts(file: IO[bytes], *marks: bytes) -> bool:
    head = file.read(4)
    file.seek(0)
    return head.startswith(marks)


def _spool(chunks: Iterable[bytes], max_size: int) -> IO[bytes]:
    file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    try:
        for chunk in chunks:
            check_size(file.tell() + len(chunk), max_size)
            file.write(chunk)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return file


def _gunzipped(file: IO[bytes], max_size: int) -> IO[bytes]:
    for _ in range(_MAX_LAYERS):
        if not _starts(file, _GZIP):
            break
        with file as packed:
            file = _spool(_inflate(chunks_of(packed)), max_size)
    return file


def _inflate(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Read gzip or zlib streams, one after another, a bounded piece at a time."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    for data in chunks:
        while data:
            if stream.eof:
                if not data.startswith(_GZIP[:1]):
                    return  # padding, or the comment that a web cache appends
                stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield stream.decompress(data, _CHUNK)
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
    yield stream.flush()
    if not stream.eof:
        raise EOFError("it ends too early")


def _unzipped(name: str, file: IO[bytes], max_size: int) -> Documents:
    with ExitStack() as closing:
        archive = zipfile.ZipFile(closing.enter_context(file))
        check_size(sum(member.file_size for member in archive.infolist()), max_size)
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            closing.pop_all()
            file.seek(0)
            return [(name, file)]
        spans: dict[str, range] = {}

        def contents() -> Iterator[bytes]:
            end = 0
            for member in _members(archive):
                start = end
                with _gunzipped(archive.open(member), max_size) as content:
                    yield from chunks_of(content)
                    end += content.tell()
                spans[_CONTROL.sub(lambda c: quote(c[0]), member.filename)] = range(start, end)

        spool = SharedFile(_spool(contents(), max_size))
    return [(f"{name}!{member}", spool.part(span)) for member, span in spans.items()]


def _members(archive: zipfile.ZipFile) -> Iterator[zipfile.ZipInfo]:
    members = [m for m in archive.infolist() if not m.filename.endswith("/") and not _LITTER.search(m.filename)]
    if not 0 < len(members) <= _MAX_MEMBERS:
        raise SourceError(f"the zip holds {len(members):,} files. It may hold from 1 to {_MAX_MEMBERS:,}.")
    for member in members:
        if archive.getinfo(member.filename) is not member:
            raise SourceError(f"the zip holds {member.filename!r} twice.")
        # zipfile puts no bound on what one read of bzip2 or LZMA expands to.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SourceError(f"{member.filename!r} is encrypted, or packed by another method than deflate.")
        yield member
