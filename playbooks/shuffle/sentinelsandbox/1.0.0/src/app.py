"""Shuffle app that serialises, signs and sends in one action: between two nodes, Shuffle would rewrite the bytes."""

from __future__ import annotations

import base64
import hashlib
import hmac
import http.client
import json
import re
import ssl
import time
import urllib.error
import urllib.request
from typing import Any

from shuffle_sdk import AppBase

# Shuffle stops an action at 30 seconds.
ACTION_SECONDS = 27
LONGEST_WAIT = 20
REPLY_BYTES = 4 << 20
# The default of `ca_pem`, since Shuffle's authentication form takes no empty field.
NO_CA = "-"
# One input can hold several alerts. It counts as not reproduced only if all of them are.
MOST_URGENT_FIRST = (
    "SYNTHETIC_REPRODUCTION_SUCCESSFUL",
    "FILE_FINDINGS",
    "SANDBOX_ERROR",
    "INCONCLUSIVE",
    "POLICY_REJECTED",
    "NO_APPROVED_FIXTURE",
    "NOT_REPRODUCED_IN_FIXTURE",
    "FILE_NO_FINDINGS",
)
# The alert's own id is left out: it is the sender's text, and later nodes evaluate templates in what we return.
JOB_KEYS = ("id", "state", "verdict", "reason", "class", "summary", "limitation", "priority", "next_step")


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_args: object, **_kwargs: object) -> None:
        return None


