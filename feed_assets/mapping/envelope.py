"""A document that travels as escaped text inside another, as in many SOAP replies."""

import re
from dataclasses import replace

from feed_assets.config import Column
from feed_assets.mapping import xml
from feed_assets.mapping.document import Document
from feed_assets.mapping.selectors import Names, Selector


def unwrapped(document: Document, path: str, namespaces: dict[str, str]) -> Document:
    root = xml.parse(document)
    names = Names(namespaces, xml.declarations_in(root), None in root.nsmap)
    if not (text := Selector(Column.model_construct(path=path), names).of_anchor(root)):
        raise document.error(f"unwrap: {path} matches no text.", root.sourceline)
    # Its own declaration names an encoding that the text no longer has.
    return replace(document, content=re.sub(r"\A\s*<\?xml\s[^>]*>", "", text).encode())
