"""A SIEM that takes a fixed time over each request, and counts the verdicts that it is sent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECONDS = 0.3
ANSWER = b'{"text":"Success","code":0}'


class Siem(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # When each verdict was answered for. Splunk's collector takes one a line.
        self.times: list[float] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Siem

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(SECONDS)
        self.server.times += [time.perf_counter()] * len(body.splitlines())
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(ANSWER), ANSWER))


@contextmanager
def slow_siem() -> Iterator[Siem]:
    with Siem() as siem:
        threading.Thread(target=siem.serve_forever, daemon=True).start()
        try:
            yield siem
        finally:
            siem.shutdown()
