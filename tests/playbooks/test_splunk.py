import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from splunk_model import ATTACK, SESSION_KEY, Splunk
from stand_ins import REPRODUCED, WRONG_SECRET, Certificate, Reply, environment, eventually, sample


@pytest.fixture
def splunk(connect, tmp_path, serve):
    return Splunk(connect("splunk"), tmp_path, serve)


def test_every_row_gets_a_verdict_and_the_session_key_stays_behind(splunk):
    done = splunk.fire([sample("splunk", number)["result"] for number in ("01", "02", "04")])
    assert done.returncode == 0, done.stderr
    [body] = splunk.connector.signed_bodies()
    assert set(body) == {"sid", "search_name", "app", "owner", "results_link", "results"}
    assert [row["rid"] for row in body["results"]] == ["0", "1", "2"]
    assert SESSION_KEY not in json.dumps(body)
    assert splunk.connector.verdicts() == [REPRODUCED] * 3


def test_text_and_multivalue_fields_arrive_as_they_were(splunk):
    row = {"url": '/p?q=é"\r\n,\0', "tag": ["a$;$b", "$", "two\nlines", ""], "_raw": "x" * 200_000}
    splunk.fire([row, {"url": "/caf\udce9", "rid": "17"}])
    assert splunk.sent_rows() == [{"rid": "0", **row}, {"rid": "17", "url": "/caf\\xe9"}]


def test_a_run_for_each_result_sends_only_its_own_row(splunk):
    for position in (0, 1):
        splunk.fire([ATTACK, ATTACK], result_id=position)
    assert [row["rid"] for row in splunk.sent_rows()] == ["0", "1"]
    assert len(splunk.connector.job_ids) == 2


def test_with_no_results_file_the_first_row_is_sent_and_with_no_rows_nothing(splunk):
    assert splunk.fire([], results_file="/absent").returncode == 0
    assert splunk.fire([ATTACK], results_file="/absent").returncode == 0
    assert [row["url"] for row in splunk.sent_rows()] == [ATTACK["url"]]


def test_many_rows_go_in_chunks(splunk):
    assert splunk.fire([{"src": "203.0.113.1"}] * 501).returncode == 0
    assert [len(body["results"]) for body in splunk.connector.signed_bodies()] == [500, 1]
    assert len(splunk.connector.job_ids) == 501


def test_a_chunk_that_is_too_big_is_halved_and_a_refused_row_stops_no_other(splunk):
    splunk.connector.faults += [Reply(413), Reply(413, {"message": "too big\nERROR forged"})]
    done = splunk.fire([ATTACK, ATTACK])
    assert done.returncode == 2
    assert "Rows 0 to 0 were refused (413): too big ERROR forged" in done.stderr
    assert splunk.connector.verdicts() == [REPRODUCED]


def test_a_busy_gateway_is_tried_again_and_a_repeat_makes_no_second_job(splunk):
    splunk.connector.faults.append(Reply(429, headers={"Retry-After": "1"}))
    assert [splunk.fire([ATTACK]).returncode for _ in range(2)] == [0, 0]
    assert len(splunk.connector.requests) == 3
    assert len({request.headers["webhook-id"] for request in splunk.connector.requests}) == 1
    assert len(splunk.connector.job_ids) == 1


def test_a_redirect_is_not_followed(splunk, serve):
    elsewhere = serve(lambda _: Reply(200))
    splunk.connector.faults.append(Reply(302, headers={"Location": elsewhere.url}))
    assert "redirect" in splunk.fire([ATTACK]).stderr
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("is_allowed", False, "soc_alerts, lacks the list_storage_passwords capability"),
        ("password", None, "set-up page"),
        ("password", "a-bearer-token", "not a whsec_ signing secret"),
        ("password", WRONG_SECRET, "The gateway answered 401"),
        ("stanza", {"payload_format": "json", "param.url": ""}, "must start with https://"),
    ],
)
def test_a_fault_in_the_set_up_is_named(splunk, name, value, advice):
    setattr(splunk, name, value)
    done = splunk.fire([ATTACK])
    assert done.returncode == 2
    assert advice in done.stderr
    assert splunk.connector.job_ids == []


def test_the_set_up_page_stores_what_the_action_needs_to_reach_a_private_ca(connect, tmp_path, serve, certificate):
    splunk = Splunk(connect("splunk", certificate=certificate), tmp_path, serve)
    splunk.password = None
    assert "whsec_" in splunk.set_up(secret="half")
    assert "https://" in splunk.set_up(secret=WRONG_SECRET, url="ftp://127.0.0.1")
    assert not splunk.is_configured
    assert "Saved" in splunk.set_up(secret=WRONG_SECRET)
    assert "Enter its CA certificate" in splunk.fire([ATTACK]).stderr
    assert "Saved" in splunk.set_up(secret=splunk.connector.secret, ca=certificate.pem)
    assert splunk.is_configured
    assert splunk.fire([ATTACK]).returncode == 0
    assert splunk.connector.verdicts() == [REPRODUCED]
    splunk.is_allowed = False
    assert "403" in splunk.set_up(secret=WRONG_SECRET)


