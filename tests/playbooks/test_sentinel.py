import json
import os
import re
import time

import jwt
import pytest
from azure.mgmt.securityinsight import models
from cryptography.hazmat.primitives.asymmetric import rsa

from azure_definitions import RefusedError
from azure_model import Run, deploy
from sentinel_model import INCIDENT, WORKFLOW, assert_reproduced, incident_with, signing_workflow
from stand_ins import CLEARED, REPRODUCED, WRONG_SECRET, Reply, call, sample

RULE = "Microsoft.SecurityInsights/alertRules"
SOURCES = ("ApplicationGateway", "ApplicationGatewayDiagnostics", "FrontDoor")
# The text columns of AGWFirewallLogs that describe a match, from Azure Monitor's table reference.
FIREWALL_COLUMNS = (
    *("TransactionId", "Hostname", "RequestUri", "ClientIp", "Action"),
    *("RuleId", "RuleSetType", "RuleSetVersion", "Message", "DetailedMessage", "DetailedData"),
)


@pytest.fixture
def bearer(connect):
    connector = connect("sentinel", "bearer")
    connector.workflow = deploy(connector.playbook / "playbook.json", secret=connector.secret)[WORKFLOW]
    return connector


def test_the_playbook_retries_polls_comments_and_labels(bearer):
    bearer.faults.append(Reply(503))
    assert_reproduced(Run(bearer.workflow, INCIDENT))
    assert [request.method for request in bearer.requests[:3]] == ["POST", "POST", "GET"]
    assert bearer.secret not in json.dumps(bearer.workflow["properties"]["definition"])


def test_an_incident_with_no_request_gets_a_comment_and_no_label(bearer):
    [(_, _, comment)] = Run(bearer.workflow, sample("sentinel", "05")).writes
    assert "INCONCLUSIVE" in comment["message"]


def test_a_run_with_no_incident_fails_with_a_hint_and_writes_nothing(bearer):
    run = Run(bearer.workflow, None)
    assert (run.statuses["Verify"], run.writes) == ("Failed", [])
    assert "empty" in run.bodies["Verify"]["message"]


def test_the_playbook_can_leave_the_writing_to_the_gateway(bearer):
    workflow = deploy(bearer.playbook / "playbook.json", secret=bearer.secret, writeBack=False)[WORKFLOW]
    assert Run(workflow, INCIDENT).writes == []
    assert bearer.verdicts() == [REPRODUCED]


def test_markup_in_a_reply_stays_text(bearer):
    bearer.faults.append(Reply(200, {"comment": "<img src=x>&", "jobs": []}, {"Content-Type": "application/json"}))
    [(_, _, comment)] = Run(bearer.workflow, INCIDENT).writes
    assert comment["message"] == "<p>&lt;img src=x&gt;&amp;</p>"


def test_the_playbook_can_use_its_managed_identity(connect, serve):
    tenant, audience = "11111111-1111-4111-8111-111111111111", "api://sentinelsandbox"
    playbook_id, stranger_id = "22222222-2222-4222-8222-222222222222", "33333333-3333-4333-8333-333333333333"
    issuer = f"https://sts.windows.net/{tenant}/"
    key = rsa.generate_private_key(65537, 2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "k", "use": "sig"}

    def answer(request):
        if request.path.endswith("/.well-known/openid-configuration"):
            return Reply(200, {"issuer": issuer, "jwks_uri": f"{entra.url}/common/discovery/keys"})
        return Reply(200, {"keys": [public]})

    def token_of(oid):
        now = int(time.time())
        claims = {"iss": issuer, "tid": tenant, "oid": oid, "ver": "1.0", "nbf": now - 60, "exp": now + 600}
        return lambda asked: jwt.encode(claims | {"aud": asked}, key, "RS256", {"kid": "k"})

    entra = serve(answer)
    connector = connect("sentinel")
    auth = {"mode": "entra", "tenant_id": tenant, "audience": audience, "allowed_oids": [playbook_id]}
    connector.set(auth=auth | {"login_url": entra.url})
    workflow = deploy(connector.playbook / "playbook.json", audience=audience)[WORKFLOW]
    assert Run(workflow, INCIDENT, token_of(stranger_id)).statuses["Verify"] == "Failed"
    assert_reproduced(Run(workflow, INCIDENT, token_of(playbook_id)))


