"""The lint step's check of includes, and the two sides of a runner's messages."""

import re
import subprocess
import sys

import pytest

from agent.python.fleet_runner import messages
from tests.support.programs import REPOSITORY

LAYERS = "```layers\nshared: base → left,\n  right → top\nagent: low → .\ncli: .\n```\n"


@pytest.mark.parametrize(
    ("file", "included", "is_allowed"),
    [
        ("shared/top/a.cpp", '"shared/right/b.hpp"', True),
        ("agent/main.cpp", '"shared/top/b.hpp"', True),
        ("agent/main.cpp", "<boost/url.hpp>", True),
        ("shared/base/a.hpp", '"shared/top/b.hpp"', False),
        ("shared/base/a.hpp", "<shared/top/b.hpp>", False),
        ("shared/base/a.hpp", '"../top/b.hpp"', False),
        ("shared/left/a.cpp", '"shared/right/b.hpp"', False),
        ("shared/top/a.cpp", '"agent/low/b.hpp"', False),
        ("cli/main.cpp", '"agent/low/b.hpp"', False),
        ("agent/unlisted/a.cpp", '"shared/base/b.hpp"', False),
    ],
)
def test_an_include_runs_one_way(project, file, included, is_allowed):
    folder = project({"docs/architecture.md": LAYERS, "shared/top/b.hpp": "", file: f"#include {included}\n"})
    checked = subprocess.run([sys.executable, REPOSITORY / "scripts/layers.py", folder], capture_output=True, text=True)
    assert (checked.returncode == 0, checked.stderr.startswith(file)) == (is_allowed, not is_allowed), checked.stderr


def test_python_has_each_of_the_agents_messages_with_its_members():
    header = (REPOSITORY / "agent/runner/messages.hpp").read_text()
    declared = dict(re.findall(r"^struct (\w+) \{.*?FLEET_MEMBERS\((.*?)\)", header, re.MULTILINE | re.DOTALL))
    # Only a native kernel's runner needs these.
    del declared["LoadKernel"]
    declared["Arguments"] = declared["Arguments"].replace("launch", "")
    for name, members in declared.items():
        assert list(getattr(messages, name).__annotations__) == re.findall(r"\w+", members), name
    assert {messages.tag_of(kind) for kind in messages.REQUESTS.values()} < set(re.findall(r'kTag = "(\w+)"', header))


def test_the_python_runner_refuses_an_unknown_request_or_member():
    with pytest.raises(ValueError, match="takes no request to launch"):
        messages.read_request({"launch": {}})
    with pytest.raises(TypeError, match="dtypo"):
        messages.read_request({"measure_peaks": {"dtypo": "float32"}})
