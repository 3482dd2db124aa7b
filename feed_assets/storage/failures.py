"""Storage libraries' failures, as messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from feed_assets.errors import FeedAssetsError
from feed_assets.storage.addresses import masked

# Known by name, since each of them is optional and slow to import.
_LIBRARIES = {
    "aiobotocore",
    "aiohttp",
    "azure",
    "botocore",
    "fsspec",
    "ftplib",
    "gcsfs",
    "google",
    "paramiko",
}


@contextmanager
def explained(address: str) -> Iterator[None]:
    """Turn a failure of a disk or storage server into a FeedAssetsError. Other errors pass."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if not isinstance(error, OSError | EOFError) and library not in _LIBRARIES:
            raise
        raise FeedAssetsError(f"{masked(address)}: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error).strip()
    if isinstance(error, FileNotFoundError) and not re.search("bucket|container", text):
        return "there is no such file or folder"
    if text == "Failure":  # SFTP's word for all that it has no code for
        return "the server refused, with no reason. Its disk may be full, or a file and a folder may share a name"
    if not text:
        return "the server did not answer in time" if isinstance(error, TimeoutError) else "the server hung up"
    text = re.sub(r"\n\s*\S*↳\S*", ":", text)  # deltalake gives each deeper cause a line
    # SDKs append the whole response, and quote URLs whose query may be a signature.
    return re.sub(r'\?[^\s"]+', "", text.splitlines()[0]).rstrip(".: ")
