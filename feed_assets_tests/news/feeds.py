"""Small feeds, and the rows that they give."""

from feed_assets.mapping.document import Document
from feed_assets.mapping.news import read

SOURCE = "https://example.org/news/feed.xml"
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def rss(*items, head=""):
    body = "".join(f"<item>{item}</item>\n" for item in items)
    return f'{head}<rss version="2.0" {DC}><channel><title>Feed</title>\n{body}</channel></rss>'


def atom(*entries, inside=""):
    body = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{inside}{body}</feed>'


def result(content, source=SOURCE, **receipt):
    return read([Document(source, content.encode() if isinstance(content, str) else content, **receipt)], None)


def rows(content, **receipt):
    found = result(content, **receipt)
    assert not found.errors
    return found.frame.to_dicts()


def column(name, content, **receipt):
    return [row[name] for row in rows(content, **receipt)]


def error(content):
    found = result(content)
    assert found.frame.is_empty()
    assert found.errors[0].startswith(SOURCE)
    return found.errors[0]
