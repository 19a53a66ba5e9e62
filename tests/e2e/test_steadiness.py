"""A verdict hangs on the code alone: not on the order of cases, the clock, or how often it is run."""

import os
import random
import subprocess

import numpy as np
import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, timed_op
from tests.support.programs import BIN

ALL = {"values": None, "layouts": None}
SLIGHTLY_WRONG = """
    import os, time, numpy as np
    def reference(x, **_):
        time.sleep(float(os.environ["DELAY"]))
        return (x * x).sum(1) + x.max(1)
    def off(x, steps, start):
        return ((x * x).sum(1) + x.max(1, initial=start or -np.inf)) * np.float32(1 + steps * 2**-23)
"""


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_cases_a_rerun_and_a_slow_reference_give_the_same_verdicts(fleetctl, project, seed):
    """The errors straddle the tolerance, where any state or chance would show."""
    chance = random.Random(seed)
    faults = [(steps, 0) for steps in (0, *chance.sample(range(4, 60), 6), 200)] + [(0, -150)]
    kinds = ["normal", "shifted", "negative", "tiny", "ties", "large"]

    def verdicts(name, delay=0):
        chance.shuffle(faults)
        chance.shuffle(kinds)
        entries = [
            op(
                f"off {steps} {start}",
                module="ops:off",
                inputs={"x": ["m", "n"], "steps": steps, "start": start},
                dims={"m": [3], "n": [1, 9, 70]},
                values=kinds,
                variables={"DELAY": str(delay)},
                seed=seed,
            )
            for steps, start in faults
        ]
        config = f'[project]\nname = "{name} {seed}"\n' + CPU_ONLY + "".join(entries)
        return fleetctl(
            "run", project({"fleet.toml": config, "ops.py": SLIGHTLY_WRONG, "edit": str(chance.random())}), "--json"
        )

    first = verdicts("steady")
    assert {"passed", "failed"} == set(first.statuses.values()), first
    # In a new snapshot no failure is carried over, and the cases that failed come first.
    for again in (verdicts("steady"), verdicts("steady"), verdicts("slow", delay=0.004)):
        assert again.statuses == first.statuses
        for name in (name for name, status in first.statuses.items() if status == "passed"):
            assert again.cell(name)["cases"] == first.cell(name)["cases"]
            assert again.cell(name)["worst_error"] == first.cell(name)["worst_error"]


