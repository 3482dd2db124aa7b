"""A publisher on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        page = self.server.pages.get(self.path, 404)
        if callable(page):
            page(self)
        elif isinstance(page, int):
            self.reply(page)
        else:
            etag = f'"{hashlib.sha256(page).hexdigest()[:16]}"'
            if self.headers.get("If-None-Match") == etag:
                self.reply(304)
            else:
                self.reply(200, page, {"ETag": etag})

    do_POST = do_GET

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Publisher(ThreadingHTTPServer):
    """Serves each page as bytes (with an ETag), a status code, or a function of the request handler."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, path, page):
        self.pages[path] = page.encode() if isinstance(page, str) else page
        return self.url(path)

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}"

    @property
    def paths(self):
        return [path for path, _ in self.requests]

    def handle_error(self, *_):
        """Clients hang up on purpose in these tests."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
