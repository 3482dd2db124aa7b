"""Tell what a document is, and get its items."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from urllib.parse import unquote

from lxml import etree

from feed_assets.mapping.document import Document
from feed_assets.mapping.news.item import Item, NotAFeed, resolve
from feed_assets.mapping.news.json_feed import json_items
from feed_assets.mapping.news.repair import parse_repaired, parse_utf8
from feed_assets.mapping.news.xml_feed import xml_items

_LATE_DECLARATION = re.compile(rb"(\s+)(<\?xml [^<>]*\?>)")
_SINGLE_BYTE = re.compile(rb"""<\?xml [^<>]*encoding=["'](iso-8859-1|windows-125\d)["']""", re.IGNORECASE)
_FIRST_ELEMENT = re.compile(r"<(?:(!doctype html|html|head|body)|rss|feed|rdf:RDF)[\s>]", re.IGNORECASE)
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/feed+json")


def items_of(document: Document) -> tuple[list[Item], list[str]]:
    """A document's items, and the repairs that it took to read them."""
    with document.open() as file:
        content = file.read()
    address = document.base_url or document.source
    # A password or a token in the feed's address must not be copied into its links.
    base = re.sub(r"(?<=://)[^/]*@|\?.*", "", address) if re.match("(?i)https?://", address) else ""
    notes = []
    if late := _LATE_DECLARATION.match(content):  # half of all faults, so it is spared a failed parse
        content = late[2] + late[1] + content[late.end() :]
        notes.append("repaired text before the feed")
    try:
        root = parse_utf8(content)
    except etree.XMLSyntaxError:
        text = _decoded(content, document.content_type, notes)
        if not text or text.isspace():
            raise NotAFeed("is empty.") from None
        if re.match(r"\s*\{", text):
            return json_items(text, base), notes
        if (first := _FIRST_ELEMENT.search(text)) and first[1]:
            raise _html_page(text, base, document.source) from None
        root = parse_repaired(text, notes)
    if str(root.tag).lower().endswith("html"):
        raise _html_page(content.decode(errors="replace"), base, document.source)
    return xml_items(root, base), notes


def _decoded(content: bytes, content_type: str | None, notes: list[str]) -> str:
    """The text of a document. A wrong or missing encoding is a fault to repair, like the others."""
    wide = b"\0" in content[:4]
    if not wide and not re.search(rb"\x1b\$", content):  # UTF-16 and ISO-2022 can pass for UTF-8
        with suppress(UnicodeError):
            return content.decode("utf-8-sig")
        valid = content.decode("utf-8-sig", "ignore")
        if len(content.removeprefix(BOM_UTF8)) - len(valid.encode()) < len(valid) - len(
            valid.encode("ascii", "ignore")
        ):
            notes.append("repaired stray bytes in UTF-8, as Windows-1252")
            return content.decode("utf-8-sig", "surrogateescape").translate(_STRAY_BYTES)
        # The usual declarations need no detection, whose models are slow to load.
        if (declared := _SINGLE_BYTE.match(content)) and (text := _as_named(content, declared[1].decode())):
            return text
    import chardet

    sample = content if wide else content.translate(None, bytes(range(27)))  # or it passes for binary
    web = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(sample, encoding_era=web, max_bytes=len(content), prefer_superset=True)
    encoding = found["encoding"] or "utf-8"
    if found["confidence"] < 0.95:  # neither a byte order mark nor a declaration that fits
        served = re.search(r"charset=\W?(?!utf)([\w-]+)", (content_type or "").lower())
        if served and (text := _as_named(content, served[1])):
            return text
        notes.append(f"repaired a wrong or missing encoding, as {encoding}")
    return content.decode(encoding, "replace")


def _as_named(content: bytes, encoding: str) -> str | None:
    with suppress(LookupError, ValueError):
        return content.decode("cp1252" if encoding.lower() == "iso-8859-1" else encoding)
    return None


def _html_page(text: str, base: str, source: str) -> NotAFeed:
    asked = re.sub(r"(?<=://)[^/]*@|[?#].*", "", source)
    moved = base and "${" not in asked and unquote(base).rstrip("/").lower() != unquote(asked).rstrip("/").lower()
    what = f"redirects to {base[:200]}, which is an HTML page, not a feed." if moved else "is an HTML page, not a feed."
    page = etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
    for link in () if page is None else page.iterfind(".//link[@href][@type]"):
        if link.attrib["type"].lower() in _FEED_TYPES:
            address = resolve(link.attrib["href"], base)
            return NotAFeed(f"{what} It links to the feed {address[:500]!r}: use that.")
    return NotAFeed(what)
