"""As much of Resource Manager and Logic Apps as the templates use. Anything else raises."""

import json
import re
import time
import uuid
from urllib.parse import unquote, urlencode

from azure_definitions import RefusedError, check
from stand_ins import call

GROUP = "/subscriptions/s/resourceGroups/g"
# Stands for the key of a function app that has no code yet, which Azure can fail to list.
UNLISTED_KEY = "unlisted-key"
TOKEN = re.compile(r"\s*('(?:[^']|'')*'|\w+|\?\[|\S)")
COMMON = {"empty": lambda value: not value, "not": lambda value: not value, "equals": lambda a, b: a == b}


def evaluate(expression, functions):
    """Both languages share one grammar: literals, calls, `.name`, `[key]` and `?[key]`."""
    tokens = TOKEN.findall(expression)

    def expect(token):
        assert tokens.pop(0) == token, expression

    def value():
        token = tokens.pop(0)
        if token.startswith("'"):
            result = token[1:-1].replace("''", "'")
        elif token.isdigit():
            result = int(token)
        elif token == "true":
            result = True
        else:
            expect("(")
            arguments = []
            while tokens[0] != ")":
                if arguments:
                    expect(",")
                arguments.append(value())
            expect(")")
            result = (COMMON | functions)[token](*arguments)
        while tokens and tokens[0] in (".", "[", "?["):
            opening = tokens.pop(0)
            key = tokens.pop(0) if opening == "." else value()
            result = (result or {}).get(key) if opening == "?[" else result[key]
            if opening != ".":
                expect("]")
        return result

    result = value()
    assert not tokens, expression
    return result


