"""Delete the finished parts of a growing tree, so that a large document takes little memory."""

from collections.abc import Iterable

from feed_assets.config.paths import NodePath
from feed_assets.mapping.nearest import SAMPLE
from feed_assets.mapping.selectors import Element
from feed_assets.mapping.xml import local_name


class Pruner:
    """Knows what a layout's paths will still need from outside the rows."""

    def __init__(self, rows: NodePath, paths: Iterable[NodePath]) -> None:
        outer = [path for path in paths if path.scope != "row"]
        self._kept = [f"{{*}}{local_name(name)}" for path in outer for name in path.names]
        self._whole = {local_name(path.names[-1]) for path in outer if path.names and "@" not in path.xpath}
        self.is_safe = rows.is_decided_by_tags and all(_outlives(rows, path) for path in outer)

    def prune(self, unfinished: list[Element], open_row: Element | None, has_rows: bool) -> None:
        for parent in unfinished:
            if parent is open_row or local_name(parent.tag) in self._whole:
                break
            kept = parent.iterchildren(*self._kept, reversed=True) if self._kept else iter(())
            last_kept = next((child for child in kept if child.getnext() is not None), None)
            # Until a row is found the first children stay, so that an error can name the nearest real path.
            start = max(0 if last_kept is None else parent.index(last_kept) + 1, 0 if has_rows else SAMPLE)
            del parent[start:-1]


def last_branch(root: Element) -> list[Element]:
    """The elements that the parser may not have closed yet."""
    branch = [root]
    while (last := next(reversed(branch[-1]), None)) is not None:
        branch.append(last)
    return branch


def _outlives(rows: NodePath, path: NodePath) -> bool:
    """Whether a path from outside the row is sure to give the same text once the rows are deleted."""
    if not path.steps:
        return path.scope == "document" and "/" not in path.xpath  # a constant
    *ancestors, row = map(local_name, rows.names)
    names = list(map(local_name, path.names))
    if path.steps[-1][0] == "@":
        return row not in names
    # An element's text includes that of the rows inside it.
    is_root = path.scope == "document" and len(names) == 1
    return bool(names) and not is_root and "//" not in rows.xpath and row not in names and names[-1] not in ancestors
