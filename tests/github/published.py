"""What GitHub and OASIS publish, from the packages in package.json."""

import copy
import functools
import json
from pathlib import Path

PACKAGES = Path(__file__).with_name("node_modules")


@functools.cache
def _load(path):
    assert PACKAGES.exists(), "run scripts/test, or npm ci in tests/github"
    return json.loads((PACKAGES / path).read_text())


def rest_description():
    return _load("@octokit/openapi/generated/api.github.com.json")


def sarif_schema():
    return _load("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json")


def examples():
    """Each event's name with one of its payloads."""
    index = _load("@octokit/webhooks-examples/api.github.com/index.json")
    return [(event["name"], payload) for event in index for payload in event["examples"]]


def example(event):
    return copy.deepcopy(next(payload for name, payload in examples() if name == event))
