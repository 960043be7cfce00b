"""The demo's application: one route with a flaw, and one without. It runs only inside a twin."""

import html
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit


def page(path: str, parcel: str) -> str:
    """Both routes give a parcel's number to a program. Only the old one does so through a shell."""
    if path == "/old/track":
        return subprocess.getoutput(f"echo Parcel {parcel}")
    if path == "/track":
        return subprocess.check_output(["echo", "Parcel", parcel], text=True)
    return "Shop"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        target = urlsplit(self.path)
        parcel = parse_qs(target.query).get("parcel", [""])[0]
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(html.escape(page(target.path, parcel)).encode())


HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
