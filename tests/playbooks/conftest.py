import itertools
import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from stand_ins import Certificate, Server, call, environment, eventually


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("TESTS_FULL"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TESTS_STRICT"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{reason}, and under TESTS_STRICT a skip is a failure"
    return report


class Gateway:
    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder
        self.numbers = itertools.count()
        self.token = json.loads(self.run("token", "create", "tests", "--role", "admin", "--json"))["token"]
        with (folder / "serve.log").open("w") as log:
            command = self.command("serve", "--listen", "127.0.0.1:0", "--backend", "embedded")
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment())
        self.url = self.process.stdout.readline().strip().removeprefix("listening on ")
        assert self.url, (folder / "serve.log").read_text()

    def command(self, *arguments):
        return [self.binary, *arguments, "--data-dir", self.folder / "data"]

    def run(self, *arguments, stdin=None):
        done = subprocess.run(self.command(*arguments), input=stdin, capture_output=True, text=True, env=environment())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def verdict(self, job_id):
        def finished():
            job = call("GET", f"{self.url}/v1/jobs/{job_id}", headers={"Authorization": f"Bearer {self.token}"}).json()
            return job["state"] == "done" and job["verdict"]

        return eventually(finished)


class Connector:
    """A connector and its generated playbook, behind a proxy that records requests and can inject faults."""

    def __init__(self, gateway, serve, kind, auth, certificate):
        self.gateway = gateway
        self.name = f"{kind}-{next(gateway.numbers)}"
        added = gateway.run("connector", "add", self.name, "--kind", kind, "--auth", auth, "--json")
        self.secret = json.loads(added)["secret"]
        # Replies to give, one a request, in place of the gateway's. None lets that request through.
        self.faults = []
        self.job_ids = []
        proxy = serve(self.forward, certificate)
        self.requests = proxy.requests
        self.url = proxy.url + json.loads(added)["path"]
        self.playbook = gateway.folder / self.name
        if kind != "generic":
            gateway.run("connector", "playbook", self.name, "--url", proxy.url, "--out", self.playbook)

    def forward(self, request):
        if self.faults and (fault := self.faults.pop(0)):
            return fault
        reply = call(request.method, self.gateway.url + request.target, request.body, dict(request.headers))
        if request.method == "POST" and reply.status in (200, 202):
            self.job_ids += [job["id"] for job in reply.json()["jobs"] if job["id"] not in self.job_ids]
        return reply

    def set(self, **settings):
        self.gateway.run("connector", "set", self.name, "--file", "-", stdin=json.dumps(settings))

    def verdicts(self):
        return [self.gateway.verdict(job_id) for job_id in self.job_ids]

    def signed_bodies(self):
        """What was posted, once the official library has checked the signature of every request."""
        for request in self.requests:
            Webhook(self.secret).verify(request.body, dict(request.headers), json_parse=False)
        return [request.json() for request in self.requests if request.method == "POST"]

    def signature(self, body, message_id="m1", at=None):
        at = at or datetime.now(UTC)
        signature = Webhook(self.secret).sign(message_id, at, body)
        return {"webhook-id": message_id, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


@pytest.fixture(scope="session")
def gateway(tmp_path_factory):
    binary = os.environ.get("SENTINELSANDBOX") or pytest.exit("set SENTINELSANDBOX to the binary's path", 2)
    gateway = Gateway(os.path.abspath(binary), tmp_path_factory.mktemp("gateway"))
    yield gateway
    gateway.process.terminate()
    try:
        gateway.process.communicate(timeout=3)
    except subprocess.TimeoutExpired:
        gateway.process.kill()
        gateway.process.communicate()


@pytest.fixture(scope="session")
def installed():
    """Gives the folder that `tests/prepare.sh` names in a variable, or skips the test."""

    def folder(variable):
        return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set; `tests/run --full` sets it"))

    return folder


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def serve():
    servers = []

    def start(respond, certificate=None):
        servers.append(Server(respond, certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def connect(gateway, serve):
    return lambda kind, auth="hmac", certificate=None: Connector(gateway, serve, kind, auth, certificate)
