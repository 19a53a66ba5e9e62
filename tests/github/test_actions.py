"""fleetctl inside GitHub Actions, the action itself, and SARIF."""

import json
import os
import re
import subprocess

import jsonschema
import yaml

from tests.github.markdown import Rendered
from tests.github.published import sarif_schema
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, timed_op
from tests.support.programs import BIN, REPOSITORY

HOSTILE = "::stop-commands::x ##[set-env name=A]1 100%\n::add-mask::y\n \u00a0::warning::z\r::debug::w"


def commands_in(*outputs):
    """The lines that a runner would obey."""
    lines = [line for output in outputs for line in re.split("[\r\n]", output)]
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def read_sarif(path):
    document = json.loads(path.read_text())
    jsonschema.Draft7Validator(sarif_schema()).validate(document)
    (run,) = document["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    return run, [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places]


def test_annotations_a_summary_and_sarif_with_no_command_of_the_users(fleetctl, repository, tmp_path):
    ops = DOUBLE + f"def bad(x):\n    print({HOSTILE!r})\n    raise ValueError({HOSTILE!r})\n"
    config = CPU_ONLY + op("::error::a,b", module="ops:bad") + op("double")
    repository.commit({"my kernels/fleet.toml": config, "my kernels/ops.py": ops})
    inside = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    expected = "::error file=my kernels/ops.py,line=5,title=failed%3A %3A%3Aerror%3A%3Aa%2Cb float32 cpu::the op raised"
    for flags in ([], ["--json"]):
        outcome = fleetctl(
            "run", repository.folder / "my kernels", "--sarif", tmp_path / "out.sarif", *flags, env=inside
        )
        (command,) = commands_in(outcome.out, outcome.err)
        assert (outcome.code, command.startswith(expected), "100%25%0A" in command) == (1, True, True), outcome
    assert "##[set-env" in outcome.cell("::error::a,b")["reason"], "JSON keeps the text as it was"
    logs = fleetctl("logs", env=inside)
    assert ("add-mask" in logs.out, commands_in(logs.out, logs.err)) == (True, [])
    assert Rendered((tmp_path / "summary.md").read_text()).prose.count("❌ Failed: 1 passed, 1 failed") == 2

    run, places = read_sarif(tmp_path / "out.sarif")
    assert (places, run["results"][0]["level"], run["invocations"][0]["executionSuccessful"]) == (
        [("my%20kernels/ops.py", 5)],
        "error",
        True,
    )


def test_a_broken_config_is_annotated_and_its_sarif_is_no_success(fleetctl, repository, tmp_path):
    repository.commit({"gpu/fleet.toml": "# Ours\n[ci]\nparalel_jobs = 1"})
    outcome = fleetctl(
        "run", "gpu", "--sarif", tmp_path / "out.sarif", cwd=repository.folder, env={"GITHUB_ACTIONS": "true"}
    )
    (command,) = commands_in(outcome.out, outcome.err)
    assert (outcome.code, command.startswith("::error file=gpu/fleet.toml,line=3,")) == (2, True)
    run, places = read_sarif(tmp_path / "out.sarif")
    assert (places, run["invocations"][0]["executionSuccessful"]) == ([("gpu/fleet.toml", 3)], False)


def test_the_action_compares_with_the_base_and_passes_on_the_exit_code(fleetctl, repository, tmp_path):
    action = yaml.safe_load((REPOSITORY / "deploy/github/action.yml").read_text())
    workflow = yaml.safe_load((REPOSITORY / "deploy/github/workflow.yml").read_text())
    (given,) = [
        step["with"] for step in workflow["jobs"]["kernels"]["steps"] if step.get("uses", "").count("deploy/github")
    ]
    assert given.keys() <= action["inputs"].keys()
    assert "sha" not in action["inputs"]["base"]["default"], "an event's base can be older than what HEAD has merged"
    assert not [step for step in action["runs"]["steps"] if "${{" in step["run"]], (
        "inputs reach the shell only as variables"
    )

    base = repository.commit({"a b/fleet.toml": CPU_ONLY + timed_op("f"), "a b/ops.py": sleepers(f=4)})
    repository.commit({"a b/ops.py": sleepers(f=20)})
    repository.git("update-ref", "refs/remotes/origin/main", base)
    inputs = {name: each.get("default", "") for name, each in action["inputs"].items()}
    inputs |= {
        "directory": "a b",
        "base": "refs/heads/main",
        "branch": "",
        "sarif": str(tmp_path / "out.sarif"),
        "arguments": "--op f\n--quick",
    }
    variables = fleetctl.environment | {"PATH": f"{BIN}:{os.environ['PATH']}", "GITHUB_ACTIONS": "true"}
    for step in action["runs"]["steps"]:
        own = {
            name: inputs[re.fullmatch(r"\$\{\{ inputs\.(.*) \}\}", value)[1]]
            for name, value in step.get("env", {}).items()
        }
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=repository.folder,
            env=variables | own,
            capture_output=True,
            text=True,
        )
    assert (done.returncode, len(commands_in(done.stdout))) == (1, 1), done
    assert read_sarif(tmp_path / "out.sarif")[0]["results"][0]["ruleId"] == "regressed"
