"""Refuses a resource with a property or an enum value that the Azure SDK does not define.

The SDK is generated from Azure's specifications. Its own validation accepts any string for an enum, and drops unknown
properties, so its models are read here instead.
"""

import importlib
import re
from enum import Enum

MODELS = {
    "Microsoft.Authorization/roleAssignments": ("authorization.v2022_04_01", "RoleAssignmentCreateParameters"),
    "Microsoft.Logic/workflows": ("logic", "Workflow"),
    "Microsoft.SecurityInsights/alertRules": ("securityinsight", "AlertRule"),
    "Microsoft.SecurityInsights/automationRules": ("securityinsight", "AutomationRule"),
    "Microsoft.Storage/storageAccounts": ("storage", "StorageAccountCreateParameters"),
    "Microsoft.Storage/storageAccounts/blobServices/containers": ("storage", "BlobContainer"),
    "Microsoft.Web/serverfarms": ("web", "AppServicePlan"),
    "Microsoft.Web/sites": ("web", "Site"),
}
WITHOUT_MODEL = "Microsoft.Web/connections"
# Resource Manager reads these itself, and does not pass them on.
TEMPLATE_KEYS = ("type", "apiVersion", "name", "scope", "condition", "dependsOn")


class RefusedError(Exception):
    """Azure would not deploy this."""


def check(resource):
    if resource["type"] == WITHOUT_MODEL:
        return
    package, name = MODELS[resource["type"]]
    models = importlib.import_module(f"azure.mgmt.{package}.models")
    body = {key: value for key, value in resource.items() if key not in TEMPLATE_KEYS}
    check_object(body, getattr(models, name), models)


def check_object(body, model, models):
    # A field such as `kind` chooses among a model's subtypes.
    for field, subtypes in vars(model).get("_subtype_map", {}).items():
        chosen = body.get(model._attribute_map[field]["key"])
        if chosen not in subtypes:
            raise RefusedError(f"{model.__name__}.{field} cannot be {chosen!r}")
        model = getattr(models, subtypes[chosen])

    fields = {definition["key"]: field for field, definition in model._attribute_map.items()}
    for key, value in flattened(body, fields):
        if key not in fields:
            raise RefusedError(f"{model.__name__} has no {key}")
        definition = definition_of(model, fields[key], models)
        for item in items_of(value, model._attribute_map[fields[key]]["type"]) if definition else []:
            if not issubclass(definition, Enum):
                check_object(item, definition, models)
            elif item not in [member.value for member in definition]:
                raise RefusedError(f"{model.__name__}.{fields[key]} cannot be {item!r}")


def flattened(body, fields):
    """Most models lift what is under `properties` into fields of their own, with dotted keys."""
    for key, value in body.items():
        if key == "properties" and key not in fields:
            yield from ((f"properties.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def definition_of(model, field, models):
    """A field's model or enum, or None for a plain value. Only the docstring names both kinds."""
    [declared] = re.findall(rf":vartype {field}:([^:]*)", model.__doc__)
    named = re.search(r"~azure\.mgmt\.[\w.]+\.models\.(\w+)", declared)
    return getattr(models, named[1]) if named else None


def items_of(value, declared_type):
    if declared_type.startswith("["):
        return value
    return value.values() if declared_type.startswith("{") else [value]
