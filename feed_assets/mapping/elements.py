"""Read an XML layout: find the rows of a growing tree, take their texts, and let go of what is done."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import polars as pl
from lxml import etree

from feed_assets.config.mapping import Layout
from feed_assets.config.paths import NodePath, parse_path
from feed_assets.mapping.document import Document, shown
from feed_assets.mapping.nearest import SAMPLE, RealPaths, no_rows
from feed_assets.mapping.selectors import Element, Names, RowSet, Selector
from feed_assets.mapping.texts import Texts, Values
from feed_assets.mapping.xml import Declarations, Tree

_LINE = attrgetter("sourceline")


class _Compiled:
    def __init__(self, layout: Layout, rows: NodePath, declarations: Declarations, has_default: bool) -> None:
        self.names = Names(layout.namespaces, declarations, has_default)
        self.selectors = {name: Selector(c, self.names) for name, c in layout.columns.items() if c.path}
        spelled = self.names.spell(rows)
        may_nest = not (rows.steps or rows.is_decided_by_tags) or "//" in rows.xpath
        self.all_rows = RowSet(self.names, f"({spelled})", may_nest)
        self.but_last = RowSet(self.names, f"({spelled})[position() < last()]", may_nest)


class XmlReader:
    """Reads documents of one layout, in one thread."""

    def __init__(self, layout: Layout, schema: etree.XMLSchema | None) -> None:
        self._layout, self._schema = layout, schema
        self._rows = parse_path(layout.rows or "/*")
        self._paths = {name: parse_path(c.path) for name, c in layout.columns.items() if c.path}
        self._compiled: dict[tuple[Declarations, bool], _Compiled] = {}
        outer = [path for path in self._paths.values() if path.scope != "row"]
        self._kept = {_local(name) for path in outer for name in path.names}
        self._wanted_whole = {
            _local(path.names[-1]) for path in outer if path.steps and "@" not in path.xpath if path.names
        }
        self._streams = schema is None and self._rows.is_decided_by_tags and all(map(self._outlives_rows, outer))

    def _outlives_rows(self, path: NodePath) -> bool:
        """Whether a path from outside the row gives the same text once rows are deleted."""
        if not path.steps or path.steps == (".",):
            return path.scope == "document" and not path.names and "/" not in path.xpath
        *ancestors, row = map(_local, self._rows.names)
        names = list(map(_local, path.names))
        may_hold_rows = "//" in self._rows.xpath or len(names) == (path.scope == "document")
        if "@" not in path.xpath and (names[-1] in ancestors or (may_hold_rows and len(names) == 1)):
            return False
        return row not in names

    def read(self, document: Document, trees: Iterator[Tree]) -> Texts:
        count, lines = 0, Values(pl.UInt32)
        columns = {name: Values() for name in self._paths}
        waiting: dict[str, deque[tuple[Element | None, int]]] = {
            name: deque() for name, path in self._paths.items() if path.scope in ("ancestor", "document")
        }
        unmatched, real = set(self._paths), None
        for tree in trees:
            if not (tree.complete or self._streams):
                continue
            root, compiled = tree.root, self._for(tree)
            self._validate(document, root)
            unfinished = [] if tree.complete else _last_branch(root)
            rows, open_row = self._finished_rows(document, compiled, root, unfinished)
            count += len(rows.elements)
            lines.extend(list(map(_LINE, rows.elements)))
            for name, selector in compiled.selectors.items():
                if name in waiting:
                    waiting[name] += _anchors(selector.path, root, rows.elements)
                    texts = _settled(selector, waiting[name], unfinished)
                else:
                    texts = selector.of_all(root, rows) if rows.elements else []
                columns[name].extend(texts)
                if name in unmatched and texts.count(None) < len(texts):
                    unmatched.remove(name)
            if real is None and rows.elements and any(self._is_expected(name) for name in unmatched):
                real = RealPaths(root, rows.elements[:SAMPLE], [self._paths[name] for name in unmatched])
            rows.elements = ()
            if not tree.complete:
                self._prune(compiled, unfinished, open_row, bool(count))
        if not count:
            raise document.error(no_rows(self._rows, root), root.sourceline)
        notes = []
        for name in filter(self._is_expected, sorted(unmatched)):
            assert real is not None
            column, others = self._layout.columns[name], self._paths.values()
            note, is_mistake = real.explain(name, self._paths[name], others, compiled.names)
            if column.required or (is_mistake and column.required is None):
                way_out = "" if column.required else " If it is optional, say required: false."
                raise document.error(note + way_out, real.line)
            notes.append(f"{document.source}: {note}")
        return Texts(count, lines, dict(columns), notes)

    def _is_expected(self, name: str) -> bool:
        return self._layout.columns[name].default is None

    def _for(self, tree: Tree) -> _Compiled:
        key = (tree.declarations, None in tree.root.nsmap)
        if key not in self._compiled:
            self._compiled[key] = _Compiled(self._layout, self._rows, *key)
        return self._compiled[key]

    def _validate(self, document: Document, root: Element) -> None:
        if self._schema is not None and not self._schema.validate(root):
            first = self._schema.error_log[0]
            raise document.error(f"it fails {self._layout.xsd}: {shown(first.message, 300)}.", first.line)

    def _finished_rows(
        self, document: Document, compiled: _Compiled, root: Element, unfinished: list[Element]
    ) -> tuple[RowSet, Element | None]:
        """The rows that the parser has left behind, and the outermost that it may still be in."""
        rows = compiled.all_rows
        found = rows.evaluate("%s", root)
        if not self._rows.steps and not (isinstance(found, list) and all(map(etree.iselement, found))):
            raise document.error(f"rows: {self._rows.written} leads to values, not to elements.")
        candidates = found if rows.may_nest else found[-1:]
        open_row = next((element for element in unfinished if element in candidates), None)
        if open_row is not None:
            rows = compiled.but_last
            del found[found.index(open_row) if rows.may_nest else -1 :]
        rows.elements = found
        return rows, open_row

    def _prune(self, compiled: _Compiled, unfinished: list[Element], open_row: Element | None, has_rows: bool) -> None:
        """Delete what is finished, but for elements that a path from outside the row names."""
        kept = [f"{{*}}{name}" for name in self._kept]
        for parent in unfinished:
            if parent is open_row or _local(str(parent.tag)) in self._wanted_whole:
                break
            keep = [child for child in parent.iterchildren(*kept) if child.getnext() is not None] if kept else []
            # Until a row is found, the first children stay, for an error to name the nearest real path.
            start = max(parent.index(keep[-1]) + 1 if keep else 0, 0 if has_rows else SAMPLE)
            del parent[start:-1]
        for row in compiled.all_rows.evaluate("%s", unfinished[0]):
            if row is open_row:
                break
            row.getparent().remove(row)


def _local(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]


def _last_branch(root: Element) -> list[Element]:
    """The elements that the parser may not have closed."""
    branch = [root]
    while (last := next(reversed(branch[-1]), None)) is not None:
        branch.append(last)
    return branch


def _anchors(path: NodePath, root: Element, rows: Sequence[Element]) -> list[tuple[Element | None, int]]:
    """The element at which the path starts for each run of rows, and the run's length."""
    if path.scope == "document":
        return [(root, len(rows))] if rows else []
    runs = [(parent, len(list(run))) for parent, run in groupby(rows, Element.getparent)]
    for _ in range(path.up - 1):
        runs = [(None if anchor is None else anchor.getparent(), count) for anchor, count in runs]
    return runs


def _settled(
    selector: Selector, waiting: deque[tuple[Element | None, int]], unfinished: list[Element]
) -> list[str | None]:
    """The texts of the runs whose anchor is closed: until then, its value may be yet to come."""
    texts: list[str | None] = []
    last, text = None, None
    while waiting and waiting[0][0] not in unfinished:
        anchor, count = waiting.popleft()
        if anchor is not last:
            last, text = anchor, None if anchor is None else selector.of_one(anchor)
        texts += [text] * count
    return texts
