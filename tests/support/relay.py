"""A way to a local HTTP server on which a POST, or the reply to one, can be lost."""

import http.client
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Relay(ThreadingHTTPServer):
    loses = None  # or "requests", or "replies"

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = urlsplit(url).netloc, f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._pass_on(None, None)

    def do_POST(self):
        self._pass_on(self.rfile.read(int(self.headers["Content-Length"])), self.server.loses)

    def _pass_on(self, body, loses):
        if loses == "requests":
            return
        connection = http.client.HTTPConnection(self.server.target)
        with suppress(OSError, http.client.HTTPException):
            connection.request(self.command, self.path, body, dict(self.headers))
            reply = connection.getresponse()
            content = reply.read()
            if loses != "replies":
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(content)
        connection.close()

    def log_message(self, *_):
        pass
