"""What the product writes in a public standard's format, against that standard's own definition."""

import json
import subprocess

import jsonschema
import pytest
import stix2validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from standardwebhooks import Webhook

from stand_ins import CLEARED, REPRODUCED, Reply, call, environment, eventually

RECEIVER_SECRET = "whsec_" + "B" * 44
PICKLE = b"\x80\x02cos\ngetcwd\n)R."
ADDRESSES = b"https://files.example.com/get?name=o%27brien\nmail.example.org\n203.0.113.7\nhttp://[2001:db8::7]/a\n"


def alert(name, query):
    request = {"method": "GET", "path": "/p", "query": query, "headers": [], "body": ""}
    return {"id": name, "rule": {"class": "sqli"}, "request": request}


def submit_file(connector, content):
    form = (
        b'--part\r\nContent-Disposition: form-data; name="consent"\r\n\r\nCase 7\r\n'
        b'--part\r\nContent-Disposition: form-data; name="file"; filename="sample"\r\n\r\n%s\r\n--part--\r\n' % content
    )
    headers = connector.signature(form.decode(), "file") | {"Content-Type": "multipart/form-data; boundary=part"}
    return call("POST", f"{connector.url}/files", form, headers)


def test_a_delivered_finding_passes_the_ocsf_schema_that_it_names(connect, serve):
    receiver = serve(lambda _: Reply(200))
    connector = connect("generic")
    connector.set(destination={"kind": "webhook", "url": receiver.url, "secret": RECEIVER_SECRET, "format": "ocsf"})
    body = json.dumps([alert("attack", "id=1%27%20OR%20%271%27%3D%271"), alert("name", "q=O%27Brien"), {"id": "bare"}])
    assert call("POST", connector.url, body.encode(), connector.signature(body)).status == 202
    # A pickle of the oldest protocol, which is text.
    assert submit_file(connector, b"cos\ngetcwd\n(tR.").status == 202
    eventually(lambda: len(receiver.requests) == 4)

    findings = [Webhook(RECEIVER_SECRET).verify(request.body, dict(request.headers)) for request in receiver.requests]
    verdicts = {finding["finding_info"]["title"] for finding in findings}
    assert verdicts == {REPRODUCED, CLEARED, "INCONCLUSIVE", "FILE_FINDINGS"}
    [(version, class_uid)] = {(finding["metadata"]["version"], finding["class_uid"]) for finding in findings}
    ocsf = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=version))
    validator = jsonschema.Draft202012Validator(ocsf.get_class_schema(ocsf.lookup_class_name_from_uid(class_uid)))
    for finding in findings:
        validator.validate(finding)
    assert not validator.is_valid(findings[0] | {"severity_id": 7})


@pytest.mark.parametrize("content", [ADDRESSES, PICKLE + b"\n" + ADDRESSES], ids=["no findings", "findings"])
def test_a_bundle_passes_the_stix_validator_in_strict_mode(gateway, tmp_path, monkeypatch, content):
    # The validator brings its schemas, but would download one that it lacks.
    monkeypatch.setattr("requests.get", lambda url, **_: pytest.fail(f"the validator asked for {url}"))
    (tmp_path / "sample").write_bytes(content)
    command = gateway.command("file", "analyze", tmp_path / "sample", "--stix", "--backend", "embedded")
    bundle = json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment(), timeout=50).stdout)
    kinds = {indicator["pattern"].removeprefix("[").split(":")[0] for indicator in bundle["objects"]}
    assert kinds == {"file", "url", "domain-name", "ipv4-addr", "ipv6-addr"}

    def complaints():
        options = stix2validator.ValidationOptions(version="2.1", strict=True)
        result = stix2validator.validate_instance(bundle, options)
        return [str(complaint) for complaint in result.errors + result.warnings]

    assert complaints() == []
    bundle["objects"][0]["pattern"] = "[url:value = 'o'brien']"
    assert complaints() != []