def each_string(value, change):
    if isinstance(value, dict):
        return {key: each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def resource_id(kind, *names, scope=GROUP):
    provider, *kinds = kind.split("/")
    return f"{scope}/providers/{provider}" + "".join(f"/{k}/{name}" for k, name in zip(kinds, names, strict=True))


def deploy(path, function_has_code=True, **given):
    """Returns a template's resources by type, with every expression worked out and every resource checked."""
    template = json.loads(path.read_text())
    declared = template["parameters"]
    assert set(given) <= set(declared)
    parameters = {name: given[name] if name in given else declared[name]["defaultValue"] for name in declared}
    assert all(value in declared[name].get("allowedValues", [value]) for name, value in parameters.items())
    referenced = []

    def reference(target, *_):
        referenced.append(target.removesuffix("/host/default"))
        return {
            "identity": {"principalId": "the-playbook"},
            "defaultHostName": "signer.invalid",
            "primaryEndpoints": {"blob": "https://storage.invalid/"},
            "keys": [{"value": "storage-key"}],
            "functionKeys": {"default": "function/key==" if function_has_code else UNLISTED_KEY},
        }

    def resolve(value):
        return each_string(value, lambda text: evaluate(text[1:-1], functions) if text.startswith("[") else text)

    def guid(*parts):
        return str(uuid.uuid5(uuid.NAMESPACE_URL, repr(parts)))

    functions = {
        "parameters": parameters.__getitem__,
        "variables": lambda name: resolve(template["variables"][name]),
        "concat": lambda *parts: "".join(parts) if isinstance(parts[0], str) else [x for part in parts for x in part],
        "join": lambda parts, separator: separator.join(parts),
        "if": lambda condition, yes, no: yes if condition else no,
        "uriComponentToString": unquote,
        "guid": guid,
        "uniqueString": lambda *parts: guid(*parts).replace("-", "")[:13],
        "resourceGroup": lambda: {"id": GROUP, "location": "westeurope"},
        "subscription": lambda: {"tenantId": "tenant"},
        "environment": lambda: {"suffixes": {"storage": "invalid"}},
        "resourceId": resource_id,
        "subscriptionResourceId": lambda *parts: resource_id(*parts, scope="/subscriptions/s"),
        "extensionResourceId": lambda scope, *parts: resource_id(*parts, scope=scope),
        "reference": reference,
        "listKeys": reference,
    }
    resources = resolve(template["resources"])
    resolve(template.get("outputs", {}))
    if UNLISTED_KEY in json.dumps(resources):
        raise RefusedError("the function app has no code, so its keys cannot be listed")
    for resource in resources:
        check(resource)
        scope = f"{GROUP}/providers/{resource['scope']}" if "scope" in resource else GROUP
        resource["id"] = resource_id(resource["type"], *resource["name"].split("/"), scope=scope)
        assert re.fullmatch(r"\d{4}-\d\d-\d\d", resource["apiVersion"])
        referenced += resource.get("dependsOn", [])
    assert set(referenced) <= {resource["id"] for resource in resources}
    return {resource["type"]: resource for resource in resources if resource.get("condition", True)}


class Run:
    """One run of a workflow. What it asks of Sentinel is kept in `writes`."""

    def __init__(self, workflow, trigger_body, identity_token=None):
        definition, values = workflow["properties"]["definition"], workflow["properties"]["parameters"]
        assert set(values) == set(definition["parameters"])
        [trigger] = definition["triggers"].values()
        assert (trigger["type"], trigger["inputs"]["path"]) == ("ApiConnectionWebhook", "/incident-creation")
        self.identity_token = identity_token
        self.statuses, self.bodies, self.writes = {}, {}, []
        self.functions = {
            "parameters": lambda name: values[name]["value"],
            "triggerBody": lambda: trigger_body,
            "workflow": lambda: {"run": {"name": "08584000000000000000000000001CU01"}},
            "body": self.bodies.__getitem__,
            "replace": str.replace,
        }
        self.perform(definition["actions"])

    def resolve(self, value, **more):
        def change(text):
            if text.startswith("@") and not text.startswith("@{"):
                return evaluate(text[1:], self.functions | more)
            return re.sub(r"@\{(.*?)\}", lambda found: evaluate(found[1], self.functions | more), text)

        return each_string(value, change)

    def perform(self, actions):
        for name, action in actions.items():
            is_due = all(self.statuses[earlier] in wanted for earlier, wanted in action["runAfter"].items())
            self.statuses[name] = self.act(name, action) if is_due else "Skipped"

    def act(self, name, action):
        match action:
            case {"type": "Http", "inputs": inputs}:
                reply = self.http(self.resolve(inputs))
                self.bodies[name] = reply.json() if "json" in (reply.header("Content-Type") or "") else reply.body
                return "Succeeded" if reply.status == 200 else "Failed"
            case {"type": "ApiConnection", "inputs": inputs}:
                inputs = self.resolve(inputs)
                assert "/Microsoft.Web/connections/" in inputs["host"]["connection"]["name"]
                self.writes.append((inputs["method"], inputs["path"], inputs["body"]))
            case {"type": "Query", "inputs": {"from": items, "where": test}}:
                self.bodies[name] = [x for x in self.resolve(items) if self.resolve(test, item=lambda x=x: x)]
            case {"type": "If", "expression": condition, "actions": actions}:
                self.perform(actions if self.resolve(condition) else {})
            case _:
                raise NotImplementedError(name)
        return "Succeeded"

    def http(self, inputs):
        match inputs.get("authentication"):
            case None:
                credentials = {}
            case {"type": "Raw", "value": value}:
                credentials = {"Authorization": value}
            case {"type": "ManagedServiceIdentity", "audience": audience}:
                credentials = {"Authorization": f"Bearer {self.identity_token(audience)}"}
        url = inputs["uri"] + (f"?{urlencode(inputs['queries'])}" if "queries" in inputs else "")
        body = b"" if inputs["body"] is None else json.dumps(inputs["body"]).encode()

        def retried(*request):
            for _ in range(1 + inputs["retryPolicy"]["count"]):
                reply = call(*request)
                if reply.status not in (408, 429) and reply.status < 500:
                    break
            return reply

        reply = retried(inputs["method"], url, body, inputs["headers"] | credentials)
        deadline = time.monotonic() + 30
        while reply.status == 202 and time.monotonic() < deadline:
            time.sleep(0.05)
            # A poll repeats the action's `authentication`, but not its headers.
            reply = retried("GET", reply.header("Location"), None, credentials)
        return reply
