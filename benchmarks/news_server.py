"""Generated news feeds on loopback, from a process of their own, with latency and ETags."""

import asyncio
import re
import subprocess
import sys
from contextlib import contextmanager

ITEM = """<item><title>Story {item} of feed {feed}</title><link>https://news.example/{feed}/{item}</link>
<guid isPermaLink="false">{feed}-{item}</guid><pubDate>Mon, 05 Jan 2026 09:{minute:02}:00 +0100</pubDate>
<category>Topic {item}</category><description>{text}</description></item>"""
TEXT = "&lt;p&gt;" + "A sentence of a generated story, of about the usual length. " * 6 + "&lt;/p&gt;"


@contextmanager
def news_server(feeds, items=20, latency=0.05):
    """The URLs of `feeds` RSS feeds, which never change."""
    command = [sys.executable, __file__, str(items), str(latency)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        yield [f"http://127.0.0.1:{port}/{feed}.xml" for feed in range(feeds)]


async def serve(items, latency):
    stories = "".join(ITEM.format(feed="FEED", item=item, minute=item % 60, text=TEXT) for item in range(items))
    template = (
        '<?xml version="1.0" encoding="utf-8"?><rss version="2.0"><channel><title>Feed FEED</title>'
        f"<link>https://news.example/FEED</link><description>Generated</description>{stories}</channel></rss>"
    ).encode()
    loop = asyncio.get_running_loop()

    class Publisher(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.request = transport, b""

        def data_received(self, data):
            self.request += data
            if self.request.endswith(b"\r\n\r\n"):
                loop.call_later(latency, self.transport.write, reply(self.request))
                self.request = b""

    def reply(request):
        feed = re.match(rb"GET /(\d+)", request)[1]
        etag = b'"feed-%s"' % feed
        if etag in request:
            return b"HTTP/1.1 304 Not Modified\r\nETag: %s\r\n\r\n" % etag
        body = template.replace(b"FEED", feed)
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/rss+xml\r\nETag: %s\r\nContent-Length: %d\r\n\r\n"
        return head % (etag, len(body)) + body

    server = await loop.create_server(Publisher, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)  # ends with the parent, however that ends


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