@pytest.mark.parametrize("template", ["playbook.json", "playbook-signed.json"])
def test_a_playbook_gets_its_role_and_keeps_its_secrets_out_of_the_run_history(bearer, template):
    resources = deploy(bearer.playbook / template, secret=WRONG_SECRET)
    workflow, role = resources[WORKFLOW], "Microsoft.Authorization/roleAssignments"
    assert workflow["identity"] == {"type": "SystemAssigned"}
    connection = workflow["properties"]["parameters"]["$connections"]["value"]["azuresentinel"]
    assert connection["connectionId"] == resources["Microsoft.Web/connections"]["id"]
    assert connection["id"].endswith("/managedApis/azuresentinel")
    assert resources[role]["properties"]["principalId"] == "the-playbook"
    assert role not in deploy(bearer.playbook / template, secret=WRONG_SECRET, grantResponder=False)
    definition = workflow["properties"]["definition"]
    assert "inputs" in definition["actions"]["Verify"]["runtimeConfiguration"]["secureData"]["properties"]
    assert {"type": "SecureString"} in definition["parameters"].values()
    assert json.loads((bearer.playbook / template).read_text())["parameters"]["secret"]["type"] == "securestring"


@pytest.fixture
def signed(connect, serve, certificate):
    connector = connect("sentinel", certificate=certificate)
    with signing_workflow(connector, serve, certificate) as connector.workflow:
        yield connector


def test_the_signing_variant_signs_the_webhook_and_each_poll(signed):
    signed.faults.append(Reply(429, headers={"Retry-After": "1"}))
    assert_reproduced(Run(signed.workflow, INCIDENT))
    assert signed.signed_bodies() == [INCIDENT, INCIDENT]
    first, second, poll = signed.requests[:3]
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert poll.method == "GET"


def test_the_signing_variant_can_be_deployed_before_its_function_has_code(bearer):
    template = bearer.playbook / "playbook-signed.json"
    assert "Microsoft.Web/sites" in deploy(
        template, function_has_code=False, secret=WRONG_SECRET, signerPublished=False
    )
    with pytest.raises(RefusedError, match="no code"):
        deploy(template, function_has_code=False, secret=WRONG_SECRET)


def test_the_signer_signs_for_no_other_address(signed, serve):
    assert call("GET", f"{signed.signer}&receipt=../../../jobs").status == 400
    assert signed.requests == []
    elsewhere = serve(lambda _: Reply(200))
    signed.faults.append(Reply(302, headers={"Location": elsewhere.url}))
    assert "redirect" in call("POST", signed.signer, b"{}").json()["message"]
    assert elsewhere.requests == []


def test_the_signer_checks_the_gateway_s_certificate(signed):
    os.environ["SENTINELSANDBOX_CA_PEM"] = ""
    assert "CERTIFICATE_VERIFY_FAILED" in call("POST", signed.signer, b"{}").json()["message"]


@pytest.mark.parametrize("source", SOURCES)
def test_the_rule_loads_in_microsoft_s_models_and_starts_the_playbook(bearer, source):
    resources = deploy(bearer.playbook / "analytics-rule.json", workspace="law-soc", source=source)
    rule = models.AlertRule.deserialize(resources[RULE])
    automation = models.AutomationRule.deserialize(resources["Microsoft.SecurityInsights/automationRules"])
    assert rule.validate() == automation.validate() == []
    assert rule.event_grouping_settings.aggregation_kind == models.EventGroupingAggregationKind.ALERT_PER_RESULT
    columns = rule.query.splitlines()[-1].removeprefix("| project ").split(", ")
    assert set(rule.custom_details.values()) == set(columns) - {"TimeGenerated"}
    assert all(re.fullmatch(r"[A-Za-z]{1,20}", name) for name in rule.custom_details)
    assert automation.actions[0].action_configuration.logic_app_resource_id == bearer.workflow["id"]
    assert automation.triggering_logic.conditions[0].condition_properties.property_values == [rule.id]


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("analytics-rule.json", "AlertPerResult", "AlertPerEvent"),
        ("analytics-rule.json", "InitialAccess", "Entry"),
        ("analytics-rule.json", "RunPlaybook", "StartPlaybook"),
        ("analytics-rule.json", "IncidentRelatedAnalyticRuleIds", "IncidentRuleIds"),
        ("analytics-rule.json", "queryPeriod", "queryWindow"),
        ("playbook.json", "SystemAssigned", "System"),
        ("playbook.json", "ServicePrincipal", "Application"),
        ("playbook-signed.json", "Standard_LRS", "LRS"),
        ("playbook-signed.json", "blobContainer", "container"),
    ],
)
def test_a_word_that_azure_does_not_define_stops_a_deployment(bearer, template, right, wrong):
    path = bearer.playbook / template
    path.write_text(path.read_text().replace(f'"{right}"', f'"{wrong}"'))
    required = {"workspace": "law-soc"} if template == "analytics-rule.json" else {"secret": WRONG_SECRET}
    with pytest.raises(RefusedError, match=wrong):
        deploy(path, **required)


