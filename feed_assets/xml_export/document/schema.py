"""Check a document against an XSD as it streams past, so that a failure can name its row."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from lxml import etree

from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.storage import explained, locate


class Unfit(FeedAssetsError):
    """A document fails its check."""


def load_schema(address: str, folder: Path) -> etree.XMLSchema:
    fs, path = locate(address, folder)
    try:
        with explained(address):
            content = fs.cat_file(path)
        return etree.XMLSchema(etree.fromstring(content, etree.XMLParser(resolve_entities=False), base_url=path))
    except (FeedAssetsError, etree.LxmlError) as error:
        raise ConfigError(f"The xsd cannot be used: {error}") from None


class Census:
    """A parser target that builds no tree, and counts the elements at each depth."""

    def __init__(self) -> None:
        self.depth = 0
        self.counts: Counter[int] = Counter()

    def start(self, tag: str, attributes: object) -> None:
        self.counts[self.depth] += 1
        self.depth += 1

    def end(self, tag: str) -> None:
        self.depth -= 1

    def close(self) -> None:
        pass


class Validator:
    """With no schema, checks only that the document is well-formed."""

    def __init__(self, schema: etree.XMLSchema | None, failure: str, frame: tuple[bytes, bytes] = (b"", b"")) -> None:
        """`frame` is the text before the first row and after the last."""
        self.census = Census()
        target: Any = self.census  # lxml needs only some of the methods that its stubs ask for
        self._parser = etree.XMLParser(schema=schema, target=target, resolve_entities=False, huge_tree=True)
        self._schema, self._failure, self._frame = schema, failure, frame

    def feed(self, text: bytes, row: int | None = None, last: bool = False) -> None:
        try:
            self._parser.feed(text)
            if last:
                self._parser.close()
            problems = [entry.message for entry in self._parser.feed_error_log.filter_from_errors()]
        except etree.XMLSyntaxError as error:
            problems = [error.msg]
        if problems:
            what, where = (f"Row {row}", self._place(text, problems[0])) if row else ("The document", "")
            hint = " Check `root`, `row` and `namespaces`." * problems[0].endswith("the validation root.")
            raise Unfit(f"{what} {self._failure}{where}: {problems[0]}{hint}")

    def _place(self, row: bytes, problem: str) -> str:
        """A streaming check has no paths, so the row is checked again as a tree, by itself."""
        start, end = self._frame
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
        with suppress(etree.XMLSyntaxError):
            root = etree.fromstring(start + row.removeprefix(start.lstrip()) + end, parser)
            if self._schema and not self._schema.validate(root):
                for entry in self._schema.error_log:
                    if entry.message == problem and entry.path:
                        # Its prefixes are the document's, which may be declared anywhere.
                        found = root.xpath(re.sub(r"[^/]+:[^/[]+", r"*[name()='\g<0>']", entry.path))
                        return f" at {_path(found[0])}{_around(found[0])}" if found else ""
        return ""


def _around(element: etree._Element) -> str:
    """The markup of the record that holds it, by which a user can find its row."""
    parent = element.getparent()
    record = element if parent is None or parent.getparent() is None or len(element) or element.attrib else parent
    text = re.sub(r' xmlns(:\w+)?="[^"]*"', "", etree.tostring(record, encoding="unicode", with_tail=False))
    return f", in {' '.join(text[:200].split())}{'…' * (len(text) > 200)}"


def _path(element: etree._Element) -> str:
    """With names, where lxml's own has `*` for each in a default namespace."""
    parent = element.getparent()
    alike = [element] if parent is None else list(parent.iterchildren(etree.QName(element)))
    position = f"[{alike.index(element) + 1}]" if alike[1:] else ""
    return f"{'' if parent is None else _path(parent)}/{etree.QName(element).localname}{position}"
