"""Choose each document's layout, and read many documents on several threads."""

import gc
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl
from lxml import etree

from feed_assets.config import Mapping, expand
from feed_assets.config.mapping import Layout
from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.mapping import xml
from feed_assets.mapping.document import DOCUMENT, LINE, Document, Rows
from feed_assets.mapping.elements import XmlReader
from feed_assets.mapping.table import Table
from feed_assets.mapping.tabular import file_type, read_table
from feed_assets.mapping.texts import Texts

_THREADS = min(os.cpu_count() or 1, 4)  # lxml parses without the GIL; the rest leaves more threads idle
_FEW, _BATCH = 8, 1_000


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Elements come and go by the million, in no cycles, and each wave would have Python search its whole heap."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Mapper:
    """A feed's mapping. `folder` is where the path of an `xsd` starts."""

    def __init__(self, mapping: Mapping, folder: Path) -> None:
        self._mapping, self._folder = mapping, folder
        self._layouts = mapping.all_layouts
        self._roots = [xml.local_name(layout.root_name or "") for layout in self._layouts]
        self._has_tables = not all(layout.is_xml for layout in self._layouts)
        for layout in self._layouts:
            self._schema(layout)

    @_collector_paused()
    def read(self, documents: Sequence[Document]) -> Rows:
        """The documents' rows. Bad data is reported in the result, and never raised."""
        if self._mapping.reader == "news":
            from feed_assets.mapping.extras import read_news

            return read_news(self._mapping, documents)
        count = len(documents)
        if count <= _FEW:
            return self._merged(self._read_batch(documents, range(count)))
        size = -(-count // (_THREADS * -(-count // (_THREADS * _BATCH))))
        batches = [range(start, min(start + size, count)) for start in range(0, count, size)]
        with ThreadPoolExecutor(_THREADS) as pool:
            return self._merged([*chain(*pool.map(lambda batch: self._read_batch(documents, batch), batches))])

    def _read_batch(self, documents: Sequence[Document], batch: range) -> list[Rows]:
        readers: dict[int, XmlReader] = {}
        tables: dict[int, Table] = {}
        report = Rows(pl.DataFrame())
        for index in batch:
            try:
                layout, texts = self._texts(documents[index], readers)
            except ConfigError:
                raise
            except FeedAssetsError as error:
                report.errors[index] = str(error)
                continue
            if layout not in tables:
                tables[layout] = Table(self._mapping, self._layouts[layout])
            tables[layout].add(index, texts)
            if texts.notes:
                report.notes[index] = texts.notes
        return [report, *(table.rows(documents) for table in tables.values())]

    def _texts(self, document: Document, readers: dict[int, XmlReader]) -> tuple[int, Texts]:
        if self._has_tables and (kind := file_type(document)) != "xml":
            errors = []
            for at, layout in enumerate(self._layouts):
                try:
                    if kind in layout.file:
                        return at, read_table(document, layout, kind)
                except FeedAssetsError as error:
                    errors.append(error)
            if errors:
                raise errors[0]
        trees = xml.grow(document)
        first = next(trees)
        at = self._layout_for(document, first.root)
        if at not in readers:
            readers[at] = XmlReader(self._layouts[at], self._schema(self._layouts[at]))
        try:
            return at, readers[at].read(document, first, trees)
        except etree.XPathError as error:
            raise document.error(f"a path cannot be evaluated: {error}.") from None

    def _layout_for(self, document: Document, root: etree._Element) -> int:
        name = xml.local_name(root.tag)
        for at, layout in enumerate(self._layouts):
            if layout.is_xml and self._roots[at] in ("", name):
                return at
        known = [f"<{layout.root_name}>" if layout.is_xml else " or ".join(layout.file) for layout in self._layouts]
        raise document.error(
            f"its root element is <{xml.written_name(root)}>, and this feed reads {' or '.join(known)}.",
            root.sourceline,
        )

    def _schema(self, layout: Layout) -> etree.XMLSchema | None:
        """A new one for each thread, since a schema keeps the errors of its last use."""
        if not layout.xsd or not layout.is_xml:
            return None
        try:
            return etree.XMLSchema(file=str(self._folder / expand(layout.xsd)))
        except etree.LxmlError as error:
            raise ConfigError(f"xsd: {layout.xsd} cannot be read as an XML Schema: {error}") from None

    def _merged(self, parts: list[Rows]) -> Rows:
        schema = {name: column.type.polars() for name, column in self._mapping.stored_columns.items()}
        frames = [part.frame for part in parts if part.frame.height]
        frame = (
            pl.concat(frames) if frames else pl.DataFrame(schema=schema | dict.fromkeys((DOCUMENT, LINE), pl.UInt32()))
        )
        rows = Rows(frame if frame[DOCUMENT].is_sorted() else frame.sort(DOCUMENT, maintain_order=True))
        for part in parts:
            rows.include(part)
        return rows
