"""Files by path or fsspec URL, and writes that are all or nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from feed_assets.config import expand


def locate(address: str, folder: Path) -> tuple[AbstractFileSystem, str]:
    """The file system and path of an address from feeds.yaml. A relative path starts at `folder`."""
    url = expand(address)
    fs, path = url_to_fs(url if "://" in url else str(folder / Path(url).expanduser()))
    return fs, path


@contextmanager
def replacing(fs: AbstractFileSystem, path: str) -> Iterator[IO[bytes]]:
    """A file that appears at `path`, whole, only if the block ends well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
