"""An installation that an earlier release left with work to do is upgraded, finishes it, and serves its old playbooks.

`tests/releases/make-at-work` writes the installations, and at_work.py describes them.
"""

import contextlib
import gzip
import json
import os
import re
import tarfile
from urllib.parse import parse_qs

import pytest

from at_work import (
    AT_WORK,
    DATABASES,
    PLACEHOLDER,
    RELEASES,
    SIEM_SECRET,
    empty_database,
    evidence_digest,
    psql,
    write_keys,
    write_settings,
)
from azure_model import Run, deploy
from elastic_model import ALERTS, Elastic, run_rule_action
from gateways import Connector, Gateway
from sentinel_model import INCIDENT, WORKFLOW, assert_reproduced, signing_workflow
from shuffle_model import Shuffle
from splunk_model import ATTACK, Splunk
from stand_ins import CLEARED, REPRODUCED, Reply, Server, eventually, sample

VERSIONS = sorted(folder.name for folder in AT_WORK.glob("[0-9]*"))


class Siems:
    """Every destination, back up. It wants the stored credentials, and keeps each (alert id, verdict) it is given."""

    def __init__(self):
        self.arrivals = []

    def answer(self, request):
        if request.path.endswith("/oauth2/v2.0/token"):
            is_known = parse_qs(request.body.decode())["client_secret"] == [SIEM_SECRET]
            return Reply(200, {"access_token": SIEM_SECRET, "expires_in": 3600}) if is_known else Reply(401)
        if not request.headers.get("Authorization", "").endswith(SIEM_SECRET):
            return Reply(401)
        if request.path.startswith("/subscriptions/"):
            return self.as_sentinel(request)
        if request.path.startswith("/services/collector"):
            for line in request.body.splitlines():
                self.keep(json.loads(line)["event"])
            return Reply(200, {"text": "Success", "code": 0})
        if request.path == "/api/detection_engine/signals/tags":
            [alert_id], [tag] = request.json()["ids"], request.json()["tags"]["tags_to_add"]
            self.arrivals.append((alert_id, tag.removeprefix("SentinelSandbox:")))
            return Reply(200, {"updated": 1})
        if request.path.startswith("/verdicts/_create/"):
            self.keep(request.json())
            return Reply(201, {"result": "created"})
        if request.path == "/hook":
            self.keep(request.json())
            return Reply(200, {"success": True})
        return Reply(404)

    def as_sentinel(self, request):
        # A stored incident has the same name as its one alert.
        incident, *below = request.path.partition("/incidents/")[2].split("/")
        match request.method, below:
            case "PUT", ["comments", _]:
                verdict = re.search(r"SentinelSandbox: (\w+)", request.json()["properties"]["message"])[1]
                self.arrivals.append((incident, verdict))
                return Reply(201, {})
            case "POST", ["alerts"]:
                return Reply(200, {"value": []})
            case "GET" | "PUT", []:
                return Reply(200, {"etag": "1", "properties": {}})
        return Reply(404)

    def keep(self, event):
        self.arrivals.append((event["alert_id"], event["verdict"]))


class Upgraded:
    """A copy of a stored installation, under the executable that is being tested."""

    def __init__(self, gateway, stored):
        self.gateway, self.stored = gateway, stored
        self.siems = Siems()
        secrets = json.loads((stored / "secrets.json").read_text())
        gateway.token, self.secrets = secrets["token"], secrets["connectors"]
        self.records = json.loads(gzip.decompress((stored / "jobs.json.gz").read_bytes()))

    def restore(self, siem, database_url):
        write_settings(self.gateway, siem, database_url)
        write_keys(self.gateway, (self.stored / "keys").read_text())
        content = gzip.decompress((self.stored / "database.gz").read_bytes())
        if database_url:
            psql(database_url, content)
        else:
            (self.gateway.folder / "data/sentinelsandbox.db").write_bytes(content)

    def left(self, state):
        """The records of the jobs that the old release left in this state."""
        records = [record for record in self.records if record["job"]["state"] == state]
        assert records, f"no stored job is {state}"
        return records

    def wait_for_deliveries(self):
        for record in self.records:
            job_id = record["job"]["id"]
            self.gateway.verdict(job_id)
            eventually(lambda job_id=job_id: self.gateway.job(job_id)["delivery"]["state"] != "pending")


@pytest.fixture(scope="module", params=[f"{version}/{database}" for version in VERSIONS for database in DATABASES])
def upgraded(request, binary, tmp_path_factory):
    stored = AT_WORK / request.param
    if stored.name == "postgres" and not os.environ.get("TESTS_POSTGRES"):
        pytest.skip("TESTS_POSTGRES is not set; `tests/run` sets it")
    upgraded = Upgraded(Gateway(binary, tmp_path_factory.mktemp("upgraded")), stored)
    # The SIEMs are up before the gateway is. A delivery over 72 hours old gets one more try, which must not fail.
    with contextlib.closing(Server(upgraded.siems.answer)) as siem, empty_database(stored.name) as database_url:
        upgraded.restore(siem, database_url)
        with upgraded.gateway.serving():
            upgraded.wait_for_deliveries()
            # Sweeps now, so that no test depends on when the gateway does. The stored legal hold must keep everything.
            upgraded.gateway.run("retention", "sweep")
            yield upgraded


def test_every_release_has_left_work_to_finish():
    """Without its folder, a release would go untested and nothing here would fail."""
    missing = [folder.name for folder in RELEASES.glob("[0-9]*") if folder.name not in VERSIONS]
    assert not missing, f"run tests/releases/make-at-work with the executable of {missing}"


