"""Which element of a document is the row, and which paths lead from it to values."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree
from lxml.html.defs import tags

from feed_assets.mapping.xml import written_name

_NO_DATA = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/1998/namespace}")
_FEED_ITEMS = (["rss", "channel", "item"], ["RDF", "item"], ["feed", "entry"])
_LONGEST_TUPLE = 4


@dataclass(eq=False)
class Node:
    """All the elements that have one path."""

    name: str
    parent: "Node | None" = None
    children: dict[str, "Node"] = field(default_factory=dict)
    attributes: Counter[str] = field(default_factory=Counter)
    count: int = 0
    texts: int = 0  # how many have text of their own
    most: int = 0  # how many one parent has, at most
    own_values: set[int] = field(default_factory=set)  # a hash of each one's attributes and unrepeated texts

    def add(self, element: etree._Element) -> None:
        self.count += 1
        self.texts += bool(((element.text or "") + "".join(child.tail or "" for child in element)).strip())
        for key in element.keys():  # noqa: SIM118 (an element is not a dict)
            if not key.startswith(_NO_DATA) and not key.endswith("}parseType"):
                self.attributes[_attribute_name(element, key)] += 1
        names = list(map(written_name, element))
        repeats = Counter(names)
        for name, child in zip(names, element, strict=True):
            node = self.children.get(name) or self.children.setdefault(name, Node(name, self))
            node.most = max(node.most, repeats[name])
            node.add(child)
        if len(repeats) < len(names):
            single = (child.text for name, child in zip(names, element, strict=True) if repeats[name] == 1)
            self.own_values.add(hash((*element.values(), *single)))

    @property
    def lineage(self) -> list["Node"]:
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def path(self) -> str:
        return "".join(f"/{node.name}" for node in self.lineage)

    @property
    def is_feed_item(self) -> bool:
        return [node.name.rpartition(":")[2] for node in self.lineage] in _FEED_ITEMS

    @property
    def is_prose(self) -> bool:
        """Text with markup in it, as in a paragraph, which is one value."""
        names = self.children.keys()
        return bool(self.parent and names and names <= tags and (self.texts or names <= {"div", "p"}))

    @property
    def is_tuple(self) -> bool:
        """The two sides of a rate, say: always as many, in parents that nothing else tells apart."""
        parent = self.parent
        if not parent or not 1 < self.most <= _LONGEST_TUPLE or self.count != self.most * parent.count:
            return False
        return len(parent.own_values) * 2 < parent.count

    @property
    def repeats(self) -> bool:
        return self.most > 1 and not self.is_tuple

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in () if self.is_prose else self.children.values():
            yield from child.walk()

    def values(self) -> int:
        """How many values would be in scalar columns, were this the row."""
        below = sum(child.values() for child in self.children.values() if not child.repeats)
        return self.texts + self.attributes.total() + below


@dataclass(frozen=True)
class Field:
    path: str
    words: tuple[str, ...]  # the names that lead to it, the last of which names its column
    up: int = 0  # how far above the row it starts
    is_list: bool = False
    is_optional: bool = False
    is_prose: bool = False
    of_document: bool = False  # it has one value in the whole document


def best_row(root: Node) -> Node:
    """The repeating element that holds the most values, or the root if there is none."""
    repeating = [node for node in root.walk() if node.repeats or node.is_feed_item]
    row = max(repeating, key=lambda n: (n.is_feed_item, n.values() > n.count, n.values()), default=root)
    if row is not root and len(row.children) == 1 and not row.texts:
        # A series of one observation will have more in another document.
        (only,) = row.children.values()
        if only.attributes and not only.children and only.count == row.count:
            return only
    return row


def fields(row: Node) -> Iterator[Field]:
    """Every value of a row, then those of its ancestors, nearest first."""
    lineage = row.lineage
    for up, node in enumerate(reversed(lineage)):
        above = lineage[: len(lineage) - up]
        of_document = up > 0 and all(each.most <= 1 for each in above)
        start = (node.path,) if up == len(lineage) - 1 and up else ("..",) * up
        for steps, words, is_list, count, is_prose in _below(node, lineage[-up] if up else None):
            if not (up and (is_list or not steps)):
                path = "/".join((*start, *steps)) or ("text()" if node.children and not is_prose else ".")
                yield Field(path, words, up, is_list, count < node.count, is_prose, of_document)


def _below(node: Node, skip: Node | None) -> Iterator[tuple[tuple[str, ...], tuple[str, ...], bool, int, bool]]:
    """For each value: its steps, its words, whether it repeats, how often it occurs, and whether it is prose."""
    if node.texts or not (node.children or node.attributes):
        yield (), (node.name,), False, node.count, node.is_prose
    for name, count in node.attributes.items():
        yield (f"@{name}",), (node.name, f"@{name}"), False, count, False
    for child in () if node.is_prose and not skip else node.children.values():
        if child is skip:
            continue
        for number in range(1, child.most + 1) if child.is_tuple else [0]:
            step = f"{child.name}[{number}]" if number else child.name
            for steps, words, is_list, count, is_prose in _below(child, None):
                numbered = (*words[:-1], f"{words[-1]}_{number}") if number else words
                yield (step, *steps), (node.name, *numbered), is_list or child.repeats, count, is_prose


def _attribute_name(element: etree._Element, key: str) -> str:
    if not key.startswith("{"):
        return key
    uri, _, name = key[1:].partition("}")
    return next(f"{prefix}:{name}" for prefix, each in element.nsmap.items() if prefix and each == uri)
