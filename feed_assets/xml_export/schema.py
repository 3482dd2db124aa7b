"""Check a document against an XSD as it streams past, so that a failure can name its row."""

from pathlib import Path

from lxml import etree

from feed_assets.errors import ConfigError, FeedAssetsError
from feed_assets.storage import locate


def load_schema(address: str, folder: Path) -> etree.XMLSchema:
    fs, path = locate(address, folder)
    try:
        parser = etree.XMLParser(resolve_entities=False)
        return etree.XMLSchema(etree.fromstring(fs.cat_file(path), parser, base_url=path))
    except (OSError, etree.LxmlError) as error:
        raise ConfigError(f"The xsd {address} cannot be read: {error}") from None


class _NoTree:
    def close(self) -> None:
        pass


class Validator:
    """With no schema, checks only that the document is well-formed."""

    def __init__(self, schema: etree.XMLSchema | None, failure: str) -> None:
        self._parser = etree.XMLParser(
            schema=schema, target=_NoTree(), resolve_entities=False, huge_tree=True
        )
        self._failure = failure

    def feed(self, text: bytes, row: int | None = None, last: bool = False) -> None:
        try:
            self._parser.feed(text)
            if last:
                self._parser.close()
            problems = [entry.message for entry in self._parser.feed_error_log.filter_from_errors()]
        except etree.XMLSyntaxError as error:
            problems = [error.msg]
        if problems:
            raise FeedAssetsError(f"{f'Row {row}' if row else 'The document'} {self._failure}: {problems[0]}")