def test_queued_alerts_and_files_get_their_verdicts(upgraded):
    due = {record["job"]["id"]: record["due"] for record in upgraded.left("queued")}
    assert set(due.values()) == {REPRODUCED, CLEARED, "FILE_NO_FINDINGS"}
    assert {job_id: upgraded.gateway.verdict(job_id) for job_id in due} == due


def test_the_job_of_a_killed_worker_is_taken_up(upgraded):
    [record] = upgraded.left("running")
    assert upgraded.gateway.verdict(record["job"]["id"]) == record["due"]


def test_every_verdict_reaches_its_siem_exactly_once(upgraded):
    for record in upgraded.records:
        job = upgraded.gateway.job(record["job"]["id"])
        assert job["delivery"]["state"] == "delivered", job["delivery"]
        arrived = [verdict for alert_id, verdict in upgraded.siems.arrivals if alert_id == record["job"]["alert"]["id"]]
        assert arrived == [job["verdict"]], job


def as_much_as(now, then):
    """`now` without the keys that `then` lacks, since a release may add some."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_much_as(now[key], then[key]) for key in then if key in now}
    return now


def test_old_verdicts_are_unchanged(upgraded):
    for record in upgraded.left("done"):
        then = {key: value for key, value in record["job"].items() if key not in ("delivery", "deliveries")}
        assert as_much_as(upgraded.gateway.job(then["id"]), then) == then


def test_old_evidence_is_unchanged(upgraded):
    for record in upgraded.left("done"):
        bundle = upgraded.gateway.get(f"/v1/jobs/{record['job']['id']}/evidence").body
        assert evidence_digest(bundle) == record["evidence_digest"]


def test_old_and_new_evidence_verifies_with_the_old_key(upgraded, tmp_path):
    # One job for each stored state and verdict, since each check starts a process.
    chosen = {(record["job"]["state"], record["due"]): record["job"]["id"] for record in upgraded.records}
    for job_id in chosen.values():
        bundle = tmp_path / f"{job_id}.zip"
        bundle.write_bytes(upgraded.gateway.get(f"/v1/jobs/{job_id}/evidence").body)
        verified = upgraded.gateway.run("evidence", "verify", bundle, "--key", upgraded.stored / "evidence.pub")
        assert f"Job {job_id}: {upgraded.gateway.verdict(job_id)}" in verified


def test_the_audit_trail_verifies_and_no_row_is_damaged(upgraded):
    upgraded.gateway.run("audit", "verify")
    upgraded.gateway.run("database", "check")


@pytest.fixture
def old_connector(upgraded, serve, tmp_path):
    """Gives a stored connector, with its old secret and its old playbook."""

    def unpack(name, certificate=None):
        connector = Connector(upgraded.gateway, serve, name, upgraded.secrets[name], certificate)
        with tarfile.open(upgraded.stored.parent / "playbooks.tar.gz") as archive:
            archive.extractall(tmp_path / "playbooks", filter="data")
        connector.playbook = tmp_path / "playbooks" / name
        readdress(connector.playbook, connector)
        return connector

    return unpack


def readdress(folder, connector):
    """Puts the gateway's real address in place of the placeholder, in every file but an archive."""
    for path in folder.rglob("*"):
        if path.is_file() and path.suffix not in (".tgz", ".zip"):
            path.write_bytes(path.read_bytes().replace(f"{PLACEHOLDER}/".encode(), f"{connector.origin}/".encode()))


def test_the_old_splunk_action_gets_a_verdict(old_connector, tmp_path, serve):
    splunk = Splunk(old_connector("splunk"), tmp_path, serve)
    splunk.stanza["param.url"] = splunk.stanza["param.url"].replace(PLACEHOLDER, splunk.connector.origin)
    done = splunk.fire([ATTACK])
    assert done.returncode == 0, done.stderr
    assert splunk.connector.verdicts() == [REPRODUCED]


def test_the_old_sentinel_playbook_comments_and_labels(old_connector):
    connector = old_connector("sentinel")
    workflow = deploy(connector.playbook / "playbook.json", secret=connector.secret)[WORKFLOW]
    assert_reproduced(Run(workflow, INCIDENT))


def test_the_old_sentinel_playbook_comments_and_labels_through_its_signer(old_connector, serve, certificate):
    with signing_workflow(old_connector("sentinel-signed", certificate), serve, certificate) as workflow:
        assert_reproduced(Run(workflow, INCIDENT))


def test_the_old_elastic_rule_action_gets_a_verdict(old_connector, monkeypatch):
    connector = old_connector("elastic")
    assert run_rule_action(connector, ALERTS[:1], monkeypatch).status == 202
    assert connector.verdicts() == [REPRODUCED]


def test_the_old_elastic_sender_gets_a_verdict(old_connector, tmp_path, serve, certificate):
    elastic = Elastic(old_connector("elastic-signed"), tmp_path, serve, certificate)
    elastic.index(ALERTS[0])
    done = elastic.run()
    assert done.returncode == 0, done.stderr
    assert elastic.connector.verdicts() == [REPRODUCED]


def test_the_old_shuffle_workflow_sends_an_attack_to_an_analyst(old_connector, tmp_path, serve, certificate):
    # The app is hot-loaded and the gateway has a private CA, because Shuffle takes 0.1.0's app in no other way:
    # its zip does not have the files at the root, and its form cannot be saved with an empty `ca_pem`.
    shuffle = Shuffle(old_connector("shuffle", certificate), tmp_path, serve, hot_load=True)
    result = shuffle.start(sample("shuffle", "01"), ca_pem=certificate.pem)
    assert (result["state"], result["verdict"]) == ("done", REPRODUCED)
    assert shuffle.branches_taken() == {"needs_analyst": result["comment"]}
