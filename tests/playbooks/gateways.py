"""The executable under test, and its connectors."""

import contextlib
import itertools
import json
import subprocess
from datetime import UTC, datetime

from standardwebhooks import Webhook

from stand_ins import call, environment, eventually


class Gateway:
    """An executable and its installation, whose data folder is `data` in `folder`."""

    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder
        self.numbers = itertools.count()
        self.token = self.url = None

    def command(self, *arguments):
        return [self.binary, *arguments, "--data-dir", self.folder / "data"]

    def run(self, *arguments, stdin=None):
        done = subprocess.run(self.command(*arguments), input=stdin, capture_output=True, text=True, env=environment())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create_token(self):
        self.token = json.loads(self.run("token", "create", "tests", "--role", "admin", "--json"))["token"]

    def add_connector(self, name, kind, auth):
        """Returns its secret."""
        return json.loads(self.run("connector", "add", name, "--kind", kind, "--auth", auth, "--json"))["secret"]

    @contextlib.contextmanager
    def serving(self, *options):
        log_path = self.folder / "serve.log"
        command = self.command("serve", "--listen", "127.0.0.1:0", "--backend", "embedded", *options)
        with log_path.open("w") as log:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment())
        try:
            self.url = process.stdout.readline().strip().removeprefix("listening on ")
            assert self.url, log_path.read_text()
            yield
        finally:
            process.terminate()
            try:
                process.communicate(timeout=3)
            except subprocess.TimeoutExpired:
                process.kill()
                process.communicate()

    def get(self, path):
        reply = call("GET", self.url + path, headers={"Authorization": f"Bearer {self.token}"})
        assert reply.status == 200, (path, reply.body)
        return reply

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}").json()

    def verdict(self, job_id):
        def finished():
            job = self.job(job_id)
            return job["state"] == "done" and job["verdict"]

        return eventually(finished)


class Connector:
    """A connector and its generated playbook, behind a proxy that records requests and can inject faults."""

    def __init__(self, gateway, serve, name, secret, certificate=None):
        self.gateway, self.name, self.secret = gateway, name, secret
        # Replies to give, one a request, in place of the gateway's. None lets that request through.
        self.faults = []
        self.job_ids = []
        proxy = serve(self.forward, certificate)
        self.requests = proxy.requests
        self.origin = proxy.url
        self.url = f"{proxy.url}/v1/webhooks/{name}"
        self.playbook = gateway.folder / name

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
