from pathlib import Path

from feed_assets import read_rows
from feed_assets.config import Feed, validate
from feed_assets.mapping import Document, Mapper


def mapped(*contents, **keys):
    """What the pipeline gets for these documents, which are named d0, d1 and so on."""
    encoded = (content.encode() if isinstance(content, str) else content for content in contents)
    documents = [Document(f"d{at}", content) for at, content in enumerate(encoded)]
    return Mapper(validate(Feed, keys), Path()).read(documents)


def values(xml, column, rows="/r/i", **keys):
    return read_rows(xml.encode(), rows=rows, columns={"v": column}, **keys)["v"].to_list()
