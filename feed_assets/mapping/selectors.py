"""A layout's paths, compiled for one set of namespace declarations, and the texts that they select."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from lxml import etree

from feed_assets.config import Column
from feed_assets.config.paths import NodePath, parse_path
from feed_assets.mapping.texts import SEPARATOR
from feed_assets.mapping.xml import Declarations

Element = etree._Element


class Names:
    """Compiles paths so that a prefix means what `namespaces` says, else what the document declares."""

    def __init__(self, configured: dict[str, str], declarations: Declarations, has_default: bool) -> None:
        self._declared: dict[str, list[str]] = {}
        for prefix, uri in declarations:
            self._declared.setdefault(prefix, []).append(uri)
        if "" in self._declared and not has_default:
            self._declared[""].append("")  # the root is outside the default namespace of its descendants
        self._declared |= {prefix: [uri] for prefix, uri in configured.items()}
        self._aliases: dict[str, str] = {}

    def lacks(self, path: NodePath) -> list[str]:
        return sorted(path.prefixes - self._declared.keys())

    def spell(self, path: NodePath) -> str:
        return path.respelled(self._name_test)

    def compile(self, xpath: str) -> Any:
        namespaces = {alias: uri for uri, alias in self._aliases.items()}
        return etree.XPath(xpath, namespaces=namespaces, smart_strings=False, regexp=False)

    def _name_test(self, name: str, is_attribute: bool) -> str:
        prefix, _, local = name.rpartition(":")
        if prefix == "xml" or (is_attribute and not prefix):
            return name
        uris = self._declared.get(prefix, [] if prefix else [""])
        if len(uris) == 1:
            return f"{self._aliases.setdefault(uris[0], f'n{len(self._aliases)}')}:{local}" if uris[0] else local
        # The prefix means different things in different places, so compare names as written, which is slower.
        return f"*[starts-with(name(), '{prefix}:')]" if local == "*" else f"*[name() = '{name}']"


class Selector:
    """One column's path."""

    def __init__(self, column: Column, names: Names) -> None:
        self.path = parse_path(column.path or ".")
        self._type = column.type
        self._names = names
        self._spelled = names.spell(self.path)
        self._dense = self._type.kind != "xml" and not self._type.is_list

    def of_row(self, row: Element) -> str | None:
        anchor = next(islice(chain([row], row.iterancestors()), self.path.up, None), None)
        return None if anchor is None else self.of_one(anchor)

    def of_one(self, element: Element) -> str | None:
        """The text for one row. An ancestor's path starts at that ancestor."""
        found = self._from_element(element)
        if isinstance(found, list):
            return self._joined(map(self._text, found)) if found else None
        if isinstance(found, float):
            return None if found != found else repr(found).removesuffix(".0")
        return str(found).lower() if isinstance(found, bool) else found or None

    def of_all(self, root: Element, rows: "RowSet") -> list[str | None]:
        """The text for each row. One XPath call for the whole column is many times faster than one a row."""
        steps = self.path.steps
        if not steps:
            return [self.of_one(row) for row in rows.elements]
        count = len(rows.elements)
        if self._dense and not rows.may_nest:
            # If every row has a node, and there are as many nodes as rows, then each has one.
            texts: list[Any] = rows.evaluate(f"%s/{self._nodes}", root)
            if len(texts) == count and set(map(type, texts)) == {str} and self._in_every(root, rows):
                return texts
            self._dense = False  # a column with gaps here will have them in the next document too
        return self._aligned(root, rows)

    @cached_property
    def _from_element(self) -> Any:
        return self._names.compile(self._spelled.removeprefix(".. / " * self.path.up))

    @cached_property
    def _nodes(self) -> str:
        return self._spelled if self.path.steps[-1][0] == "@" else f"{self._spelled}/node()"

    @cached_property
    def _first_node(self) -> str:
        return "/".join(step if step.strip() == "." else f"{step}[1]" for step in self._nodes.split("/"))

    def _in_every(self, root: Element, rows: "RowSet") -> bool:
        if self.path.steps[0][0] == "@":
            return True
        return bool(rows.evaluate(f"count(%s/{self._first_node})", root) == len(rows.elements))

    def _aligned(self, root: Element, rows: "RowSet") -> list[str | None]:
        """Find each match's row by climbing from it."""
        steps, spelled = self.path.steps, self._spelled
        if steps[-1][0] == "@":
            holders, _, attribute = spelled.rpartition("@")
            values = rows.evaluate(f"%s/{spelled}", root)
            owners = rows.evaluate(f"%s/{holders}self::*[@{attribute}]", root) if values else []
        else:
            owners = rows.evaluate(f"%s/{spelled}", root)
            plain = self._type.kind != "xml" and not any(map(len, owners))
            values = [owner.text or "" for owner in owners] if plain else list(map(self._text, owners))
        for _ in range(len(steps) - (steps[-1][0] in "@.")):
            owners = list(map(Element.getparent, owners))
        found = dict(zip(owners, values, strict=True))
        if len(found) < len(values):
            repeats: dict[Element, list[str]] = {}
            for owner, value in zip(owners, values, strict=True):
                repeats.setdefault(owner, []).append(value)
            found = {owner: self._joined(texts) for owner, texts in repeats.items()}
        return list(map(found.get, rows.elements))

    def _joined(self, texts: Iterable[str]) -> str:
        """An empty repeat is an item of a list, but no rival to a single value."""
        return SEPARATOR.join(texts if self._type.is_list else filter(None, texts))

    def _text(self, node: Any) -> str:
        if not isinstance(node, Element):
            return str(node)
        if self.path.own_text:
            return (node.text or "") + "".join(child.tail or "" for child in node)
        if self._type.kind == "xml":
            return etree.tostring(node, encoding="unicode", with_tail=False)
        # Run together, <a>1</a><b>2</b> would pass for the number 12.
        return ("" if self._type.kind == "varchar" else " ").join(node.itertext())


class RowSet:
    """The rows in hand, and an XPath that selects them. If rows may nest, it may select more."""

    def __init__(self, names: Names, xpath: str, may_nest: bool) -> None:
        self._xpath, self.may_nest = xpath, may_nest
        self.elements: Sequence[Element] = ()
        self._names = names
        self._compiled: dict[str, Any] = {}

    def evaluate(self, template: str, root: Element) -> Any:
        """Evaluate an XPath in which %s stands for these rows."""
        if template not in self._compiled:
            self._compiled[template] = self._names.compile(template.replace("%s", self._xpath, 1))
        return self._compiled[template](root)
