"""The executable under measurement, with its default settings."""

import base64
import hmac
import http.client
import json
import os
import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import load
from alerts import Alert
from processes import free_port, serving, wait_until

FAULTS = ("sandbox_failed", "deadline_passed", "control_failed")


@dataclass
class Connector:
    path: str
    secret: str

    def signed(self, document: object, query: str = "") -> bytes:
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        body, delivery, now = json.dumps(document).encode(), uuid.uuid4().hex, str(int(time.time()))
        signature = base64.b64encode(hmac.digest(key, f"{delivery}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": delivery, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        return load.post(self.path + query, headers, body)


@dataclass
class Gateway:
    port: int
    process: int
    token: str
    data: Path

    def add_connector(self, name: str, **settings: object) -> Connector:
        added = json.loads(self.call("POST", "/v1/connectors", {"name": name, "kind": "generic"}))
        self.call("PATCH", f"/v1/connectors/{name}", {"rate_limit": 0} | settings)
        return Connector(f"/v1/webhooks/{name}", added["secret"])

    def store(self, connector: Connector, alerts: list[Alert]) -> None:
        """Posts alerts as quickly as may be, a hundred to a webhook."""
        groups = [connector.signed(alerts[at : at + 100]) for at in range(0, len(alerts), 100)]
        load.send(self.port, groups, 4).rate_of(202)

    def seconds_to_verdict(self, connector: Connector, alert: Alert) -> float:
        return 1 / load.send(self.port, [connector.signed(alert, "?wait=50")], 1).rate_of(200)

    def wait_for_verdicts(self, count: int) -> None:
        wait_until("all are judged", lambda: self.metric("verdicts_total") >= count)

    def get(self, target: str) -> str:
        return self.call("GET", target, None)

    def call(self, method: str, target: str, document: object) -> str:
        body = None if document is None else json.dumps(document)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target, body, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
                raise RuntimeError(f"{target} answered {response.status}")
            return response.read().decode()

    def metric(self, name: str) -> int:
        """The sum of the series that begin so."""
        lines = self.get("/metrics").splitlines()
        return round(sum(float(line.split()[-1]) for line in lines if line.startswith(f"sentinelsandbox_{name}")))

    def peak_megabytes(self) -> float:
        peak = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process}/status").read_text())
        return int(peak[0]) * 1024 / 1e6


@dataclass
class Product:
    executable: str
    image: str
    folder: Path

    @contextmanager
    def gateway(self, role: str = "--backend=docker") -> Iterator[Gateway]:
        """A gateway and its worker, on Docker and a new SQLite database."""
        with tempfile.TemporaryDirectory(dir=self.folder) as data:
            token = self._output(["token", "create", "bench", "--role", "admin"], data).decode().strip()
            port = free_port()
            serve = [self.executable, "serve", role, f"--listen=127.0.0.1:{port}", f"--data-dir={data}"]
            with serving(serve, port, self.folder / "gateway.log", self._environment()) as process:
                gateway = Gateway(port, process, token, Path(data))
                yield gateway
                if gateway.metric('verdicts_total{verdict="SANDBOX_ERROR"'):
                    raise RuntimeError("a sandbox failed")

    def verify_rate(self, alerts: list[Alert], backend: str) -> float:
        """Alerts a second, from the command's start to its end."""
        file = self.folder / "alerts.jsonl"
        file.write_text("".join(json.dumps(alert) + "\n" for alert in alerts))
        started = time.perf_counter()
        output = self._output(["verify", str(file), "--json", "--backend", backend], str(self.folder / "verify"))
        seconds = time.perf_counter() - started
        reasons = [json.loads(line)["reason"] for line in output.splitlines()]
        if len(reasons) != len(alerts) or any(fault in reasons for fault in FAULTS):
            raise RuntimeError(f"not every alert was judged: {set(reasons)}")
        return len(alerts) / seconds

    def twin_log(self, twin: str, alerts: list[Alert]) -> str:
        """What `verify` logs while it replays alerts that must all have no effect on this twin."""
        twin_file, file = self.folder / "twin.toml", self.folder / "alerts.jsonl"
        twin_file.write_text(twin)
        file.write_text("".join(json.dumps(alert) + "\n" for alert in alerts))
        verify = ["verify", str(file), "--json", "--backend=docker", "--twin", str(twin_file)]
        run = self.run(verify, str(self.folder / "verify"), SENTINEL_LOG="debug")
        results = [json.loads(line)["twin"]["result"] for line in run.stdout.splitlines()]
        if results != ["no_effect"] * len(alerts):
            raise RuntimeError(f"not every request arrived and did nothing: {results}")
        return run.stderr.decode()

    def _output(self, arguments: list[str], data: str) -> bytes:
        return self.run(arguments, data).stdout

    def run(self, arguments: list[str], data: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
        command = [self.executable, *arguments, "--data-dir", data]
        run = subprocess.run(command, capture_output=True, env=self._environment() | variables, check=False)
        if run.returncode:
            raise RuntimeError(f"{arguments[0]} failed: {run.stderr.decode()}")
        return run

    def _environment(self) -> dict[str, str]:
        return os.environ | {"SENTINEL_SANDBOX__IMAGE": self.image}
