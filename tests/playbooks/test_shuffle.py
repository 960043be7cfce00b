import importlib.metadata
import json
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from shuffle_model import FILE_ID, Shuffle
from stand_ins import CLEARED, REPRODUCED, WRONG_SECRET, Reply, sample

HARMLESS = {
    "id": "a1",
    "rule": {"class": "sqli"},
    "request": {"method": "GET", "path": "/p", "query": "q=O%27Brien", "headers": [], "body": ""},
}


@pytest.fixture
def shuffle(connect, tmp_path, serve):
    return Shuffle(connect("shuffle"), tmp_path, serve)


def test_the_app_pins_the_sdk_that_it_is_tested_under(shuffle):
    pinned = f"shuffle_sdk=={importlib.metadata.version('shuffle_sdk')}"
    assert (shuffle.app / "requirements.txt").read_text().split() == [pinned]


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_manual_hot_loads_the_app_and_uploads_it_only_to_the_cloud(shuffle, tmp_path_factory):
    manual = (Path(__file__).parents[2] / "docs/shuffle.md").read_text()
    # On a self-hosted Shuffle this route always answers 500.
    assert re.findall(r"https://(\S+)/api/v1/apps/upload", manual) == ["shuffler.io"]
    folder = tmp_path_factory.mktemp("host")
    (folder / "shuffle").symlink_to(shuffle.connector.playbook)
    hot_load = folder / "SHUFFLE/shuffle-apps"
    hot_load.mkdir(parents=True)
    [copy] = re.findall(r"^ +(cp .+)", manual, re.MULTILINE)
    subprocess.run(copy.split(), cwd=folder, check=True)
    assert files_in(hot_load / shuffle.api["name"] / shuffle.api["app_version"]) == files_in(shuffle.app)


def test_each_generated_workflow_has_a_webhook_address_of_its_own(gateway, shuffle, tmp_path_factory):
    """An import keeps the trigger's id. The address is made of it, and another organisation's is refused."""
    again = tmp_path_factory.mktemp("again")
    gateway.run("connector", "playbook", shuffle.connector.name, "--url", "https://gw.example.com", "--out", again)
    ids = set()
    for workflow in (shuffle.workflow, json.loads((again / "workflow.json").read_text())):
        [trigger] = workflow["triggers"]
        ids.add(trigger["id"])
        assert uuid.UUID(trigger["id"]).version == 4
        started = [branch["destination_id"] for branch in workflow["branches"] if branch["source_id"] == trigger["id"]]
        assert started == [workflow["start"]]
    assert len(ids) == 2


def test_one_attack_among_harmless_alerts_goes_to_an_analyst(shuffle):
    shuffle.connector.set(preserves_text=True)
    result = shuffle.start([HARMLESS, sample("shuffle", "01")])
    assert [job["verdict"] for job in result["jobs"]] == [CLEARED, REPRODUCED]
    assert (result["state"], result["verdict"]) == ("done", REPRODUCED)
    assert shuffle.branches_taken() == {"needs_analyst": result["comment"]}


def test_an_alert_is_cleared_only_once_the_admin_says_that_text_is_preserved(shuffle):
    assert shuffle.start(HARMLESS)["verdict"] == "INCONCLUSIVE"
    shuffle.connector.set(preserves_text=True)
    result = shuffle.start(HARMLESS | {"id": "a2"})
    assert shuffle.branches_taken() == {"not_reproduced": result["comment"]}


def test_text_goes_out_untouched_and_none_of_it_comes_back(shuffle):
    alert = {"id": "{{ 7 | times: 7 }}$exec", "url": "/d?f=..\\temp\\notes.txt&q=' False {{ 6 | times: 7 }} $exec.id é"}
    result = shuffle.start(alert)
    assert shuffle.connector.signed_bodies() == [{"source": "shuffle", "execution_id": "e1", "alert": alert}]
    assert result["state"] == "done"
    assert not any(text in json.dumps(result) for text in ("{{", "$", "notes.txt"))


def test_an_input_need_not_be_json(shuffle):
    assert shuffle.start("just some words")["verdict"] == "INCONCLUSIVE"
    assert shuffle.connector.signed_bodies()[0]["alert"] == "just some words"


def test_a_queued_alert_is_fetched_by_its_receipt_over_a_private_ca(connect, tmp_path, serve, certificate):
    shuffle = Shuffle(connect("shuffle", certificate=certificate), tmp_path, serve)
    shuffle.connector.faults.append(Reply(503, {"message": "busy"}, {"Retry-After": "0"}))
    queued = shuffle.start(sample("shuffle", "01"), wait_seconds="0", ca_pem=certificate.pem)
    assert (queued["state"], queued["verdict"]) == ("queued", "")
    assert shuffle.connector.verdicts() == [REPRODUCED]
    one_line = " ".join(certificate.pem.split())
    later = shuffle.nodes["verify"] | {"id": "later", "label": "later", "name": "get_verdict"}
    assert shuffle.act(later, receipt="$verify.receipt", ca_pem=one_line)["verdict"] == REPRODUCED
    assert "`receipt` must be" in shuffle.act(later, receipt="../../jobs")["reason"]


def test_a_file_is_analysed_once_and_its_name_does_not_come_back(shuffle):
    shuffle.start(HARMLESS)
    action = shuffle.nodes["verify"] | {"id": "file", "label": "file", "name": "analyze_file"}
    first, again = (shuffle.act(action, file_id=FILE_ID, consent="Case 7", password="") for _ in range(2))
    assert (first["verdict"], first["jobs"][0]["reason"]) == ("FILE_FINDINGS", "pickle_runs_code")
    assert again["jobs"] == first["jobs"]
    assert "{{" not in json.dumps(first)
    assert "no file" in shuffle.act(action, file_id="file_2", consent="Case 7", password="")["reason"]
    assert "`consent`" in shuffle.act(action, file_id=FILE_ID, consent="", password="")["reason"]


@pytest.mark.parametrize("name", ["url", "secret", "ca_pem", "wait_seconds"])
def test_a_bad_parameter_is_named(shuffle, name):
    assert shuffle.start(HARMLESS, **{name: "oops"})["reason"].startswith(f"`{name}` must be")
    assert shuffle.connector.requests == []


def test_a_failure_goes_to_an_analyst(shuffle):
    result = shuffle.start(HARMLESS, secret=WRONG_SECRET)
    assert result["success"] is False
    assert "401" in result["reason"]
    assert shuffle.branches_taken() == {"needs_analyst": result["comment"]}


def test_a_redirect_is_not_followed_and_an_error_holds_no_template(shuffle, serve):
    elsewhere = serve(lambda _: Reply(200))
    shuffle.connector.faults += [Reply(302, headers={"Location": elsewhere.url}), Reply(400, {"message": "{{a}} $b"})]
    assert "redirect" in shuffle.start(HARMLESS)["reason"]
    assert elsewhere.requests == []
    assert shuffle.start(HARMLESS)["reason"] == "the gateway answered 400: __a__ _b"