def signature(secret: str, body: bytes) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    # An id made from the body is the same on every try, so a repeat makes no second job.
    message_id = "shuffle_" + hashlib.sha256(body).hexdigest()
    timestamp = str(int(time.time()))
    mac = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    signed = "v1," + base64.b64encode(mac).decode()
    return {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": signed}


def trusting(ca_pem: str) -> ssl.SSLContext:
    if ca_pem.strip() in ("", NO_CA):
        return ssl.create_default_context()
    # Pasted into a one-line field, a certificate loses the line breaks that OpenSSL insists on.
    blocks = re.split(r"-----(?:BEGIN|END) CERTIFICATE-----", ca_pem)
    return ssl.create_default_context(cadata=b"".join(map(base64.b64decode, blocks)) or None)


def failure(reason: str) -> dict[str, Any]:
    # A reason can quote the alert, so nothing that starts a variable or a template is kept.
    reason = re.sub(r"[^\w .,:;/()`-]", "_", reason)[:500]
    comment = f"SentinelSandbox gave no verdict: {reason}"
    return {"success": False, "state": "failed", "verdict": "", "comment": comment, "reason": reason}


def outcome(status: int, location: str, reply: bytes) -> dict[str, Any]:
    if 300 <= status < 400:
        return failure("the address answered with a redirect, which is never followed")
    try:
        answer = json.loads(reply)
        if status not in (200, 202):
            return failure(f"the gateway answered {status}: {answer['message']}")
        jobs = [{key: job.get(key) for key in JOB_KEYS} for job in answer["jobs"]]
    except (ValueError, KeyError, TypeError):
        return failure(f"the address answered {status}, but not as the gateway does")
    verdicts = {job["verdict"] for job in jobs} if status == 200 else set()
    return {
        "success": True,
        "state": "done" if status == 200 else "queued",
        "verdict": next((verdict for verdict in MOST_URGENT_FIRST if verdict in verdicts), ""),
        "comment": answer.get("comment") or "SentinelSandbox has no verdict yet.",
        "receipt": location.rpartition("/")[2],
        "jobs": jobs,
    }


def multipart(fields: dict[str, str], name: str, content: bytes) -> tuple[bytes, str]:
    """A form with one file, and its media type. The same form gives the same bytes, so a repeat makes no second job."""
    parts = {f'name="{key}"': value.encode() for key, value in fields.items() if value}
    plain_name = re.sub(r'["\\\x00-\x1f\x7f]', "_", name)
    parts[f'name="file"; filename="{plain_name}"'] = content
    # No part can hold the hash of them all.
    boundary = hashlib.sha256(b"".join(parts.values())).hexdigest()
    heads = [f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() for head in parts]
    body = b"".join(head + value + b"\r\n" for head, value in zip(heads, parts.values(), strict=True))
    return body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"


def call(
    url: str, secret: str, ca_pem: str, body: bytes | None, wait: int = 0, media_type: str = "application/json"
) -> dict[str, Any]:
    """Posts the body, or polls if there is none. Retries while the action has time."""
    if not url.startswith(("https://", "http://")):
        return failure("`url` must be the webhook address of the connector")
    if not re.fullmatch(r"whsec_[A-Za-z0-9+/]{32,}={0,2}", secret):
        return failure("`secret` must be the whsec_ secret of the connector")
    try:
        context = trusting(ca_pem)
    except (ValueError, ssl.SSLError):
        return failure(f"`ca_pem` must be a PEM certificate, or {NO_CA} for none")
    opener = urllib.request.build_opener(NoRedirects, urllib.request.HTTPSHandler(context=context))
    deadline = time.monotonic() + ACTION_SECONDS
    for backoff in (1, 2, 4, ACTION_SECONDS):
        left = deadline - time.monotonic()
        wait = min(wait, int(left) - 3)
        headers = {"Content-Type": media_type, **signature(secret, body or b"")}
        request = urllib.request.Request(f"{url}?wait={wait}" if wait > 0 else url, body, headers)
        try:
            try:
                response = opener.open(request, timeout=left)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                result = outcome(response.status, response.headers.get("Location", ""), response.read(REPLY_BYTES))
        except (OSError, http.client.HTTPException) as error:
            result, asked = failure(f"cannot reach the gateway: {error}"), ""
        else:
            if response.status != 429 and response.status < 500:
                break
            asked = response.headers.get("Retry-After", "")
        pause = int(asked) if asked.isdigit() else backoff
        if time.monotonic() + pause + 2 > deadline:
            break
        time.sleep(pause)
    return result


class SentinelSandbox(AppBase):  # type: ignore[misc]  # The SDK has no types.
    __version__ = "1.0.0"
    app_name = "sentinelsandbox"

    def verify_alert(self, url: str, secret: str, ca_pem: str = "", wait_seconds: str = "") -> dict[str, Any]:
        wait = str(wait_seconds).strip() or str(LONGEST_WAIT)
        if not wait.isdecimal():
            return failure("`wait_seconds` must be a whole number")
        # As a parameter, the input would first pass through variable substitution and Liquid.
        text = self.full_execution.get("execution_argument")
        if not text:
            return failure("the workflow was started with no input: give it an alert")
        try:
            alert = json.loads(text)
        except ValueError:
            alert = text
        body = json.dumps({"source": "shuffle", "execution_id": self.current_execution_id, "alert": alert})
        return call(url.strip(), secret.strip(), ca_pem, body.encode(), min(int(wait), LONGEST_WAIT))

    def analyze_file(
        self, url: str, secret: str, file_id: str, consent: str, password: str = "", ca_pem: str = ""
    ) -> dict[str, Any]:
        if not re.fullmatch(r"(file_)?[A-Za-z0-9-]{1,80}", str(file_id)):
            return failure("`file_id` must be the id of one file in Shuffle")
        file = self.get_file(file_id)
        if not file["success"]:
            return failure("Shuffle has no file with that `file_id`")
        body, media_type = multipart(
            {"consent": str(consent), "password": str(password)}, file["filename"], file["data"]
        )
        return call(f"{url.strip()}/files", secret.strip(), ca_pem, body, LONGEST_WAIT, media_type)

    def get_verdict(self, url: str, secret: str, receipt: str, ca_pem: str = "") -> dict[str, Any]:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", str(receipt)):
            return failure("`receipt` must be the receipt that verify_alert or analyze_file returned")
        return call(f"{url.strip()}/receipts/{receipt}", secret.strip(), ca_pem, None)


if __name__ == "__main__":
    SentinelSandbox.run()
