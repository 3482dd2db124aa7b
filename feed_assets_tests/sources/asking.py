"""Short ways to call `fetch`."""

import io
import socket
import zipfile
from pathlib import Path

from feed_assets.config import Feed, validate
from feed_assets.sources import addresses, fetch


def feed_of(**keys):
    return validate(Feed, {"columns": {"a": "a"}, **keys})


def ask_all(url=(), folder=Path(), known=(), deadline=None, **keys):
    """`known` are earlier answers, whose validators are sent."""
    feed = feed_of(url=url, **keys)
    validators = {answer.address: answer.validators for answer in known}
    return list(fetch(addresses(feed, folder)[0], feed, folder, validators, deadline))


def ask(*args, **keys):
    (answer,) = ask_all(*args, **keys)
    return answer


def contents(documents):
    found = {}
    for name, file in documents:
        with file:
            found[name] = file.read()
    return found


def body(answer):
    assert answer.error is None
    (content,) = contents(answer.documents).values()
    return content


def redirect(to, status=302, **headers):
    return lambda handler: handler.reply(status, headers={"Location": to, **headers})


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
