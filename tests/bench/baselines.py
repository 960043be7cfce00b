"""What the product is measured against."""

import hashlib
import hmac
import http.client
import json
import os
import socket
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import load
from alerts import Alert
from processes import free_port, serving

MODSECURITY_RULES = """SecRuleEngine DetectionOnly
SecRequestBodyAccess On
SecRule REQUEST_HEADERS:Content-Type "^application/json" "id:1,phase:1,pass,nolog,ctl:requestBodyProcessor=JSON"
SecRule REQUEST_HEADERS:Content-Type "^application/xml" "id:2,phase:1,pass,nolog,ctl:requestBodyProcessor=XML"
SecAuditEngine Off
Include /etc/modsecurity/crs/crs-setup.conf
Include /usr/share/modsecurity-crs/rules/*.conf
"""
NGINX_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def network_and_two_containers(image: str) -> float:
    """Seconds to give one alert a network, a target and a runner, and remove them. Neither does any work."""
    started = time.perf_counter()
    with ExitStack() as made:
        network = _docker("POST", "/networks/create", {"Name": f"bench-{uuid.uuid4()}", "Internal": True})["Id"]
        made.callback(_docker, "DELETE", f"/networks/{network}")
        for program in (["sleep", "60"], ["true"]):
            container = {"Image": image, "Entrypoint": program, "HostConfig": {"NetworkMode": network}}
            path = "/containers/" + _docker("POST", "/containers/create", container)["Id"]
            made.callback(_docker, "DELETE", f"{path}?force=true")
            _docker("POST", f"{path}/start")
        _docker("POST", f"{path}/wait")
    return time.perf_counter() - started


def _docker(method: str, path: str, body: object = None) -> dict[str, Any]:
    with closing(http.client.HTTPConnection("docker")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
        connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
    if response.status >= 300:
        raise RuntimeError(f"Docker refused {method} {path}: {answer!r}")
    return dict(json.loads(answer or b"{}"))


def webhook_rate(alerts: list[Alert], connections: int, folder: Path) -> float:
    """Requests a second that Debian's `webhook` takes, when it checks an HMAC and runs /bin/true for each."""
    secret, port = uuid.uuid4().hex, free_port()
    match = {"type": "payload-hmac-sha256", "secret": secret, "parameter": {"source": "header", "name": "X-Signature"}}
    hook = {"id": "waf", "execute-command": "/bin/true", "trigger-rule": {"match": match}}
    (folder / "hooks.json").write_text(json.dumps([hook]))

    def signed(body: bytes, key: str) -> bytes:
        return load.post("/hooks/waf", {"X-Signature": hmac.new(key.encode(), body, hashlib.sha256).hexdigest()}, body)

    requests = [signed(json.dumps(alert).encode(), secret) for alert in alerts]
    command = ["webhook", "-hooks", str(folder / "hooks.json"), "-ip", "127.0.0.1", "-port", str(port)]
    with serving(command, port, folder / "webhook.log"):
        if 200 in load.send(port, [signed(b"{}", "another key")], 1).statuses:
            raise RuntimeError("webhook does not check signatures")
        return load.send(port, requests, connections).rate_of(200)


def core_rule_set_rate(alerts: list[Alert], connections: int, folder: Path) -> float:
    """Requests a second that nginx flags on all cores, at the lowest paranoia level and with no audit log."""
    port = free_port()
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in NGINX_TEMPORARY)
    (folder / "rules.conf").write_text(MODSECURITY_RULES)
    (folder / "nginx.conf").write_text(
        f"""load_module /usr/lib/nginx/modules/ngx_http_modsecurity_module.so;
        daemon off; worker_processes auto; pid {folder}/nginx.pid; error_log /dev/null; events {{}}
        http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port} reuseport; root /nonexistent;
            modsecurity on; modsecurity_rules_file {folder}/rules.conf; }} }}"""
    )
    requests = [
        load.request(sent["method"], f"{sent['path']}?{sent['query']}", sent["headers"], sent["body"].encode())
        for sent in (alert["request"] for alert in alerts)
    ]
    with serving(["/usr/sbin/nginx", "-c", str(folder / "nginx.conf")], port, folder / "nginx.log"):
        load.send(port, requests[:connections], connections)
        return len(requests) / load.send(port, requests, connections).seconds
