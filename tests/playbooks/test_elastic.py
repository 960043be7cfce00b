import json
import re
import time
import uuid

import pytest

from elastic_model import ALERTS, API_KEY, Elastic, Sender, run_rule_action
from opensearch import running
from stand_ins import REPRODUCED, WRONG_SECRET, Reply, call, eventually


@pytest.mark.parametrize("count", [1, 3])
def test_the_rule_action_gets_a_verdict_for_each_alert(connect, monkeypatch, count):
    connector = connect("elastic", "basic")
    reply = run_rule_action(connector, ALERTS[:count], monkeypatch)
    assert [job["alert_id"] for job in reply.json()["jobs"]] == [alert["_id"] for alert in ALERTS[:count]]
    assert connector.verdicts() == [REPRODUCED] * count


def test_quotes_and_backslashes_cannot_break_the_template(connect, monkeypatch):
    connector = connect("elastic", "basic")
    text = '"}],\\ {{date}} <é>&\n'
    alert = ALERTS[0] | {"url": {"original": f"/p?q={text}"}}
    assert run_rule_action(connector, [alert], monkeypatch, rule_name=text).status == 202
    body = connector.requests[0].json()
    assert (body["rule_name"], body["space_id"], body["alerts"]) == (text, "soc", [alert])


def test_each_generated_rule_has_a_connector_id_of_its_own(gateway, connect, tmp_path):
    """Kibana refuses an id that any space holds."""
    connector = connect("elastic", "basic")
    gateway.run("connector", "playbook", connector.name, "--url", "https://gw.example.com", "--out", tmp_path)
    first, second = (json.loads((folder / "rule.json").read_text()) for folder in (connector.playbook, tmp_path))
    assert first["actions"][0]["id"] != second["actions"][0]["id"]


def matches(query, event):
    """As much of Kibana's query language as the rule uses: `or` between groups of `field:value` joined by `and`."""

    def holds(term):
        field, wanted = re.fullmatch(r"([\w.]+):([\w.]+|\*)", term).groups()
        return field in event and wanted in ("*", event[field])

    groups = [group.removeprefix("(").removesuffix(")").split(" and ") for group in query.split(" or ")]
    return any(all(holds(term) for term in group) for group in groups)


def test_the_rule_takes_only_events_that_a_waf_flagged(connect):
    query = json.loads((connect("elastic").playbook / "rule.json").read_text())["query"]
    # ModSecurity also logs a request for its status alone.
    plain_error = {"event.dataset": "modsecurity.auditlog", "http.response.status_code": 400}
    assert not matches(query, plain_error)
    assert matches(query, plain_error | {"modsec.audit.messages": ["SQL Injection Attack Detected"]})
    assert not matches(query, {"event.dataset": "aws.waf", "event.action": "ALLOW"})
    assert matches(query, {"event.dataset": "aws.waf", "event.action": "BLOCK"})


@pytest.fixture
def elastic(connect, tmp_path, serve, certificate):
    return Elastic(connect("elastic"), tmp_path, serve, certificate)


def test_the_sender_signs_each_alert_once_even_one_that_turns_up_late(elastic):
    elastic.index(ALERTS[0], age_seconds=2 * 3600)
    ids = [elastic.index(ALERTS[0], age_seconds=1800), elastic.index(ALERTS[1])]
    assert elastic.run().returncode == 0
    ids.append(elastic.index(ALERTS[2], age_seconds=300))
    assert [elastic.run().returncode for _ in range(2)] == [0, 0]
    assert elastic.sent_ids() == ids
    body = elastic.connector.signed_bodies()[0]
    assert (body["space_id"], body["alerts"][0]["_index"]) == ("soc", ALERTS[0]["_index"])
    assert elastic.connector.verdicts() == [REPRODUCED] * 3


def test_an_outage_between_pages_of_one_timestamp_loses_and_repeats_nothing(elastic):
    now = time.time()
    ids = [elastic.index({"message": "no request"}, age_seconds=1800, now=now) for _ in range(130)]
    elastic.connector.faults += [Reply(429, headers={"Retry-After": "0"}), None, Reply(502)]
    assert elastic.run().returncode == 1
    assert len(elastic.connector.job_ids) == 100
    elastic.connector.requests.clear()
    assert elastic.run().returncode == 0
    assert elastic.sent_ids() == ids[100:]


def test_a_partial_search_is_made_again(elastic):
    alert_id = elastic.index(ALERTS[0], age_seconds=1800)
    elastic.failed_shards = 1
    assert "partial answer" in elastic.run().stderr
    elastic.failed_shards = 0
    elastic.run()
    assert elastic.sent_ids() == [alert_id]


