"""What goes into a mapping, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import IO

import polars as pl

DOCUMENT = "__document"  # a row's document, as its position among those read (UInt32)
LINE = "__line"  # the line on which the row starts (UInt32, null if unknown)


@dataclass(frozen=True)
class Document:
    source: str  # its address, as messages name it; for news, also `feed_url`
    content: bytes | Callable[[], IO[bytes]]  # a large one is opened, perhaps more than once, and streamed
    received: datetime | None = None
    base_url: str | None = None  # where it was served from, after redirects
    content_type: str | None = None


@dataclass(frozen=True)
class BadRow:
    """A row with a value that does not fit its column."""

    document: int
    line: int | None
    day: date | None  # None if the feed has no date column
    column: str
    value: str | None
    reason: str  # completes the sentence "<source>, line 7, column x: 'n/a' …"
    row: dict[str, str | None]  # each column's text


@dataclass
class Rows:
    """The rows of several documents, in document order."""

    frame: pl.DataFrame  # the stored columns, then DOCUMENT and LINE; bad rows and bad documents are left out
    bad_rows: list[BadRow] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)  # why a document is bad, naming its source
    notes: dict[int, list[str]] = field(default_factory=dict)  # repairs made, and paths that matched nothing
