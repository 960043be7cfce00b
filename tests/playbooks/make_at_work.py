"""Writes tests/releases/at-work/VERSION with one release's executable. at_work.py describes the folder."""

import base64
import contextlib
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

from at_work import (
    AT_WORK,
    DATABASES,
    PLACEHOLDER,
    SIEM,
    SIEM_SECRET,
    empty_database,
    evidence_digest,
    write_keys,
    write_settings,
)
from elastic_model import ALERTS
from gateways import Connector, Gateway
from sentinel_model import INCIDENT, incident_with
from stand_ins import CLEARED, REPRODUCED, Reply, Server, call, environment, eventually, sample

LARGEST_BYTES = 150_000
WORKSPACE = INCIDENT["object"]["id"].partition("/providers/Microsoft.SecurityInsights")[0]
SENTINEL_INCIDENT = {
    "kind": "sentinel_incident",
    "workspace_id": WORKSPACE,
    "tenant_id": "tenant",
    "client_id": "client",
    "client_secret": SIEM_SECRET,
    "login_url": SIEM,
    "arm_url": SIEM,
}
SPLUNK_HEC = {"kind": "splunk_hec", "url": SIEM, "token": SIEM_SECRET}
KIBANA_ALERT = {"kind": "kibana_alert", "url": SIEM, "api_key": SIEM_SECRET, "note": False}
ELASTICSEARCH_INDEX = {"kind": "elasticsearch_index", "url": SIEM, "api_key": SIEM_SECRET, "index": "verdicts"}
SHUFFLE_WEBHOOK = {"kind": "shuffle_webhook", "url": f"{SIEM}/hook", "headers": {"Authorization": SIEM_SECRET}}
# Each connector's kind, authentication and settings. Sentinel and Elastic each have a signed and an unsigned playbook.
CONNECTORS = {
    "splunk": ("splunk", "hmac", {"destination": SPLUNK_HEC}),
    "sentinel": ("sentinel", "bearer", {"destination": SENTINEL_INCIDENT}),
    "sentinel-signed": ("sentinel", "hmac", {"destination": SENTINEL_INCIDENT}),
    "elastic": ("elastic", "basic", {"destination": KIBANA_ALERT}),
    "elastic-signed": ("elastic", "hmac", {"destination": ELASTICSEARCH_INDEX}),
    "shuffle": ("shuffle", "hmac", {"destination": SHUFFLE_WEBHOOK, "preserves_text": True}),
}
# A value of the parameter `q` that earns each verdict.
VALUES = {REPRODUCED: "1%27%20OR%20%271%27%3D%271", CLEARED: "O%27Brien"}


def audit_record(target):
    """A line of ModSecurity's JSON audit log. It holds the whole request, without which no alert is cleared."""
    request = {"method": "GET", "uri": target, "headers": {"Host": "shop.example.com"}, "body": ""}
    match = {"message": "SQL Injection Attack Detected", "details": {"ruleId": "942100", "tags": ["attack-sqli"]}}
    return json.dumps({"transaction": {"client_ip": "203.0.113.24", "request": request, "messages": [match]}})


def webhook_body(kind, alert_id, value):
    """One flagged request, as that kind of SIEM sends it."""
    target = f"/p?q={value}"
    if kind == "splunk":
        return sample("splunk", "01") | {"sid": alert_id, "result": {"_raw": audit_record(target)}}
    if kind == "sentinel":
        details = {"RequestUri": target, "HttpMethod": "GET", "Hostname": "shop.example.com", "RuleId": "942100"}
        body = incident_with(details | {"MatchedVariable": "QueryParamValue:q", "MatchedData": unquote(value)})
        body["object"]["id"] = f"{WORKSPACE}/providers/Microsoft.SecurityInsights/Incidents/{alert_id}"
        body["object"]["properties"]["alerts"][0]["properties"]["systemAlertId"] = alert_id
        return body
    if kind == "elastic":
        alert = {"_id": alert_id, "_index": ALERTS[0]["_index"], "event": {"original": audit_record(target)}}
        return sample("elastic", "01") | {"alerts": [alert]}
    request = {"method": "GET", "path": "/p", "query": f"q={value}", "headers": [], "body": ""}
    return {"source": "shuffle", "alert": {"id": alert_id, "rule": {"class": "sqli"}, "request": request}}


