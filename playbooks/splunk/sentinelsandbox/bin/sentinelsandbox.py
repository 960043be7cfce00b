"""Splunk alert action: signs every row of a search's results and sends it to SentinelSandbox."""

from __future__ import annotations

import base64
import contextlib
import csv
import gzip
import hashlib
import hmac
import http.client
import json
import os
import re
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, Iterable, Iterator, NamedTuple

SECRET_PATH = "/servicesNS/nobody/sentinelsandbox/storage/passwords/sentinelsandbox%3Awebhook%3A?output_mode=json"
# Only these are copied from Splunk's input, which also holds the session key.
ENVELOPE_KEYS = ("sid", "search_name", "app", "owner", "results_link")
CHUNK_ROWS = 500
CHUNK_BYTES = 4 << 20
REPLY_BYTES = 4 << 20
REQUEST_SECONDS = 30
# Splunk kills the action at five minutes, and would log no reason.
RETRY_SECONDS = 240
# Before Python 3.11 the csv module stops at a NUL. Decoding never yields a lone surrogate, so one can stand in.
NUL_MARK = "\udc00"
# Where Debian, Red Hat, SUSE and Alpine keep the authorities that they trust.
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


class ActionError(Exception):
    """Nothing more can be sent in this run."""


class Reply(NamedTuple):
    status: int
    retry_after: str
    body: bytes

    def message(self) -> str:
        try:
            return str(json.loads(self.body)["message"])
        except (ValueError, KeyError, TypeError):
            return "no reason given"


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_args: object, **_kwargs: object) -> None:
        return None


def log(level: str, text: str) -> None:
    # Splunk takes each line for an event, so a line break in a reply could forge one.
    print(level, " ".join(text.split()), file=sys.stderr)


def is_loopback(url: str) -> bool:
    return urllib.parse.urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def trusting(ca_pem: str) -> ssl.SSLContext:
    """Trusts only this CA or, if there is none, the public authorities."""
    if ca_pem:
        return ssl.create_default_context(cadata=ca_pem)
    # Splunk points SSL_CERT_FILE into its own folder, at a file that may not exist, so the default can be empty.
    context = ssl.create_default_context()
    with contextlib.suppress(ImportError, OSError):
        import certifi

        context.load_verify_locations(certifi.where())
    for bundle in SYSTEM_BUNDLES:
        with contextlib.suppress(OSError):
            context.load_verify_locations(bundle)
            break
    return context


def exchange(request: urllib.request.Request, context: ssl.SSLContext) -> Reply:
    proxies = urllib.request.ProxyHandler({} if is_loopback(request.full_url) else None)
    opener = urllib.request.build_opener(NoRedirects, proxies, urllib.request.HTTPSHandler(context=context))
    try:
        response = opener.open(request, timeout=REQUEST_SECONDS)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Reply(response.getcode(), response.headers.get("Retry-After", ""), response.read(REPLY_BYTES))


def read_key(payload: dict[str, Any]) -> bytes:
    """Fetches the connector's secret from Splunk's credential store, as the alert's owner."""
    context = ssl.create_default_context()
    if is_loopback(payload["server_uri"]):
        # splunkd's stock certificate is self-signed and names no host; this call never leaves the machine.
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    headers = {"Authorization": f"Splunk {payload['session_key']}"}
    reply = exchange(urllib.request.Request(payload["server_uri"] + SECRET_PATH, headers=headers), context)
    if reply.status == 403:
        raise ActionError(
            f"The alert's owner, {payload.get('owner')}, lacks the list_storage_passwords capability. "
            "Reassign the alert to a service account that has it."
        )
    if reply.status == 404:
        raise ActionError(
            "No secret is stored, or the alert's owner cannot read it. Open the SentinelSandbox app's set-up page, "
            "and check that the owner has the list_storage_passwords capability."
        )
    if reply.status != 200:
        raise ActionError(f"splunkd answered {reply.status} when asked for the secret.")
    secret = json.loads(reply.body)["entry"][0]["content"]["clear_password"].strip()
    if not re.fullmatch(r"whsec_[A-Za-z0-9+/]{32,}={0,2}", secret):
        raise ActionError("The stored secret is not a whsec_ signing secret. Enter it again on the set-up page.")
    return base64.b64decode(secret[len("whsec_") :])


def unfold(row: dict[str, Any]) -> dict[str, Any]:
    """Turns each `__mv_` twin column into a list, and drops blanks: Splunk writes one for a missing field."""
    fields = {name: value for name, value in row.items() if name and value and not name.startswith("__mv_")}
    for name, value in row.items():
        if name and value and name.startswith("__mv_"):
            values = [item.replace("$$", "$") for item in re.findall(r"\$((?:[^$]|\$\$)*)\$(?:;|\Z)", value)]
            if values:
                fields[name[len("__mv_") :]] = values
    return fields


