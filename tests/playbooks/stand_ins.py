"""Loopback servers that stand in for the vendors' systems, and for a proxy in front of the gateway."""

import datetime
import http.client
import ipaddress
import json
import os
import ssl
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

REPRODUCED = "SYNTHETIC_REPRODUCTION_SUCCESSFUL"
CLEARED = "NOT_REPRODUCED_IN_FIXTURE"
WRONG_SECRET = "whsec_" + "A" * 44


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)

    def json(self):
        return json.loads(self.body)

    def header(self, name):
        return next((value for key, value in self.headers.items() if key.lower() == name.lower()), None)


class Server:
    """Answers with `respond(request)`, and keeps what it was asked."""

    def __init__(self, respond, certificate=None):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body)
                requests.append(request)
                reply = respond(request)
                body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response_only(reply.status)
                for name, value in reply.headers.items():
                    if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_CONNECT = answer  # noqa: N815

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.path, certificate.key_path)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Certificate:
    """A self-signed certificate for 127.0.0.1, or for no host at all."""

    def __init__(self, folder, names_host=True):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string("CN=stand-in")
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        if names_host:
            address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
            builder = builder.add_extension(address, False)
        signed = builder.sign(key, hashes.SHA256())
        self.sha256 = signed.fingerprint(hashes.SHA256()).hex()
        pem = serialization.Encoding.PEM
        self.pem = signed.public_bytes(pem).decode()
        self.path, self.key_path = folder / "certificate.pem", folder / "key.pem"
        self.path.write_text(self.pem)
        self.key_path.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )


def call(method, url, body=None, headers=None):
    """One plain HTTP exchange, which follows no redirect."""
    parts = urlsplit(url)
    assert (parts.scheme, parts.hostname) == ("http", "127.0.0.1"), f"{url} is not on loopback"
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read(), dict(response.headers))
    finally:
        connection.close()


def environment(**variables):
    """Leaves out the machine's proxies and settings, so that a child reaches only what a test gives it."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ}
    return {**kept, "PYTHONDONTWRITEBYTECODE": "1", **variables}


def sample(vendor, number):
    [path] = (Path(__file__).parents[1] / "samples" / vendor).glob(f"{number}-*.json")
    return json.loads(path.read_text())


def eventually(get, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := get()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value