def test_the_action_trusts_certifi_s_authorities_unless_it_is_given_a_ca(
    connect, tmp_path, tmp_path_factory, serve, certificate
):
    splunk = Splunk(connect("splunk", certificate=certificate), tmp_path, serve)
    # A certifi that lists the gateway's certificate makes it a publicly trusted one.
    library = tmp_path_factory.mktemp("library")
    (library / "certifi.py").write_text(f"def where(): return {str(certificate.path)!r}")
    splunk.variables["PYTHONPATH"] = str(library)
    assert splunk.fire([ATTACK]).returncode == 0
    splunk.stanza["param.ca_pem"] = Certificate(library).pem
    assert "Enter its CA certificate" in splunk.fire([ATTACK]).stderr


def test_with_no_certifi_the_action_trusts_the_system_s_authorities(splunk, certificate, monkeypatch):
    for name, value in splunk.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(sys.modules, "certifi", None)
    spec = importlib.util.spec_from_file_location("action", splunk.app / "bin/sentinelsandbox.py")
    action = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(action)
    action.SYSTEM_BUNDLES = (str(splunk.folder / "absent.pem"), str(certificate.path))
    assert action.trusting("").cert_store_stats()["x509"] == 1


def test_a_stock_collector_gets_verdicts_once_its_certificate_is_pinned(gateway, splunk, serve):
    def as_collector(request):
        return (
            Reply(200, {"text": "Success", "code": 0}) if request.body else Reply(400, {"text": "No data", "code": 5})
        )

    collector = serve(as_collector, splunk.certificate)
    destination = {"kind": "splunk_hec", "url": collector.url, "token": "t"}
    splunk.connector.set(destination=destination | {"ca_pem": splunk.certificate.pem})
    command = gateway.command("connector", "test", splunk.connector.name)
    refused = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=50)
    assert refused.returncode != 0
    assert splunk.certificate.sha256 in refused.stdout + refused.stderr
    assert collector.requests == []

    splunk.connector.set(destination=destination | {"certificate_sha256": splunk.certificate.sha256})
    gateway.run("connector", "test", splunk.connector.name)
    collector.requests.clear()
    splunk.fire([ATTACK])
    assert eventually(lambda: collector.requests)[0].json()["event"]["verdict"] == REPRODUCED


def test_the_dashboard_and_searches_name_only_what_a_delivered_verdict_has(splunk, serve):
    collector = serve(lambda _: Reply(200, {"text": "Success", "code": 0}))
    splunk.connector.set(destination={"kind": "splunk_hec", "url": collector.url, "token": "t"})
    splunk.fire([ATTACK])
    delivered = eventually(lambda: collector.requests)[0].json()
    macros = splunk.conf("macros")
    assert f'sourcetype="{delivered["sourcetype"]}"' in macros["sentinelsandbox_verdicts"]["definition"]
    assert splunk.conf("props")[delivered["sourcetype"]]["KV_MODE"] == "json"

    dashboard = ElementTree.parse(splunk.app / "default/data/ui/views/verdicts.xml")
    saved = splunk.conf("savedsearches")
    searches = [query.text for query in dashboard.iter("query")] + [saved[name]["search"] for name in saved.sections()]
    assert set(re.findall(r"`(sentinelsandbox_\w+)`", " ".join(searches))) == set(macros.sections())
    of_verdicts = "|".join(search for search in searches if "`sentinelsandbox_verdicts`" in search)
    fields = set(" ".join(re.findall(r"\b(?:table _time|dedup|by) ([\w ]+)", of_verdicts)).split())
    assert {"verdict", "job_id", "summary"} <= fields <= set(delivered["event"])
    # A token can be set from a link, so each is quoted; and only an html panel would render markup.
    assert set(re.findall(r"\$\S+\$", of_verdicts)) == {"$verdict|s$"}
    assert dashboard.find(".//html") is None


def test_the_action_can_be_run_from_incident_review(splunk):
    assert json.loads(splunk.stanza["param._cam"])["supports_adhoc"] is True


def test_the_package_passes_appinspect_s_cloud_checks(gateway, connect, tmp_path, serve):
    # Splunk Cloud refuses a plain-HTTP address. This one is only written into the files.
    gateway.run("connector", "playbook", connect("splunk").name, "--url", "https://gw.example.com", "--out", tmp_path)
    offline = serve(lambda _: Reply(503))
    report = tmp_path / "report.json"
    command = [Path(sys.executable).with_name("splunk-appinspect"), "inspect", tmp_path / "sentinelsandbox.tgz"]
    command += ["--mode", "precert", "--included-tags", "cloud", "--output-file", report]
    variables = environment(HOME=str(tmp_path), http_proxy=offline.url, https_proxy=offline.url)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=variables, cwd=tmp_path)
    # It exits 0 whatever it finds.
    [app] = json.loads(report.read_text())["reports"]
    checks = [check for group in app["groups"] for check in group["checks"]]
    assert sum(check["result"] == "success" for check in checks) > 100
    noted = {c["name"]: c["messages"] for c in checks if c["result"] not in ("success", "not_applicable", "skipped")}
    # Any app with a Python file gets this reminder about Python 2.
    noted.pop("check_for_python_script_existence")
    assert noted == {}
