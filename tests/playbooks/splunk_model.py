"""As much of Splunk as it takes to install the generated app and run its alert action."""

import configparser
import csv
import gzip
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from stand_ins import Certificate, Reply, environment, sample

# Splunk brings its own Python, which can be as old as 3.7.
PYTHON = os.environ.get("SPLUNK_PYTHON", sys.executable)
SESSION_KEY = "the-session-key"
NAMESPACE = "/servicesNS/nobody/sentinelsandbox"
ATTACK = sample("splunk", "01")["result"]


def results_file(rows):
    """Rows as Splunk writes them: every column in every row, and a twin column for multivalue fields."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.DictWriter(text, names + [f"__mv_{name}" for name in names])
    writer.writeheader()
    for row in rows:
        lists = {name: values for name, values in row.items() if isinstance(values, list)}
        joined = {name: "\n".join(values) for name, values in lists.items()}
        twins = {f"__mv_{name}": ";".join(f"${v.replace('$', '$$')}$" for v in lists[name]) for name in lists}
        writer.writerow(row | joined | twins)
    return gzip.compress(text.getvalue().encode(errors="surrogateescape"))


class Splunk:
    """The generated package, installed on a stand-in for splunkd."""

    def __init__(self, connector, folder, serve):
        self.connector, self.folder = connector, folder
        with tarfile.open(connector.playbook / "sentinelsandbox.tgz") as package:
            package.extractall(folder, filter="data")
        self.app = folder / "sentinelsandbox"
        self.stanza = dict(self.conf("alert_actions")["sentinelsandbox"])
        self.password = connector.secret
        self.is_configured = False
        self.is_allowed = True
        # A stock Splunk serves one certificate on all its ports, and it names no host.
        self.certificate = Certificate(folder, names_host=False)
        self.splunkd = serve(self.as_splunkd, self.certificate)
        self.web = serve(self.as_splunk_web)
        # Splunk points a script at authorities in its own folder, which may not be there.
        self.variables = {"SSL_CERT_FILE": str(folder / "openssl/cert.pem"), "SSL_CERT_DIR": str(folder / "openssl")}

    def conf(self, name):
        conf = configparser.ConfigParser(interpolation=None)
        conf.optionxform = str
        conf.read_string((self.app / f"default/{name}.conf").read_text())
        return conf

    def as_splunkd(self, request):
        if request.headers["Authorization"] != f"Splunk {SESSION_KEY}":
            return Reply(401)
        if not self.is_allowed:
            return Reply(403)
        if request.path != f"{NAMESPACE}/storage/passwords/sentinelsandbox:webhook:" or not self.password:
            return Reply(404)
        entries = {"entry": [{"content": {"clear_password": self.password}}]}
        return Reply(200, entries if request.query.get("output_mode") == "json" else b"<feed/>")

    def as_splunk_web(self, request):
        if request.headers["X-Splunk-Form-Key"] != "form-key" or not self.is_allowed:
            return Reply(403)
        form = dict(parse_qsl(request.body.decode()))
        match request.path.removeprefix(NAMESPACE), form:
            case "/storage/passwords", {"realm": "sentinelsandbox", "name": "webhook", "password": password}:
                if self.password:
                    return Reply(409)
                self.password = password
            case "/storage/passwords/sentinelsandbox:webhook:", {"password": password} if self.password:
                self.password = password
            case "/configs/conf-alert_actions/sentinelsandbox", _:
                self.stanza |= form
            case "/apps/local/sentinelsandbox", {"configured": "true"}:
                self.is_configured = True
            case _:
                return Reply(404)
        return Reply(200, {})

    def set_up(self, **typed):
        view = ElementTree.parse(self.app / "default/data/ui/views/setup.xml").getroot()
        ids = [element.get("id") for element in view.iterfind(".//*[@id]")]
        fields = {id_: {"id": id_, "value": typed.get(id_.removeprefix("sentinelsandbox-"), "")} for id_ in ids}
        script = self.app / "appserver/static" / view.get("script")
        command = ["node", Path(__file__).with_name("splunk_web.js"), script, self.web.url, json.dumps(fields)]
        return subprocess.check_output(command, text=True, env=environment())

    def fire(self, rows, **changes):
        path = self.folder / "results.csv.gz"
        path.write_bytes(results_file(rows))
        params = {key.removeprefix("param."): value for key, value in self.stanza.items() if key.startswith("param.")}
        payload = sample("splunk", "01") | {
            "server_uri": self.splunkd.url,
            "session_key": SESSION_KEY,
            "configuration": params,
            "results_file": str(path),
            "result": rows[0] if rows else None,
        }
        assert self.stanza["payload_format"] == "json"
        command = [PYTHON, self.app / "bin/sentinelsandbox.py", "--execute"]
        stdin = json.dumps(payload | changes)
        variables = environment(**self.variables)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=variables, timeout=50)
        assert all(re.match("(INFO|ERROR) ", line) for line in done.stderr.splitlines()), done.stderr
        assert SESSION_KEY not in done.stderr
        assert self.connector.secret not in done.stderr
        return done

    def sent_rows(self):
        return [row for body in self.connector.signed_bodies() for row in body["results"]]
