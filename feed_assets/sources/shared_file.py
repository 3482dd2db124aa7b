"""Many documents in one file, so that thousands of zip members use up neither memory nor descriptors."""

import io
import threading
import weakref
from typing import IO, cast


class SharedFile:
    """Closes the file once none of its parts is in use."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    def part(self, span: range) -> IO[bytes]:
        return cast(IO[bytes], _Part(self, span))

    def read(self, span: range) -> bytes:
        with self._lock:
            self._file.seek(span.start)
            return self._file.read(len(span))


class _Part(io.BufferedIOBase):
    def __init__(self, shared: SharedFile, span: range) -> None:
        self._shared, self._span, self._at = shared, span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max((0, self._at, len(self._span))[whence] + offset, 0)
        return self._at

    def read(self, size: int | None = -1) -> bytes:
        wanted = self._span[self._at :][: None if size == -1 else size]
        self._at += len(wanted)
        return self._shared.read(wanted)

    read1 = read