def test_a_wrong_result_stays_for_its_snapshot_and_its_config(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu")
    ops = (
        DOUBLE + "import os\ndef racy(x): return x * (0 if os.path.exists(os.path.expanduser('~/.nv/unlucky')) else 2)"
    )
    folder = project({"fleet.toml": CPU_ONLY + op("racy") + op("double"), "ops.py": ops})
    assert cluster.fleetctl("submit", folder).code == 0
    (agent.lasting / "unlucky").touch()
    first = cluster.fleetctl("submit", folder, "--json")
    (agent.lasting / "unlucky").unlink()

    for again in (cluster.fleetctl("rerun", first.json["id"], "--json"), cluster.fleetctl("submit", folder, "--json")):
        assert again.statuses == {"racy": "failed", "double": "passed"}, again
        assert f"that was in run {first.json['id']} of the same snapshot" in again.cell("racy")["reason"]
        assert again.cell("racy")["failure"]["mismatch"] == first.cell("racy")["failure"]["mismatch"]
    assert cluster.fleetctl("submit", folder, "--set", "ci.test_timeout=99").code == 1
    assert cluster.fleetctl("submit", folder, "--set", "ops.racy.variables.FIXED=yes").code == 0

    # A card that is found at fault takes its wrong results along.
    assert cluster.fleetctl("quarantine", "add", "a", "cpu", "--reason", "it flips bits").code == 0
    (quarantine,) = cluster.get("/quarantines")["quarantines"]
    assert cluster.fleetctl("quarantine", "release", quarantine["id"]).code == 0
    assert cluster.fleetctl("submit", folder).code == 0


@pytest.mark.parametrize(("fault", "code"), [("x", 1), ("os.abort()", 1), ("1 / 0", 0)])
def test_a_wrong_result_or_a_crash_in_a_timed_call_stays_too(cluster, project, fault, code):
    agent = cluster.start_agent("a", "--device", "cpu")
    ops = f"""
        import itertools, os
        calls = itertools.count()
        def reference(x): return x + x
        def racy(x):
            is_unlucky = len(x) == 8 and next(calls) > 3 and os.path.exists(os.path.expanduser("~/.nv/unlucky"))
            return {fault} if is_unlucky else 2 * x
    """
    folder = project({"fleet.toml": CPU_ONLY + timed_op("racy"), "ops.py": ops})
    assert cluster.fleetctl("submit", folder).code == 0
    (agent.lasting / "unlucky").touch()
    first = cluster.fleetctl("submit", folder, "--json")
    (agent.lasting / "unlucky").unlink()
    assert (first.code, first.cell()["reason"][:14]) == (1, "benchmark n=8:"), first
    assert cluster.fleetctl("rerun", first.json["id"]).code == code
    assert cluster.fleetctl("submit", folder, "--set=ops.racy.benchmark.cases.n=9").code == 0


def test_a_recalled_case_leaves_no_state_that_hides_the_fault(fleetctl, project):
    ops = DOUBLE + "room = []\ndef sized_once(x): room.append(len(x)); return 2 * x * (len(x) <= room[0])"
    for edit in "ab":
        folder = project({"fleet.toml": CPU_ONLY + op("sized_once"), "ops.py": ops, "edit": edit})
        assert fleetctl("run", folder).code == 1


STATEFUL = {
    "an earlier case": "seen = set()\ndef wrong(x): seen.add(len(x)); return 2 * x * (len(seen) == 1)",
    "another dtype": "seen = set()\ndef wrong(x): seen.add(x.dtype); return 2 * x * (len(seen) == 1)",
    "many calls": "import itertools\ncalls = itertools.count()\ndef wrong(x): return 2 * x * (next(calls) != 90)",
}


@pytest.mark.parametrize("cause", STATEFUL)
def test_repro_makes_the_earlier_calls_that_a_failure_needs(fleetctl, project, tmp_path, cause):
    config = CPU_ONLY + op("wrong", dtypes=["float32", "float64"])
    folder = project({"fleet.toml": config, "ops.py": DOUBLE + STATEFUL[cause]})
    outcome = fleetctl("repro", "g1:00000001:n=5", folder, "--dtype", "float64", "--save", tmp_path / "saved", "--json")
    assert outcome.cell()["status"] == "failed", outcome
    (actual,) = (tmp_path / "saved").rglob("actual.output.npy")
    assert not np.load(actual).any()


def test_the_command_to_reproduce_asks_for_the_variables_without_showing_them(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    ops = DOUBLE + "import os\ndef moded(x): return x * (3 if os.environ['MODE'] == 'top secret' else 2)"
    folder = project({"fleet.toml": CPU_ONLY + op("moded", variables={"MODE": "plain"}), "ops.py": ops})
    assert cluster.fleetctl("submit", folder).code == 0
    outcome = cluster.fleetctl("submit", folder, "--set", "ops.moded.variables.MODE=top secret", "--json")
    command = cluster.get(f"/runs/{outcome.json['id']}/cells/{outcome.cell()['id']}")["reproduce"]
    assert (outcome.code, "top secret" in outcome.out + command) == (1, False), outcome

    def run_in_shell(**variables):
        environment = cluster.fleetctl.environment | {"PATH": f"{BIN}:{os.environ['PATH']}"} | variables
        return subprocess.run(["sh", "-c", command], cwd=folder, env=environment, capture_output=True, text=True)

    assert "MODE" in run_in_shell().stderr
    assert "outside the tolerance" in run_in_shell(MODE="top secret").stdout
