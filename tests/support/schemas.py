"""Holds documents to the published schemas, strictly: a member that a schema does not name is an error."""

import json

import jsonschema
import yaml

from tests.support.programs import REPOSITORY


def _strict(node):
    if isinstance(node, list):
        return [_strict(each) for each in node]
    if not isinstance(node, dict):
        return node
    closed = {"additionalProperties": False} if node.get("type") == "object" and "properties" in node else {}
    return {**closed, **{key: _strict(value) for key, value in node.items()}}


SCHEMAS = {path.name: _strict(json.loads(path.read_text())) for path in (REPOSITORY / "schemas").glob("*.json")}
OPENAPI = SCHEMAS["openapi.yaml"] = _strict(yaml.safe_load((REPOSITORY / "schemas/openapi.yaml").read_text()))


def _inlined(node, file):
    if isinstance(node, list):
        return [_inlined(each, file) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" not in node:
        return {key: _inlined(value, file) for key, value in node.items()}
    other, _, pointer = node["$ref"].partition("#")
    target = SCHEMAS[other or file]
    for step in pointer.split("/")[1:]:
        target = target[step]
    return _inlined(target, other or file)


def validate(document, reference):
    """Against a file, or a part of one such as "report.schema.json#/$defs/cell"."""
    jsonschema.Draft202012Validator(_inlined({"$ref": reference}, None)).validate(document)


def validate_exchange(method, route, body, status, reply):
    operation = _inlined(OPENAPI["paths"][route][method.lower()], "openapi.yaml")
    response = operation["responses"]["default" if status >= 400 else str(status)]
    for part, document in ((operation.get("requestBody"), body if status < 400 else None), (response, reply)):
        if isinstance(document, dict):
            jsonschema.Draft202012Validator(part["content"]["application/json"]["schema"]).validate(document)
