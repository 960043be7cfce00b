"""As much of Kibana and Elasticsearch as it takes to run the generated rule action and sender."""

import base64
import json
import subprocess
import sys
import time
import uuid

import chevron

from stand_ins import Reply, call, environment, sample

API_KEY = "aWQ6a2V5"
# SQL injections in a query, a body and a header.
ALERTS = sample("elastic", "01")["alerts"] + sample("elastic", "02")["alerts"][1:]


class Alerts(list):
    """Kibana gives each array in a template's context this property."""

    @property
    def asJSON(self):  # noqa: N802
        return json.dumps(self, separators=(",", ":"), ensure_ascii=False)


def run_rule_action(connector, alerts, monkeypatch, rule_name="WAF"):
    """Renders the rule's action and sends it through the webhook connector, as Kibana does."""
    webhook = json.loads((connector.playbook / "connector.json").read_text())
    [action] = json.loads((connector.playbook / "rule.json").read_text())["actions"]
    assert action["action_type_id"] == webhook["connector_type_id"]
    # Kibana refuses any other id for a connector.
    assert uuid.UUID(action["id"]).version in (1, 4)
    # Kibana's editor rewrites a template that holds a backslash.
    assert "\\" not in action["params"]["body"]
    monkeypatch.setattr(chevron.renderer, "_html_escape", lambda text: json.dumps(text)[1:-1])
    context = {
        "rule": {"id": "r1", "name": rule_name, "spaceId": "soc"},
        "date": "2026-03-02T10:10:04.530Z",
        "state": {"signals_count": len(alerts)},
        "context": {"alerts": Alerts(alerts)},
    }
    body = chevron.render(action["params"]["body"], context)
    config = webhook["config"]
    assert (config["hasAuth"], config["authType"]) == (True, "webhook-authentication-basic")
    credentials = base64.b64encode(f"{webhook['secrets']['user']}:{connector.secret}".encode()).decode()
    headers = config["headers"] | {"Authorization": f"Basic {credentials}"}
    return call(config["method"].upper(), config["url"], body.encode(), headers)


class Sender:
    """The generated sender, with the options that say where Elasticsearch is."""

    def __init__(self, connector, folder, *options):
        self.connector, self.folder, self.options = connector, folder, options

    def run(self, *arguments, **variables):
        command = [sys.executable, self.connector.playbook / "sender.py", "--once", "--space", "soc", *self.options]
        command += ["--state", self.folder / "state.json", *arguments]
        variables = {"SENTINELSANDBOX_SECRET": self.connector.secret, "ELASTIC_API_KEY": API_KEY} | variables
        done = subprocess.run(command, capture_output=True, text=True, env=environment(**variables), timeout=50)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def sent_ids(self):
        return [alert["_id"] for body in self.connector.signed_bodies() for alert in body["alerts"]]


class Elastic(Sender):
    """The sender, and a stand-in for the one search that it makes."""

    def __init__(self, connector, folder, serve, certificate):
        self.hits = []
        self.failed_shards = 0
        server = serve(self.search, certificate)
        super().__init__(connector, folder, "--elasticsearch", server.url, "--elasticsearch-ca", certificate.path)

    def index(self, alert, age_seconds=0, now=None):
        alert_id = f"{len(self.hits):064x}"
        at = int(((now or time.time()) - age_seconds) * 1000)
        source = {name: value for name, value in alert.items() if not name.startswith("_")}
        self.hits.append({"_id": alert_id, "_index": ALERTS[0]["_index"], "_source": source, "sort": [at, alert_id]})
        return alert_id

    def search(self, request):
        if request.headers["Authorization"] != f"ApiKey {API_KEY}":
            return Reply(401)
        if request.path != "/.alerts-security.alerts-soc/_search":
            return Reply(404)
        search = request.json()
        recent, chosen = search["query"]["bool"]["filter"]
        is_known = search["sort"] == [{"@timestamp": "asc"}, {"kibana.alert.uuid": "asc"}] and "query_string" in chosen
        if not is_known or request.headers["Content-Type"] != "application/json":
            return Reply(400)
        since, after = recent["range"]["@timestamp"]["gte"], search.get("search_after", [])
        hits = [hit for hit in self.hits if hit["sort"][0] >= since and hit["sort"] > after]
        page = sorted(hits, key=lambda hit: hit["sort"])[: search["size"]]
        return Reply(200, {"timed_out": False, "_shards": {"failed": self.failed_shards}, "hits": {"hits": page}})
