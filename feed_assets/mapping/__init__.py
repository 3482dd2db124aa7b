"""Documents in, typed rows out."""

from feed_assets.mapping.document import DOCUMENT, LINE, BadRow, Document, Rows
from feed_assets.mapping.mapper import Mapper
from feed_assets.mapping.standalone import read_rows

__all__ = ["DOCUMENT", "LINE", "BadRow", "Document", "Mapper", "Rows", "read_rows"]
