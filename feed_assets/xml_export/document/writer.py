"""The one writer: batches of rows in, checked and encoded files out, in bounded memory."""

import codecs
import hashlib
from collections import deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path

import pyarrow as pa

from feed_assets.config import XmlOptions
from feed_assets.errors import FeedAssetsError
from feed_assets.storage import masked
from feed_assets.xml_export.document.columns import BATCH_ROWS
from feed_assets.xml_export.document.files import publish
from feed_assets.xml_export.document.render import DATA_END, DATA_START, Renderer, has_data, no_text
from feed_assets.xml_export.document.schema import Unfit, Validator, load_schema
from feed_assets.xml_export.document.shape import Element, Repeat, Shape
from feed_assets.xml_export.document.values import BadValue, utf8

_BATCH_BYTES = 1 << 20
_THREADS = 2
_PREVIEW = 1500


@dataclass
class Written:
    files: list[str] = field(default_factory=list)
    rows: int = 0  # as queried
    rows_in_file: int | None = None  # start tags counted in the text; None where other tags look the same
    changed: bool = False
    size: int = 0
    columns: list[tuple[str, str]] = field(default_factory=list)
    preview: str = ""
    fingerprint: str = ""  # of its address and content, if the writer was given `sent`


class _SentAlready(Exception):
    """Abandons a file at its last byte, before it is published."""


class Layout:
    """What all documents of one shape have in common."""

    def __init__(self, shape: Shape, options: XmlOptions) -> None:
        self.shape, self._renderer = shape, Renderer(options)
        self.margin = "\n" if options.indent and (shape.root or no_text(shape.nodes)) else ""
        self.start, self.end = (text.encode() for text in self._renderer.frame(shape, self.margin))
        self.has_data = has_data(shape)
        nodes = [node for node in shape.walk() if not isinstance(node, Repeat)]
        for node in nodes:
            if node.name.encode(options.encoding, "replace").decode(options.encoding) != node.name:
                raise FeedAssetsError(f"The name {node.name!r} cannot be written in {options.encoding}.")
        others = [node.name for node in nodes if isinstance(node, Element) and node is not shape.root]
        free = any(getattr(node, "kind", "") in ("xml", "comment", "instruction") for node in nodes)
        ends = ">/ " if sum(name.startswith(shape.row) for name in others) > 1 else [""]
        countable = others.count(shape.row) == 1 and not free
        self.row_tags = [f"<{shape.row}{end}".encode() for end in ends] if countable else []

    def rows(self, batch: pa.RecordBatch, first: pa.Array) -> pa.Array:
        """Each row's text; `first` marks the rows that start a document."""
        return self._renderer.rows(self.shape, batch.columns, first, self.margin)

    def stream(self, batches: Iterable[pa.RecordBatch], row: int) -> Iterator[pa.Array]:
        """The rows of one document, `row` rows into the result. Threads work a few batches ahead."""
        with ThreadPoolExecutor(_THREADS) as threads:
            ahead: deque[Future[pa.Array]] = deque()
            before = None
            for batch in batches:
                ahead.append(threads.submit(self._following, batch, before, row))
                row += len(batch)
                before = batch[-1:] if self.shape.parents else None
                if len(ahead) > _THREADS:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _following(self, batch: pa.RecordBatch, before: pa.RecordBatch | None, row: int) -> pa.Array:
        extra = 0 if before is None else 1  # AUTO compares each row with the one before
        if extra:
            batch = pa.concat_batches([before, batch])
        first = self.shape.parents and pa.concat_arrays([pa.array([True]), pa.repeat(False, len(batch) - 1)])
        try:
            return self.rows(batch, first)[extra:]
        except BadValue as bad:
            place = f"Column {bad.column!r}, row {row - extra + bad.index + 1}"
            raise FeedAssetsError(f"{place}: {bad.problem}") from None
        finally:
            if len(batch) > 1000:  # or each thread's allocator holds on to several times what it uses
                pa.default_memory_pool().release_unused()