def read_rows(payload: dict[str, Any]) -> Iterator[dict[str, Any]]:
    path = payload.get("results_file") or ""
    position = payload.get("result_id")
    # "For each result" runs the action once a row, so reading the file could send each row many times.
    if position not in (None, "") or not os.path.isfile(path):
        if payload.get("result"):
            yield {"rid": str(position or 0), **unfold(payload["result"])}
        return
    csv.field_size_limit(2**31 - 1)
    with gzip.open(path, "rt", encoding="utf-8", errors="backslashreplace", newline="") as file:
        reader = csv.reader(line.replace("\0", NUL_MARK) for line in file)
        rows = ([cell.replace(NUL_MARK, "\0") for cell in cells] for cells in reader if cells)
        names = next(rows, [])
        for position, cells in enumerate(rows):
            yield {"rid": str(position), **unfold(dict(zip(names, cells)))}


def in_chunks(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    chunk: list[dict[str, Any]] = []
    size = 0
    for row in rows:
        row_size = len(json.dumps(row))
        if chunk and (len(chunk) == CHUNK_ROWS or size + row_size > CHUNK_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(row)
        size += row_size
    if chunk:
        yield chunk


class Sender:
    def __init__(self, payload: dict[str, Any]) -> None:
        settings = payload.get("configuration") or {}
        self.url: str = settings.get("url", "").strip()
        scheme = urllib.parse.urlsplit(self.url).scheme
        if scheme != "https" and not (scheme == "http" and is_loopback(self.url)):
            raise ActionError("The webhook address must start with https://. Change it on the set-up page.")
        self.context = trusting(settings.get("ca_pem", "").strip())
        self.key = read_key(payload)
        self.envelope = {name: payload.get(name) for name in ENVELOPE_KEYS}
        self.deadline = time.monotonic() + RETRY_SECONDS
        self.sent = 0
        self.refused = 0

    def send(self, rows: list[dict[str, Any]]) -> None:
        reply = self.post(json.dumps({**self.envelope, "results": rows}).encode())
        if reply.status in (200, 202):
            self.sent += len(rows)
        elif reply.status == 413 and len(rows) > 1:
            self.send(rows[: len(rows) // 2])
            self.send(rows[len(rows) // 2 :])
        elif reply.status in (400, 413, 422):
            # The fault lies in these rows, so the others still go.
            self.refused += len(rows)
            log("ERROR", f"Rows {rows[0]['rid']} to {rows[-1]['rid']} were refused ({reply.status}): {reply.message()}")
        elif 300 <= reply.status < 400:
            raise ActionError("The webhook address answered with a redirect, which is never followed. Check it.")
        else:
            raise ActionError(f"The gateway answered {reply.status}: {reply.message()}")

    def post(self, body: bytes) -> Reply:
        """Retries what may pass until the deadline."""
        backoff = 1
        while True:
            pause = backoff
            try:
                reply = exchange(self.signed(body), self.context)
            except (OSError, http.client.HTTPException) as error:
                problem = f"Cannot reach the gateway: {error}."
                if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                    raise ActionError(f"{problem} Enter its CA certificate on the set-up page.") from error
            else:
                if reply.status not in (408, 429) and reply.status < 500:
                    return reply
                problem = f"The gateway answered {reply.status}."
                if reply.retry_after.isdigit():
                    pause = max(1, int(reply.retry_after))
            if time.monotonic() + pause > self.deadline:
                raise ActionError(f"{problem} No time is left to try again.")
            log("INFO", f"{problem} Trying again in {pause} s.")
            time.sleep(pause)
            backoff = min(backoff * 2, 30)

    def signed(self, body: bytes) -> urllib.request.Request:
        # An id made from the body is the same on every try, so a repeat makes no second job.
        message_id = "splunk_" + hashlib.sha256(body).hexdigest()
        timestamp = str(int(time.time()))
        mac = hmac.digest(self.key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": "v1," + base64.b64encode(mac).decode(),
        }
        return urllib.request.Request(self.url, body, headers)


def main() -> int:
    if sys.argv[1:] != ["--execute"]:
        log("ERROR", "This is an alert action: Splunk runs it with --execute.")
        return 1
    try:
        payload = json.load(sys.stdin.buffer)
        sender = Sender(payload)
        try:
            for chunk in in_chunks(read_rows(payload)):
                sender.send(chunk)
        finally:
            log("INFO", f"sid={payload.get('sid')} sent={sender.sent} refused={sender.refused}")
    except (ActionError, OSError, EOFError, ValueError, csv.Error, http.client.HTTPException) as error:
        log("ERROR", str(error))
        return 2
    return 2 if sender.refused else 0


if __name__ == "__main__":
    sys.exit(main())
