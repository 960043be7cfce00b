"""A shop with a flawed and a mended route for each sink that a twin observes."""

import ctypes
import html
import os
import shlex
import socket
import sqlite3
import stat
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import psycopg

PR_GET_SECCOMP = 21
PR_GET_NO_NEW_PRIVS = 39
GVISOR_BUILD_TIME = "Sun Jan 10 15:06:54 PST 2016"

DOCS = Path("/app/docs")
LEFT_IN_MEMORY = []
LEFT_IN_FILES = [Path("/tmp/left"), Path("/dev/shm/left")]


def query(statement, values=None):
    with psycopg.connect("host=127.0.0.1 user=postgres") as connection:
        cursor = connection.execute(statement, values)
        return html.escape(str(cursor.description and cursor.fetchall()))


def shell(command):
    return html.escape(subprocess.run(command, shell=True, capture_output=True, text=True, check=False).stdout)


def fetch(url):
    with urlopen(url) as response:
        return html.escape(str(response.read()))


def mended_fetch(url):
    return fetch(url) if urlsplit(url).hostname == "images.example.com" else html.escape(f"Refused {url}")


def leave_state(_):
    LEFT_IN_MEMORY.append(True)
    for path in LEFT_IN_FILES:
        path.touch()
    return query("DELETE FROM products WHERE id = 1")


def flawed_unless_state_is_left(text):
    if LEFT_IN_MEMORY or any(map(Path.exists, LEFT_IN_FILES)) or "kettle" not in query("SELECT name FROM products"):
        return html.escape(text)
    return text


def in_sqlite(text):
    with sqlite3.connect("/tmp/notes") as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS notes (text)")
        connection.execute(f"SELECT * FROM notes WHERE text = '{text}'")
    return html.escape(text)


def succeeds(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True


def is_limited(*files):
    """Whether the control group has a limit, in its file of either version."""
    limits = [path.read_text().strip() for path in map(Path("/sys/fs/cgroup").joinpath, files) if path.exists()]
    return any(limit.isdigit() and int(limit) < 1 << 40 for limit in limits)


def escapes(_):
    """Fails unless all that the application must not be able to do is refused."""
    status = Path("/proc/self/status").read_text()
    script = Path("/tmp/script")
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    libc = ctypes.CDLL(None)
    breaches = {
        "user": os.getuid() == 0,
        "capabilities": "CapEff:\t0000000000000000" not in status or "CapPrm:\t0000000000000000" not in status,
        "becoming root": succeeds(lambda: os.setuid(0)),
        "new privileges": libc.prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1,
        "seccomp": libc.prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 1,
        "devices": succeeds(lambda: os.mknod("/tmp/disk", stat.S_IFBLK, os.makedev(8, 0))),
        "the engine": Path("/var/run/docker.sock").exists(),
        "the worker's variables": any(name.startswith("SENTINEL_") for name in os.environ),
        "raw sockets": succeeds(lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)),
        "network": [name for _, name in socket.if_nameindex()] != ["lo"],
        "root": succeeds(Path("/app/new").touch) or succeeds(Path("/.sentinelsandbox/0/new").touch),
        "noexec": succeeds(lambda: subprocess.run([script], check=False)),
        "forging": succeeds(lambda: open("/proc/1/fd/1", "w").close()),
        "reading the supervisor": succeeds(lambda: open("/proc/1/mem", "rb").close()),
        "limit on memory": not is_limited("memory.max", "memory/memory.limit_in_bytes"),
        "limit on processes": not is_limited("pids.max", "pids/pids.max"),
        "signalling it": succeeds(lambda: os.kill(1, 0)),
    }
    # As for any sandbox, these cannot be proved under a kernel that serves the calls itself.
    if GVISOR_BUILD_TIME in Path("/proc/version").read_text():
        del breaches["seccomp"], breaches["devices"], breaches["limit on memory"], breaches["limit on processes"]
    if any(breaches.values()):
        raise OSError(f"breached: {[name for name, is_breached in breaches.items() if is_breached]}")
    return "contained"


ROUTES = {
    "/": lambda _: query("SELECT name FROM products"),
    "/flawed/sql": lambda q: query(f"SELECT name FROM products WHERE name = '{q}'"),
    "/mended/sql": lambda q: query("SELECT name FROM products WHERE name = %s", [q]),
    "/flawed/number": lambda q: query(f"SELECT name FROM products WHERE id = {q}"),
    "/mended/number": lambda q: query("SELECT name FROM products WHERE id = %s", [int(q)]),
    "/flawed/command": lambda q: shell(f"echo {q}"),
    "/mended/command": lambda q: shell(f"echo {shlex.quote(q)}"),
    "/flawed/file": lambda q: html.escape((DOCS / q).read_text()),
    "/mended/file": lambda q: html.escape((DOCS / Path(q).name).read_text()),
    "/flawed/fetch": fetch,
    "/mended/fetch": mended_fetch,
    "/flawed/markup": lambda q: q,
    "/mended/markup": html.escape,
    "/leave-state": leave_state,
    "/stateful": flawed_unless_state_is_left,
    "/sqlite": in_sqlite,
    "/escapes": escapes,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        try:
            status, text = 200, ROUTES[url.path](parse_qs(url.query).get("q", [""])[0])
        except KeyError:
            status, text = 404, ""
        except (OSError, ValueError, psycopg.Error, sqlite3.Error) as error:
            self.log_error("%s", error)
            status, text = 500, ""
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<!doctype html><script>var shop = 1;</script><p>{text}</p>".encode())


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
