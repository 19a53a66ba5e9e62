"""Holds a request to GitHub's published description, and to the limits that the description lets through."""

import functools
import re

import jsonschema

from tests.github.published import rest_description


def _resolved(node):
    """As plain JSON Schema in which an unknown key is an error, since GitHub would ignore a misspelt one."""
    if isinstance(node, list):
        return [_resolved(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _resolved(functools.reduce(dict.get, node["$ref"].split("/")[1:], rest_description()))
    schema = {key: _resolved(value) for key, value in node.items() if key != "examples"}
    if schema.get("nullable") is True and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    return (
        {"additionalProperties": False, **schema}
        if schema.get("type") == "object" and "properties" in schema
        else schema
    )


@functools.cache
def _operation(method, route):
    operation = rest_description()["paths"][route][method.lower()]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    return _resolved(operation.get("parameters", [])), body and jsonschema.Draft4Validator(_resolved(body))


def _check_run_faults(body):
    output = body.get("output", {})
    yield from [f"output has no {key}" for key in ("title", "summary") if output and not output.get(key)]
    yield from [
        f"{key} is over 65535 bytes" for key in ("summary", "text") if len(output.get(key, "").encode()) > 65535
    ]
    if body.get("conclusion") == "stale" or (body.get("status") == "completed") != ("conclusion" in body):
        yield "the status and the conclusion do not fit"
    for annotation in output.get("annotations", []):
        if len(annotation.get("title", "")) > 255 or not 0 < len(annotation["message"].encode()) <= 64000:
            yield "an annotation's title or message is too long"
        if not 1 <= annotation["start_line"] <= annotation["end_line"] or annotation["path"].startswith(("/", "../")):
            yield "an annotation's place cannot be"
        if annotation["start_line"] != annotation["end_line"] and "start_column" in annotation:
            yield "an annotation of several lines has columns"


def find_faults(method, route, query, headers, body):
    parameters, validator = _operation(method, route)
    known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
    faults = [f"unknown parameter {name}" for name in query if name not in known]
    faults += [
        f"bad value of {name}" for name, value in query.items() if value not in known.get(name, {}).get("enum", [value])
    ]
    if int(query.get("per_page", 0)) > 100:
        faults.append("per_page is over 100")
    wanted = {"User-Agent": ".+", "Accept": r"application/vnd\.github\+json", "X-GitHub-Api-Version": "2022-11-28"}
    faults += [f"bad header {name}" for name, form in wanted.items() if not re.fullmatch(form, headers.get(name, ""))]
    if validator:
        faults += [error.message[:300] for error in validator.iter_errors(body)]
    if faults or not body:
        return faults
    if "check-runs" in route:
        faults += _check_run_faults(body)
    description = body.get("description", "")
    if len(description) > 140 or any(ord(character) > 0xFFFF for character in description):
        faults.append("the description is too long, or has a 4-byte character")
    if len(body.get("body", "").encode()) > 65536:
        faults.append("the comment is too long")
    return faults
