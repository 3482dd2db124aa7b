"""From documents to one frame."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any

import polars as pl

from feed_assets.config import ColumnType
from feed_assets.errors import FeedAssetsError
from feed_assets.mapping.document import DOCUMENT, LINE, Document, Rows, shown
from feed_assets.mapping.news.dates import moments
from feed_assets.mapping.news.formats import items_of
from feed_assets.mapping.news.identity import identify
from feed_assets.mapping.news.item import Item, NotAFeed

Extra = Callable[[int, list[Any]], None]

_BATCH = 200  # documents to a frame: enough to hide what a frame costs, few enough to bound memory
_TEXTS = ("id", "title", "link", "published", "updated", "author", "summary", "content")


def read(documents: Sequence[Document], extra: Extra | None = None) -> Rows:
    """Every item of every good document. `extra` is shown each one's item elements (None for JSON)."""
    everything = range(len(documents))
    size = min(_BATCH, max(8, (len(documents) + 1) // 2))
    batches = [everything[start : start + size] for start in everything[::size]] or [everything]
    read_batch = partial(_read_batch, documents, extra)
    if extra or len(batches) == 1:  # `extra` is called in order, and from the caller's thread
        parts = list(map(read_batch, batches))
    else:
        with ThreadPoolExecutor(2) as pool:  # lxml parses without the GIL, while the other reads items
            parts = list(pool.map(read_batch, batches))
    return Rows(
        pl.concat(part.frame for part in parts),
        errors={index: error for part in parts for index, error in part.errors.items()},
        notes={index: notes for part in parts for index, notes in part.notes.items()},
    )


def _read_batch(documents: Sequence[Document], extra: Extra | None, batch: range) -> Rows:
    items: list[Item] = []
    owners: list[int] = []
    errors, notes = {}, {}
    for index in batch:
        try:
            found, notes[index] = items_of(documents[index])
            identify(found)
        except (NotAFeed, RecursionError) as cause:
            reason = cause if isinstance(cause, NotAFeed) else "is nested too deeply."
            errors[index] = f"{documents[index].source}: it {reason}"
            continue
        except FeedAssetsError as unreadable:
            errors[index] = str(unreadable)
            continue
        if extra:
            extra(index, [None if isinstance(item.node, dict) else item.node for item in found])
        for item in found:
            item.node = None  # frees the tree
        items += found
        owners += [index] * len(found)
    frame = _frame(items, pl.Series(owners, dtype=pl.UInt32), documents[batch.start : batch.stop], batch.start)
    unread = frame["published"].is_null() & frame["published_text"].is_not_null()
    for index, text in dict(frame[DOCUMENT, "published_text"].filter(unread).iter_rows()).items():
        notes[index].append(f"left null a date that cannot be read: {shown(text)}")
    named = {at: [f"{documents[at].source}: {note}" for note in some] for at, some in notes.items() if some}
    return Rows(frame, errors=errors, notes=named)


def _frame(items: list[Item], owners: pl.Series, documents: Sequence[Document], first: int) -> pl.DataFrame:
    texts = {name: pl.Series(list(map(attrgetter(name), items)), dtype=pl.String) for name in _TEXTS}
    dates = moments(pl.concat([texts["published"], texts["updated"]]))
    published, updated = dates[: len(items)], dates[len(items) :]
    position = owners - first
    return pl.DataFrame(
        {
            "feed_url": pl.Series([each.source for each in documents], dtype=pl.String).gather(position),
            "id": texts["id"],
            "title": pl.Series([" ".join((item.title or "").split()) or None for item in items], dtype=pl.String),
            "link": texts["link"],
            "published": published.fill_null(updated),
            "updated": updated,
            "published_text": texts["published"].fill_null(texts["updated"]),
            "author": texts["author"],
            "summary": texts["summary"],
            "content": texts["content"],
            "categories": _lists([item.categories for item in items], "varchar"),
            "enclosures": _lists([item.enclosures for item in items], "enclosure"),
            "first_seen": pl.Series([each.received for each in documents], dtype=dates.dtype).gather(position),
            DOCUMENT: owners,
            LINE: pl.Series([item.line for item in items], dtype=pl.UInt32),
        }
    )


def _lists(values: list[list[Any]], kind: str) -> pl.Series:
    """Polars builds nested values many times faster from JSON than from Python's lists."""
    column = pl.List(ColumnType(kind, is_list=True).polars())
    lists: pl.Series = pl.Series([json.dumps(values)]).str.json_decode(column)[0]
    return lists
