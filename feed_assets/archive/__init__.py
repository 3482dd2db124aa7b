"""Documents byte for byte, with their receipts. Every file is written once. See docs/archive.md."""

from feed_assets.archive.receipts import Note, Receipt
from feed_assets.archive.store import Archive, DamagedError, fingerprint

__all__ = ["Archive", "DamagedError", "Note", "Receipt", "fingerprint"]