class Installation:
    """A new installation, whose SIEMs are all down."""

    def __init__(self, gateway, serve, database_url):
        self.gateway, self.database_url = gateway, database_url
        # The verdict that each job is due, by its id.
        self.due = {}
        write_settings(gateway, serve(lambda _: Reply(503)), database_url)
        write_keys(gateway, gateway.run("keys", "generate"))
        gateway.create_token()
        # The data is opened years later, when retention would purge it.
        gateway.run("retention", "set", "--legal-hold", "true")
        self.connectors = {}
        for name, (kind, auth, settings) in CONNECTORS.items():
            self.connectors[name] = Connector(gateway, serve, name, gateway.add_connector(name, kind, auth))
            self.connectors[name].set(**settings)

    def send_alert(self, name, verdict):
        connector = self.connectors[name]
        kind, auth, _ = CONNECTORS[name]
        alert_id = f"stored-{len(self.due)}"
        body = json.dumps(webhook_body(kind, alert_id, VALUES[verdict]))
        if auth == "hmac":
            headers = connector.signature(body, alert_id)
        elif auth == "bearer":
            headers = {"Authorization": f"Bearer {connector.secret}"}
        else:
            headers = {"Authorization": "Basic " + base64.b64encode(f"user:{connector.secret}".encode()).decode()}
        reply = call("POST", connector.url, body, headers)
        assert reply.status == 202, reply.body
        [job] = reply.json()["jobs"]
        self.due[job["id"]] = verdict
        return job["id"]

    def send_alerts(self):
        """Sends an attack and a harmless alert to each connector."""
        for name in CONNECTORS:
            self.send_alert(name, REPRODUCED)
            self.send_alert(name, CLEARED)

    def send_file(self):
        form = (
            '--part\r\nContent-Disposition: form-data; name="consent"\r\n\r\nA test\r\n'
            '--part\r\nContent-Disposition: form-data; name="connector"\r\n\r\nshuffle\r\n'
            '--part\r\nContent-Disposition: form-data; name="file"; filename="note.txt"\r\n\r\nharmless text\r\n'
            "--part--\r\n"
        )
        headers = {
            "Authorization": f"Bearer {self.gateway.token}",
            "Content-Type": "multipart/form-data; boundary=part",
        }
        reply = call("POST", f"{self.gateway.url}/v1/files", form, headers)
        assert reply.status == 202, reply.body
        self.due[reply.json()["id"]] = "FILE_NO_FINDINGS"

    def every_delivery_has_failed(self):
        deliveries = [self.gateway.job(job_id)["delivery"] for job_id in self.due]
        return all(delivery and delivery["last_error"] for delivery in deliveries)

    def kill_a_worker_at_work(self):
        """Leaves one job running. A worker can finish before the signal comes, so this tries several times."""
        for _ in range(5):
            job_id = self.send_alert("splunk", REPRODUCED)
            command = self.gateway.command("worker", "--backend", "embedded")
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            worker = subprocess.Popen(command, env=environment(), start_new_session=True, **quiet)
            try:
                # No pause between looks, since a replay takes only milliseconds.
                deadline = time.monotonic() + 30
                while self.gateway.job(job_id)["state"] == "queued":
                    assert time.monotonic() < deadline, "the worker took no job"
            finally:
                os.killpg(worker.pid, signal.SIGKILL)
                worker.wait()
            # PostgreSQL may still be committing a verdict that the worker had sent.
            time.sleep(0.5)
            if self.gateway.job(job_id)["state"] == "running":
                return
        sys.exit("Each worker finished its job before it was killed. Try again.")

    def describe_jobs(self):
        described = []
        for job_id, verdict in self.due.items():
            job = self.gateway.job(job_id)
            digest = None
            if job["state"] == "done":
                assert job["delivery"]["state"] == "pending", job
                digest = evidence_digest(self.gateway.get(f"/v1/jobs/{job_id}/evidence").body)
            described.append({"job": job, "due": verdict, "evidence_digest": digest})
        return described

    def dump(self):
        if not self.database_url:
            backup = self.gateway.folder / "backup.db"
            self.gateway.run("backup", backup)
            return backup.read_bytes()
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", "--dbname", self.database_url])
        # Newer versions of pg_dump write these lines, and an older psql or server refuses them.
        unportable = (b"\\restrict ", b"\\unrestrict ", b"SET transaction_timeout ")
        return b"".join(line for line in dump.splitlines(keepends=True) if not line.startswith(unportable))

    def work_and_store(self, out):
        with self.gateway.serving():
            self.send_alerts()
            eventually(self.every_delivery_has_failed)
        with self.gateway.serving("--no-worker"):
            self.kill_a_worker_at_work()
            self.send_alerts()
            self.send_file()
            jobs = self.describe_jobs()

        out.mkdir(parents=True)
        secrets = {name: connector.secret for name, connector in self.connectors.items()}
        (out / "secrets.json").write_text(json.dumps({"token": self.gateway.token, "connectors": secrets}) + "\n")
        (out / "evidence.pub").write_text(self.gateway.run("evidence", "key"))
        (out / "jobs.json.gz").write_bytes(gzip.compress(json.dumps(jobs).encode(), mtime=0))
        (out / "database.gz").write_bytes(gzip.compress(self.dump(), mtime=0))
        shutil.copyfile(self.gateway.folder / "data/keys", out / "keys")

    def store_playbooks(self, path):
        def without_owner(member):
            return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

        with tarfile.open(path, "w:gz") as archive:
            for name, connector in self.connectors.items():
                self.gateway.run("connector", "playbook", name, "--url", PLACEHOLDER, "--out", connector.playbook)
                archive.add(connector.playbook, name, filter=without_owner)


def make(binary, scratch, out):
    with contextlib.ExitStack() as cleanup:

        def serve(respond, certificate=None):
            return cleanup.enter_context(contextlib.closing(Server(respond, certificate)))

        for database in DATABASES:
            (scratch / database).mkdir()
            database_url = cleanup.enter_context(empty_database(database))
            installation = Installation(Gateway(binary, scratch / database), serve, database_url)
            installation.work_and_store(out / database)
        # A playbook holds no secret, so one set serves both installations.
        installation.store_playbooks(out / "playbooks.tar.gz")


def main():
    binary = os.path.abspath(sys.argv[1])
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    release = AT_WORK / version
    if release.exists():
        sys.exit(f"{release} exists, and what is kept for a release is never rewritten.")
    # Built elsewhere and moved, so that a failure leaves no half of a release.
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        make(binary, Path(scratch), out)
        size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
        if size > LARGEST_BYTES:
            sys.exit(f"The release takes {size} bytes, and may take {LARGEST_BYTES}.")
        AT_WORK.mkdir(exist_ok=True)
        shutil.move(out, release)
    print(f"Wrote {release}: {size} bytes")


if __name__ == "__main__":
    main()