def rule_for(connector, source):
    return deploy(connector.playbook / "analytics-rule.json", workspace="law-soc", source=source)[RULE]["properties"]


def test_each_request_gets_one_incident_of_its_own(bearer):
    rule = rule_for(bearer, "FrontDoor")
    assert rule["description"].startswith("#DONT_CORR#")
    # One run's window ends where the next one's begins.
    [minutes] = re.findall(r"\| where Ingested > ago\((\d+)m\) and Ingested <= now\(\)", rule["query"])
    assert rule["queryFrequency"] == f"PT{minutes}M"


def test_allow_rules_and_bot_rules_alone_raise_no_alert(bearer):
    """Nothing here runs a query, so its condition is taken out of it and tried on rows."""
    query = rule_for(bearer, "FrontDoor")["query"]
    [(allowed, bots)] = re.findall(
        r'IsSuspect = not\(Action startswith "(\w+)" or RuleSet matches regex @"(.+)"\)', query
    )
    assert "Suspects = countif(IsSuspect)" in query
    assert "| where Suspects > 0" in query
    ordinary = [
        ("Allow", "OfficeAddresses"),
        ("Allowed", "Custom"),
        ("Log", "Microsoft_BotManagerRuleSet-1.1-UnknownBots-Bot300700"),
        ("Matched", "Microsoft_BotManagerRuleSet"),
    ]
    suspect = [
        ("AnomalyScoring", "Microsoft_DefaultRuleSet-2.1-SQLI-942100"),
        ("Log", "DefaultRuleSet-1.0-XSS-941100"),
        ("Matched", "OWASP CRS"),
        ("Block", "BlockAdminBotPaths"),
    ]
    rows = ordinary + suspect
    assert [(act, rules) for act, rules in rows if not (act.startswith(allowed) or re.search(bots, rules))] == suspect


def table(*text_columns):
    return {"TimeGenerated": "datetime"} | dict.fromkeys(text_columns, "string")


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_microsoft_s_kusto_parser_finds_nothing_wrong_with_the_query(bearer, installed, monkeypatch, source):
    monkeypatch.setenv("DOTNET_ROOT", str(installed("TESTS_DOTNET") / "lib/dotnet"))
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    # Importing it starts .NET.
    import kustology

    query = rule_for(bearer, source)["query"]
    tables = {
        "AGWAccessLogs": table("TransactionId", "HttpMethod"),
        "AGWFirewallLogs": table(*FIREWALL_COLUMNS),
    }
    # AzureDiagnostics gains a column only with the first row that has it, so a query must do with and without.
    for columns in ([], re.findall(r'column_ifexists\("(\w+)"', query)):
        tables["AzureDiagnostics"] = table("Category", *columns)
        assert kustology.parse(query, schema=tables).diagnostics == []
    assert kustology.parse(f"{query}, NoSuchColumn", schema=tables).diagnostics != []


@pytest.mark.parametrize(
    ("uri", "variable", "data", "verdict"),
    [
        ("/p?id=1%27%20OR%20%271%27%3D%271", "", "", REPRODUCED),
        ("/p", "CookieValue:id", "1' OR '1'='1", REPRODUCED),
        ("/p?q=O%27Brien", "QueryParamValue:q", "O'Brien", CLEARED),
        # Several parts matched, so the rule names none.
        ("/p?q=O%27Brien", "", "", "INCONCLUSIVE"),
    ],
)
def test_the_gateway_reads_the_rule_s_custom_details(bearer, uri, variable, data, verdict):
    rule = deploy(bearer.playbook / "analytics-rule.json", workspace="law-soc")[RULE]["properties"]
    row = {"RequestUri": uri, "MatchedVariable": variable, "MatchedData": data, "HttpMethod": "GET", "RuleId": "942100"}
    row |= {"Hostname": "shop.example.com", "TransactionId": "t1", "Action": "Blocked", "ClientIp": "203.0.113.9"}
    Run(bearer.workflow, incident_with({name: row[column] for name, column in rule["customDetails"].items()}))
    assert bearer.verdicts() == [verdict]
