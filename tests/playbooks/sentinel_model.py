"""Sentinel's incidents, and a host for the function that signs the playbook's calls."""

import contextlib
import json
import os
import runpy
from unittest import mock

import azure.functions as func

from azure_model import deploy
from stand_ins import REPRODUCED, Reply, environment, sample

WORKFLOW = "Microsoft.Logic/workflows"


def incident_with(details):
    incident = sample("sentinel", "02")
    properties = incident["object"]["properties"]
    properties["relatedEntities"] = []
    properties["alerts"][0]["properties"]["additionalData"] = {
        "Event Grouping": "AlertPerEvent",
        "Custom Details": json.dumps({name: [value] for name, value in details.items()}),
    }
    return incident


INCIDENT = incident_with({"RequestUri": "/p?id=planted' OR '1'='1", "RuleId": "942100"})


def assert_reproduced(run):
    (_, comment_path, comment), (_, label_path, label) = run.writes
    assert (comment_path, label_path) == ("/Incidents/Comment", "/Incidents")
    assert comment["incidentArmId"] == label["incidentArmId"] == INCIDENT["object"]["id"]
    assert REPRODUCED in comment["message"]
    assert "planted" not in comment["message"]
    assert label["tagsToAdd"] == {"TagsToAdd": [{"Tag": f"SentinelSandbox:{REPRODUCED}"}]}


@contextlib.contextmanager
def signing_workflow(connector, serve, certificate):
    """The signing variant, with its function running on the settings that the template gives it."""
    resources = deploy(connector.playbook / "playbook-signed.json", secret=connector.secret, caPem=certificate.pem)
    settings = resources["Microsoft.Web/sites"]["properties"]["siteConfig"]["appSettings"]
    [function] = runpy.run_path(str(connector.playbook / "signer/function_app.py"))["app"].get_functions()
    trigger = function.get_trigger()
    assert trigger.auth_level == func.AuthLevel.FUNCTION
    workflow = resources[WORKFLOW]
    parameters = workflow["properties"]["parameters"]

    def as_functions_host(request):
        if request.path != f"/api/{trigger.route}":
            return Reply(404)
        if request.query.get("code") != parameters["signerKey"]["value"]:
            return Reply(401)
        incoming = func.HttpRequest(request.method, host.url + request.target, params=request.query, body=request.body)
        response = function.get_user_function()(incoming)
        return Reply(response.status_code, response.get_body(), dict(response.headers))

    host = serve(as_functions_host)
    parameters["signerUrl"]["value"] = parameters["signerUrl"]["value"].replace("https://signer.invalid", host.url)
    connector.signer = f"{parameters['signerUrl']['value']}?code={parameters['signerKey']['value']}"
    with mock.patch.dict(os.environ, environment(**{item["name"]: item["value"] for item in settings}), clear=True):
        yield workflow
