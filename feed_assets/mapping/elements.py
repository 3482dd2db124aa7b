"""Read an XML layout: find the rows of a tree, whole or growing, and take their texts."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import polars as pl
from lxml import etree

from feed_assets.config.mapping import Layout
from feed_assets.config.paths import NodePath, parse_path
from feed_assets.mapping.document import Document, shown
from feed_assets.mapping.nearest import SAMPLE, RealPaths, no_rows
from feed_assets.mapping.pruning import Pruner, last_branch
from feed_assets.mapping.selectors import Element, Names, Selector, child_texts
from feed_assets.mapping.texts import Texts, Values
from feed_assets.mapping.xml import Declarations, Tree

_WIDE = 8  # with this many columns of children, one pass over them all is the quicker way
Runs = deque[tuple[Element | None, int]]  # where a path starts, and for how many successive rows


class _Compiled:
    def __init__(self, layout: Layout, rows: NodePath, declarations: Declarations, has_default: bool) -> None:
        self.names = Names(layout.namespaces, declarations, has_default)
        spelled = self.names.spell(rows)
        self.rows = self.names.compile(spelled)
        self.selectors = {name: Selector(c, self.names, spelled) for name, c in layout.columns.items() if c.path}
        children = {selector.child: selector for selector in self.selectors.values() if selector.child}
        self.children: dict[Any, Selector] = children if len(children) >= _WIDE else {}


class XmlReader:
    """Reads documents of one layout, in one thread."""

    def __init__(self, layout: Layout, schema: etree.XMLSchema | None) -> None:
        self._layout, self._schema = layout, schema
        self._rows = parse_path(layout.rows or "/*")
        self._paths = {name: parse_path(column.path) for name, column in layout.columns.items() if column.path}
        self._outer = [name for name, path in self._paths.items() if path.scope in ("ancestor", "document")]
        self._expected = [name for name in self._paths if layout.columns[name].default is None]
        self._pruner = Pruner(self._rows, self._paths.values())
        self._compiled: dict[tuple[Declarations, bool], _Compiled] = {}

    def read(self, document: Document, tree: Tree, later: Iterator[Tree]) -> Texts:
        """The texts of a document's first tree, and of those that it grows into."""
        if not (tree.complete or (self._pruner.is_safe and self._schema is None)):
            *_, tree = later
        if not tree.complete:
            return self._stream(document, tree, later)
        if self._schema is not None and not self._schema.validate(tree.root):
            first = self._schema.error_log[0]
            raise document.error(f"it fails {self._layout.xsd}: {shown(first.message, 300)}.", first.line)
        compiled = self._for(tree)
        rows = compiled.rows(tree.root)
        if not self._rows.steps and not (isinstance(rows, list) and all(map(etree.iselement, rows))):
            raise document.error(f"rows: {self._rows.written} leads to values, not to elements.")
        if not rows:
            raise document.error(no_rows(self._rows, tree.root), tree.root.sourceline)
        columns = self._columns(compiled, tree.root, rows, {name: deque() for name in self._outer}, [])
        texts = Texts(len(rows), [row.sourceline for row in rows], {**columns})
        if unmatched := _unmatched(self._expected, columns):
            texts.notes = self._explain(document, unmatched, self._real(tree.root, rows, unmatched), compiled)
        return texts

    @property
    def met_markup(self) -> bool:
        return any(each.met_markup for compiled in self._compiled.values() for each in compiled.selectors.values())

    def _stream(self, document: Document, tree: Tree, later: Iterator[Tree]) -> Texts:
        count, lines, values = 0, Values(pl.UInt32), {name: Values() for name in self._paths}
        waiting: dict[str, Runs] = {name: deque() for name in self._outer}
        unmatched, real = self._expected, None
        while True:
            root, compiled = tree.root, self._for(tree)
            unfinished = [] if tree.complete else last_branch(root)
            rows = compiled.rows(root)
            candidates = rows if "//" in self._rows.xpath else rows[-1:]  # only then can rows hold rows
            open_row = next((element for element in unfinished if element in candidates), None)
            if open_row is not None:
                del rows[-1 if rows[-1] is open_row else rows.index(open_row) :]
            columns = self._columns(compiled, root, rows, waiting, unfinished)
            count += len(rows)
            lines.extend([row.sourceline for row in rows])
            for name, texts in columns.items():
                values[name].extend(texts)
            unmatched = _unmatched(unmatched, columns)
            if rows and unmatched and not real:
                real = self._real(root, rows, unmatched)
            if tree.complete:
                break
            del rows, candidates  # lxml frees an element at once only if Python has let go of it
            self._pruner.prune(unfinished, open_row, has_rows=count > 0)
            for row in compiled.rows(root):  # those that stood among elements that must stay
                if row is open_row:
                    break
                row.getparent().remove(row)
            # What must stay is searched again each time, so the more of it there is, the more is parsed first.
            *_, tree = islice(later, 1 + sum(map(len, unfinished)) // 1_000)
        if not count:
            raise document.error(no_rows(self._rows, root), root.sourceline)
        return Texts(count, lines, {**values}, self._explain(document, unmatched, real, compiled) if real else [])

    def _for(self, tree: Tree) -> _Compiled:
        key = (tree.declarations, None in tree.root.nsmap)
        if key not in self._compiled:
            self._compiled[key] = _Compiled(self._layout, self._rows, *key)
        return self._compiled[key]

    def _columns(
        self,
        compiled: _Compiled,
        root: Element,
        rows: list[Element],
        waiting: dict[str, Runs],
        unfinished: list[Element],
    ) -> dict[str, list[str | None]]:
        """Each column's next texts. Those from an unfinished ancestor wait, as they may be yet to come."""
        children = child_texts(rows, compiled.children) if compiled.children else {}
        columns = {}
        for name, selector in compiled.selectors.items():
            if name not in waiting:
                is_read = children and compiled.children.get(selector.child) is selector
                columns[name] = children[selector.child] if is_read else selector.of_rows(root, rows)
                continue
            runs, columns[name] = waiting[name], []
            runs += _runs(selector.path, root, rows)
            last, text = None, None
            while runs and runs[0][0] not in unfinished:
                anchor, count = runs.popleft()
                if anchor is not last:
                    last, text = anchor, None if anchor is None else selector.of_anchor(anchor)
                columns[name] += [text] * count
        return columns

    def _real(self, root: Element, rows: list[Element], unmatched: list[str]) -> RealPaths:
        return RealPaths(root, rows[:SAMPLE], [self._paths[name] for name in unmatched])

    def _explain(self, document: Document, unmatched: list[str], real: RealPaths, compiled: _Compiled) -> list[str]:
        notes = []
        for name in unmatched:
            required = self._layout.columns[name].required
            note, is_mistake = real.explain(name, self._paths[name], self._paths.values(), compiled.names)
            is_mistake |= len(unmatched) == len(self._paths)  # such as an error message in place of the data
            if required or (is_mistake and required is None):
                raise document.error(note + ("" if required else " If it is optional, say required: false."), real.line)
            notes.append(f"{document.source}: {note}")
        return notes


def _unmatched(names: list[str], columns: dict[str, list[str | None]]) -> list[str]:
    return [name for name in names if not any(columns[name]) and "" not in columns[name]]


def _runs(path: NodePath, root: Element, rows: list[Element]) -> list[tuple[Element | None, int]]:
    if path.scope == "document":
        return [(root, len(rows))]
    runs = [(parent, len(list(run))) for parent, run in groupby(rows, Element.getparent)]
    for _ in range(path.up - 1):
        runs = [(None if anchor is None else anchor.getparent(), count) for anchor, count in runs]
    return runs