class Writer:
    def __init__(self, options: XmlOptions, folder: Path, sent: Container[str] | None = None) -> None:
        """A file whose fingerprint is in `sent` is not written again, even if its reader has taken it away."""
        self.options, self.folder, self.sent = options, folder, sent
        self.schema = load_schema(options.xsd, folder) if options.xsd else None

    def write(self, shape: Shape, batches: Iterable[pa.RecordBatch], address: str) -> Written:
        layout = Layout(shape, self.options)
        written = _blank(layout)
        pieces = _cut(batches, self.options.rows_per_file, written)
        documents = (
            self._document(layout, layout.stream((batch for _, batch in part), row), row, written)
            for row, part in groupby(pieces, lambda piece: piece[0])
        )
        # With no rows there is still a file.
        first = next(documents, None) or self._document(layout, [], 0, written)
        if self.options.rows_per_file:
            from feed_assets.xml_export.document.parts import publish_parts

            written.files = [masked(address)]
            with suppress(_SentAlready):
                parts = self._unsent(chain([first], documents), address, written)
                written.files, written.changed, written.size = publish_parts(parts, address, self.folder)
            return written
        return self.publish(first, address, written)

    def write_rows(self, layout: Layout, rows: pa.Array, address: str) -> Written:
        """Write one document from the text of its rows."""
        written = _blank(layout)
        written.rows = len(rows)
        return self.publish(self._document(layout, [rows], 0, written), address, written)

    def publish(self, chunks: Iterable[bytes], address: str, written: Written) -> Written:
        written.files = [masked(address)]
        with suppress(_SentAlready):
            whole = chain.from_iterable(self._unsent([chunks], address, written))
            written.changed, written.size = publish(whole, address, self.folder)
        return written

    def _unsent(
        self, documents: Iterable[Iterable[bytes]], address: str, written: Written
    ) -> Iterator[Iterable[bytes]]:
        if self.sent is None:
            yield from documents
            return
        digest = hashlib.sha256(address.encode())

        def noted(chunk: bytes) -> bytes:
            digest.update(chunk)
            return chunk

        for chunks in documents:
            digest.update(b"\0")
            yield map(noted, chunks)
        written.fingerprint = digest.hexdigest()[:32]
        if written.fingerprint in self.sent:
            raise _SentAlready

    def encoded(self, chunks: Iterable[bytes], rooted: bool, written: Written) -> Iterator[bytes]:
        """UTF-8 text in the export's encoding, after a declaration that says so."""
        encoding, declared = self.options.encoding, self.options.declaration
        if declared or (declared is None and (rooted or not encoding.startswith("UTF"))):
            line_end = "\n" if self.options.indent else ""
            chunks = chain([f'<?xml version="1.0" encoding="{encoding}"?>{line_end}'.encode()], chunks)
        encoder = codecs.getincrementalencoder(encoding)("xmlcharrefreplace")
        for chunk in chunks:
            if (room := _PREVIEW - len(written.preview)) > 0:
                written.preview += chunk[: 4 * room].decode(errors="ignore")[:room]
            yield chunk if encoding == "UTF-8" else encoder.encode(chunk.decode())

    def _document(self, layout: Layout, texts: Iterable[pa.Array], row: int, written: Written) -> Iterator[bytes]:
        return self.encoded(self._text(layout, texts, row, written), bool(layout.shape.root), written)

    def _text(self, layout: Layout, texts: Iterable[pa.Array], row: int, written: Written) -> Iterator[bytes]:
        validator = self.schema and Validator(
            self.schema, f"does not fit {self.options.xsd}", (layout.start, layout.end)
        )
        started = after_data = False
        for rows in texts:
            # Only a piece for each row lets the validator say which row failed.
            for piece in rows.cast(pa.binary()).to_pylist() if validator else [utf8(rows)]:
                row += 1
                if layout.has_data and piece:
                    piece, after_data = _spaced(piece, after_data), piece.endswith(DATA_END.encode())
                if written.rows_in_file is not None:
                    written.rows_in_file += sum(map(piece.count, layout.row_tags))
                if piece and not started:
                    piece, started = (layout.start + piece).removeprefix(layout.margin.encode()), True
                if validator:
                    validator.feed(piece, row)
                yield piece
        root = layout.shape.root
        end = layout.end if started else f"<{root.name}{root.declarations}/>".encode() if root else b""
        if validator and not end and not started:
            raise Unfit(f"The query gave no rows, and an empty file does not fit {self.options.xsd}.")
        if validator:
            validator.feed(end, last=True)
        yield end + layout.margin.encode()


def _blank(layout: Layout) -> Written:
    columns = [(column.name, column.type) for column in layout.shape.columns]
    return Written(rows_in_file=0 if layout.row_tags else None, columns=columns)


def _spaced(text: bytes, after_data: bool) -> bytes:
    """One space between neighbouring data() values."""
    start, end = DATA_START.encode(), DATA_END.encode()
    return (end * after_data + text).replace(end + start, b" ").translate(None, start + end)


def _cut(
    batches: Iterable[pa.RecordBatch], rows_per_file: int | None, written: Written
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Small batches that cross no file's end, each with the count of rows before its file."""
    for batch in batches:
        most = min(BATCH_ROWS, len(batch) * _BATCH_BYTES // (batch.nbytes + 1) + 1)
        while len(batch):
            into = written.rows % rows_per_file if rows_per_file else written.rows
            piece = batch[: min(most, rows_per_file - into) if rows_per_file else most]
            batch, before = batch[len(piece) :], written.rows - into
            written.rows += len(piece)
            yield before, piece
