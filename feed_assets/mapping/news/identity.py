"""Which row an item is.

This rule is part of the stored format (docs/news.md): any change to it duplicates users' rows.
It hashes what the publisher wrote, so that reading dates, titles or links better changes no id.
"""

import json
from collections import defaultdict
from hashlib import sha256
from typing import Any

from feed_assets.mapping.news.item import Item

_HEADLINE = {"title", "link", "url", "pubdate", "published", "issued", "date", "date_published"}
_BODY = {"description", "summary", "content", "encoded", "content_html", "content_text", "enclosure"}


def identify(items: list[Item]) -> None:
    """Give each item an id that only its exact copies share."""
    for item in items:
        if not item.id:
            item.id = _digest(item.node, _HEADLINE | _BODY)
    if len({item.id for item in items}) == len(items):
        return
    # Every item of a clash gets a suffix. Were one to keep the bare id, its successor would take
    # that id over when it left the feed, and overwrite it.
    for names in (_HEADLINE, None):
        sharing = defaultdict(list)
        for item in items:
            sharing[item.id].append(item)
        for group in sharing.values():
            if len(group) > 1 and len({_digest(item.node, None) for item in group}) > 1:
                for item in group:
                    item.id = f"{item.id}#{_digest(item.node, names)}"


def _digest(node: Any, names: set[str] | None) -> str:
    """A hash of an item's fields with these names, or of the whole item."""
    fields: Any
    if isinstance(node, dict):
        fields = {name: value for name, value in node.items() if not names or name in names}
    elif names:
        fields = [_written(child) for child in node if child.tag.rpartition("}")[2].lower() in names]
    else:
        fields = _written(node)
    return sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]


def _written(element: Any) -> list[Any]:
    inside = [[_written(child), (child.tail or "").split()] for child in element]
    return [element.tag.rpartition("}")[2], dict(element.attrib), (element.text or "").split(), inside]
