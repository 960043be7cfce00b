"""A real OpenSearch on loopback. It shares Elasticsearch's search and document routes, but has no API keys."""

import contextlib
import json
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from stand_ins import call, environment

START_SECONDS = 300
SETTINGS = {
    "node.name": "tests",
    "discovery.type": "single-node",
    "network.host": "127.0.0.1",
    "http.port": 0,
    "transport.port": 0,
    "node.portsfile": True,
    "cluster.routing.allocation.disk.threshold_enabled": False,
}


class OpenSearch:
    def __init__(self, url):
        self.url = url

    def ask(self, method, path, *documents):
        body = "".join(json.dumps(document) + "\n" for document in documents).encode()
        reply = call(method, self.url + path, body, {"Content-Type": "application/json"})
        assert reply.status in (200, 201), reply.body
        return reply.json()


@contextlib.contextmanager
def running(prefix):
    """Runs the OpenSearch that conda-forge's package put under `prefix`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        configure(prefix / "libexec/opensearch/config", folder)
        variables = environment(
            OPENSEARCH_JAVA_HOME=str(prefix / "lib/jvm"),
            OPENSEARCH_JAVA_OPTS="-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            OPENSEARCH_PATH_CONF=str(folder / "config"),
            OPENSEARCH_TMPDIR=name,
        )
        owner = unprivileged_owner(folder)
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(
                [prefix / "bin/opensearch"], stdout=output, stderr=output, cwd=folder, env=variables, **owner
            )
        try:
            server = OpenSearch(f"http://{address_of(process, folder)}")
            server.ask("GET", "/_cluster/health?wait_for_status=yellow")
            yield server
        finally:
            process.kill()
            process.wait()


def configure(stock, folder):
    config = shutil.copytree(stock, folder / "config")
    paths = {"path.data": str(folder / "data"), "path.logs": str(folder / "logs")}
    (config / "opensearch.yml").write_text(json.dumps(SETTINGS | paths))
    # The stock options write into the installation's own folder.
    options = config / "jvm.options"
    options.write_text(options.read_text().replace("logs/", f"{folder}/"))


def unprivileged_owner(folder):
    """OpenSearch refuses to run as root, so root gives the folder to `nobody`. Returns how to start it as the owner."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def address_of(process, folder):
    ports = folder / "logs/http.ports"
    deadline = time.monotonic() + START_SECONDS
    while not ports.exists():
        assert process.poll() is None, (folder / "output").read_text()
        assert time.monotonic() < deadline, (folder / "output").read_text()
        time.sleep(0.2)
    return ports.read_text().split()[0]