def test_an_oversized_alert_holds_up_no_other(elastic):
    huge = elastic.index({"message": "x" * (9 << 20)})
    ordinary = elastic.index(ALERTS[0])
    done = elastic.run()
    assert done.returncode == 1
    assert f"alert {huge} was refused" in done.stderr
    assert elastic.sent_ids() == [ordinary]


def test_the_sender_names_what_is_wrong_and_keeps_the_alert(elastic, serve):
    elastic.index(ALERTS[0], age_seconds=1800)
    elsewhere = serve(lambda _: Reply(200))
    elastic.connector.faults.append(Reply(302, headers={"Location": elsewhere.url}))
    assert "redirect" in elastic.run().stderr
    assert elsewhere.requests == []
    assert "check ELASTIC_API_KEY" in elastic.run(ELASTIC_API_KEY="other").stderr
    assert "check --space" in elastic.run("--space", "other").stderr
    assert "set SENTINELSANDBOX_SECRET" in elastic.run(SENTINELSANDBOX_SECRET="").stderr
    assert "the gateway answered 401" in elastic.run(SENTINELSANDBOX_SECRET=WRONG_SECRET).stderr
    assert elastic.run().returncode == 0
    assert elastic.connector.verdicts() == [REPRODUCED]


@pytest.fixture(scope="session")
def opensearch(installed):
    with running(installed("TESTS_OPENSEARCH")) as server:
        yield server


def index_alerts(opensearch, count, at, tag="WAF"):
    """Adds alerts that share a timestamp, in no order, and returns their ids."""
    ids = [uuid.uuid4().hex for _ in range(count)]
    lines = []
    for alert_id in ids:
        alert = {"@timestamp": int(at * 1000), "kibana.alert.uuid": alert_id, "kibana.alert.rule.tags": ["Web", tag]}
        lines += [{"create": {"_id": alert_id}}, alert]
    assert not opensearch.ask("POST", "/.alerts-security.alerts-soc/_bulk?refresh=true", *lines)["errors"]
    return sorted(ids)


@pytest.mark.slow
def test_the_sender_searches_and_pages_through_a_real_index(opensearch, connect, tmp_path):
    keyword = {"type": "keyword"}
    fields = {"@timestamp": {"type": "date"}, "kibana.alert.uuid": keyword, "kibana.alert.rule.tags": keyword}
    # As Kibana keeps them: a hidden index behind an alias.
    index = {
        "settings": {"hidden": True, "number_of_shards": 2},
        "aliases": {".alerts-security.alerts-soc": {}},
        "mappings": {"dynamic": False, "properties": fields},
    }
    opensearch.ask("PUT", "/.internal.alerts-security.alerts-soc-000001", index)
    now = time.time()
    index_alerts(opensearch, 1, now - 2 * 3600)
    index_alerts(opensearch, 1, now - 60, tag="Endpoint")
    ids = index_alerts(opensearch, 230, now - 1800) + index_alerts(opensearch, 5, now - 60)

    sender = Sender(connect("elastic"), tmp_path, "--elasticsearch", opensearch.url)
    assert "check --query" in sender.run("--query", "tags:(").stderr
    assert "check --space" in sender.run("--space", "other").stderr
    assert sender.run().returncode == 0
    ids += index_alerts(opensearch, 1, now - 120)
    assert sender.run().returncode == 0
    assert sender.sent_ids() == ids


@pytest.mark.slow
@pytest.mark.parametrize("index", ["verdicts", "logs-sentinelsandbox.verdict-default"])
def test_a_real_index_or_data_stream_keeps_one_document_though_a_reply_is_lost(
    opensearch, gateway, connect, serve, monkeypatch, index
):
    # Elasticsearch comes with such a template.
    opensearch.ask("PUT", "/_index_template/logs", {"index_patterns": ["logs-*-*"], "data_stream": {}})
    statuses = []

    def lose_the_first_reply(request):
        reply = call(request.method, opensearch.url + request.target, request.body, dict(request.headers))
        statuses.append(reply.status)
        return reply if len(statuses) > 1 else Reply(503, headers={"Retry-After": "1"})

    connector = connect("elastic", "basic")
    url = serve(lose_the_first_reply).url
    connector.set(destination={"kind": "elasticsearch_index", "url": url, "api_key": API_KEY, "index": index})
    run_rule_action(connector, ALERTS[:1], monkeypatch)
    [job_id] = connector.job_ids
    eventually(lambda: job_id in gateway.run("deliveries", "list", connector.name, "--state", "delivered"), seconds=120)
    assert statuses == [201, 409]
    opensearch.ask("POST", f"/{index}/_refresh")
    [hit] = opensearch.ask("GET", f"/{index}/_search")["hits"]["hits"]
    assert (hit["_id"], hit["_source"]["verdict"]) == (job_id, REPRODUCED)
