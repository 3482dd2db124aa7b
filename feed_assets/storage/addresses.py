"""An address from feeds.yaml, in the form to use and in the form to show."""

import re
from urllib.parse import quote, unquote

from feed_assets.config.env import REFERENCE, expand
from feed_assets.errors import keep_secret

# What follows the first colon is a port if it can be one. People type any character into a password.
_PASSWORD = re.compile(r"(\w+://[^/:?#[]*:)(?!(?:\d*|\$\{\w+\})[/?#])(.+?)(@[^@/]*(?:/.*)?)", re.DOTALL)


def expanded(address: str) -> str:
    """The address with `${ENV}` filled in. A password may hold any character."""
    if parts := _PASSWORD.fullmatch(address):
        password = REFERENCE.sub(lambda name: quote(expand(name[0]), safe=""), quote(parts[2], safe="%${}"))
        address = parts[1] + password + parts[3]
    url = expand(address)
    if parts := _PASSWORD.fullmatch(url):
        keep_secret(unquote(parts[2]))
    return url


def masked(address: str) -> str:
    """The address without a password that was typed into it."""
    parts = _PASSWORD.fullmatch(address)
    return f"{parts[1]}***{parts[3]}" if parts and not REFERENCE.fullmatch(parts[2]) else address
