"""A Project Gutenberg mirror on loopback, which can be told to misbehave."""

import gzip
import socket
import struct
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    time: float


class Mirror(ThreadingHTTPServer):
    """Serves `files`, by path. Requests for a path first meet its `faults`, one each."""

    request_queue_size = 64

    def __init__(self, files=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = dict(files)
        self.faults = defaultdict(deque)
        self.requests = []
        self.closing = threading.Event()

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def fail(self, path, fault, times=1000):
        self.faults[path].extend([fault] * times)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients hang up on faults
            super().handle()

    def do_GET(self):
        path = self.path.removeprefix("/")
        self.server.requests.append(Request(path, dict(self.headers), time.monotonic()))
        data = self.server.files.get(path)
        if faults := self.server.faults[path]:
            faults.popleft()(self, data)
        else:
            self.reply(404 if data is None else 200, data or b"")

    def reply(self, status, body, headers=()):
        self.start(status, {"Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args):
        pass


@contextmanager
def closed_port():
    """The URL of a loopback port that we hold, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def status(code, headers=()):
    return lambda handler, data: handler.reply(code, b"<html>Sorry</html>", headers)


def html_page(handler, data):
    handler.reply(200, b"\n<!DOCTYPE html>\n<html><body>Come back later</body></html>\n")


def redirect_loop(handler, data):
    handler.reply(302, b"", {"Location": handler.path})


def silence(handler, data):
    handler.server.closing.wait()
    handler.close_connection = True


def truncation(handler, data):
    handler.start(200, {"Content-Length": len(data)})
    handler.wfile.write(data[: len(data) // 2])
    handler.close_connection = True


def stall(handler, data):
    truncation(handler, data)
    silence(handler, data)


def reset(handler, data):
    truncation(handler, data)
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()


def trickle(handler, data):
    handler.start(200, {"Content-Length": len(data)})
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b"a")


def without_length(handler, data):
    handler.start(200, {"Connection": "close"})
    handler.wfile.write(data)


def truncation_without_length(handler, data):
    without_length(handler, data[: len(data) // 2])


def truncated_chunks(handler, data):
    handler.start(200, {"Transfer-Encoding": "chunked", "Connection": "close"})
    handler.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def endless_body(handler, data, code=200, headers=()):
    handler.start(code, {"Connection": "close", **dict(headers)})
    while not handler.server.closing.is_set():
        handler.wfile.write(b"and so on\n" * 10_000)


def gzipped(handler, data):
    handler.reply(200, gzip.compress(data), {"Content-Encoding": "gzip"})


def truncated_gzip(handler, data):
    handler.reply(200, gzip.compress(data)[:-4], {"Content-Encoding": "gzip"})


def gzip_bomb(handler, data):
    gzipped(handler, b"a" * (70 << 20))
