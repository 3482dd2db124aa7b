"""Which row an item is.

This rule is part of the stored format (docs/news.md): any change to it duplicates users' rows.
It reads only what the publisher wrote, so that reading dates or titles better changes no id.
"""

import json
from collections import defaultdict
from hashlib import sha256
from typing import Any

from feed_assets.mapping.news.item import Item


def identify(items: list[Item]) -> None:
    """Give each item an id that only its exact copies share."""
    for item in items:
        if not item.id:
            item.id = _digest(_headline(item), item.summary, item.content)
    if len({item.id for item in items}) == len(items):
        return
    # Every item of a clash gets a suffix. Were one to keep the bare id, its successor would take
    # that id over when it left the feed, and overwrite it.
    for describe in (_headline, _whole):
        sharing = defaultdict(list)
        for item in items:
            sharing[item.id].append(item)
        for group in sharing.values():
            if len(group) > 1 and len({_digest(_whole(item)) for item in group}) > 1:
                for item in group:
                    item.id = f"{item.id}#{_digest(describe(item))}"


def _headline(item: Item) -> list[str | None]:
    """What an edit to an item's text leaves alone."""
    return [item.title, item.link, item.published]


def _whole(item: Item) -> Any:
    if isinstance(item.node, dict):
        return item.node
    return [
        (part.tag, dict(part.attrib), (part.text or "").strip(), len(part))
        + (() if part is item.node else ((part.tail or "").strip(),))
        for part in item.node.iter()
    ]


def _digest(*values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
