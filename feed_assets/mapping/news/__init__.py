"""Read any RSS, Atom or JSON Feed into the same columns."""

from feed_assets.mapping.news.reader import read

__all__ = ["read"]
