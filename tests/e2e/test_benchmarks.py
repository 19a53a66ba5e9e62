"""Timing on the CPU. Ops sleep for lengths so far apart that the verdicts do not depend on the machine."""

import itertools
import json
import os
import sys

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, IN_PLACE, op, sleepers, timed_op
from tests.support.schemas import validate


@pytest.fixture
def submit(cluster):
    cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2")
    return lambda folder, *arguments: cluster.fleetctl("submit", folder, "--json", *arguments)


def only_benchmark(outcome, name):
    (benchmark,) = outcome.cell(name)["benchmarks"]
    return benchmark


def test_a_run_without_a_base_reports_times_and_stores_their_samples(cluster, submit, project):
    benchmark = {"cases": [{"n": [8, 16]}], "flops": "n", "bytes": "16 * n * itemsize", "reference": "ops:plain"}
    outcome = submit(project({"fleet.toml": timed_op("fused", benchmark), "ops.py": sleepers(fused=2, plain=40)}))
    assert outcome.code == 0, outcome
    validate(outcome.json, "report.schema.json")
    first, second = outcome.cell()["benchmarks"]
    assert (first["name"], second["name"], first["verdict"], first["timer"]) == ("n=8", "n=16", None, "host")
    times = first["head"]
    assert 2000 <= times["min"] <= times["p5"] <= times["median"] <= times["p95"] <= times["max"]
    assert first["speedup"] * times["median"] >= 40_000
    assert (first["roofline"]["intensity"], first["roofline"]["bound"]) == (1 / 64, "memory_bound")
    assert first["roofline"]["bytes_per_second"] == pytest.approx(512 / times["median"] * 1e6)
    assert (first["scaling"]["bytes"], second["scaling"]["bytes"]) == (2 * 8 * 4, 2 * 16 * 4)
    assert first["scaling"]["bytes_per_second"] == pytest.approx(2 * 8 * 4 / times["median"] * 1e6)

    timings = cluster.fleetctl("timings").json
    validate(timings, "benchmarks.schema.json#/$defs/timings")
    (stored,) = [each for each in timings["benchmarks"] if each["name"] == "fused float32 cpu n=8"]
    samples = [sample for process in stored["processes"] for sample in process]
    assert (len(stored["processes"]), len(samples), min(samples)) == (3, times["samples"], times["min"])
    assert stored["platform"]["product"] == outcome.cell()["ran_on"]["product"]
    assert stored["platform"]["versions"]["python"] == sys.version.split()[0]
    assert {"numpy", "c++"} < stored["platform"]["versions"].keys()
    assert "memory-bound" in cluster.fleetctl("status", outcome.json["id"]).out


def test_the_bottleneck_is_found_without_flops_or_bytes(submit, project):
    ops = DOUBLE + "import time\ndef f(x): time.sleep(0.002 + x.size / 1e6); return 2 * x\n"
    config = timed_op("f", {"cases": {"n": [8, 100_000]}}) + timed_op("double")
    outcome = submit(project({"fleet.toml": config, "ops.py": ops}))
    assert [each["scaling"]["bound"] for each in outcome.cell("f")["benchmarks"]] == ["launch_bound", "compute_bound"]
    assert only_benchmark(outcome, "double")["scaling"] is None


def test_verdicts_against_a_commit(cluster, submit, repository, tmp_path):
    config = "".join(timed_op(name) for name in ("slowed", "sped", "kept"))
    base = repository.commit({"fleet.toml": config, "ops.py": sleepers(slowed=4, sped=20, kept=10)})
    outcome = submit(repository.write({"ops.py": sleepers(slowed=20, sped=4, kept=10)}), "--base", "HEAD")
    validate(outcome.json, "report.schema.json")
    assert (outcome.code, outcome.statuses) == (1, {"slowed": "failed", "sped": "passed", "kept": "passed"})
    verdicts = {name: only_benchmark(outcome, name)["verdict"] for name in outcome.statuses}
    assert verdicts == {"slowed": "slower", "sped": "faster", "kept": "same"}
    slowed = only_benchmark(outcome, "slowed")
    assert 0.5 < slowed["interval"][0] < slowed["change"] < slowed["interval"][1]
    assert outcome.cell("slowed")["regressed"]
    assert "benchmark n=8 is slower than at the base: +" in outcome.cell("slowed")["reason"]
    assert (outcome.json["base"]["commit"], outcome.json["source"]["dirty"]) == (base, True)
    assert repository.git("status", "--short") == "M ops.py"

    for side in ("base", "head"):
        (tmp_path / f"{side}.json").write_text(cluster.fleetctl("timings", "--side", side).out)
    offline = cluster.fleetctl("compare", tmp_path / "base.json", tmp_path / "head.json", "--json")
    assert offline.json["benchmarks"][0]["change"] == pytest.approx(slowed["change"], rel=0.2)

    again = cluster.fleetctl("rerun", "--json")
    assert (again.code, only_benchmark(again, "slowed")["verdict"]) == (1, "slower")
    assert len(cluster.fleetctl("timings").json["benchmarks"]) == 3, "a carried pass keeps its samples"


def test_sides_take_turns_in_fresh_processes_with_the_device_to_themselves(cluster, repository):
    agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 3")
    ops = """
        import os, secrets, time
        PROCESS = secrets.token_hex(8)
        def reference(x): return x + x
        def _call(name, x):
            with open(os.path.expanduser("~/.nv/calls"), "a") as calls:
                print(name, SIDE, PROCESS, file=calls)
            time.sleep(0.005)
            return 2 * x
        def timed(x): return _call("timed" if x.size == 8 else "checked", x)
        def neighbour(x): return _call("neighbour", x)
        SIDE = "%s"
    """
    neighbours = "".join(op(f"n{i}", module="ops:neighbour", dims={"n": {"max": 60}}, cases=40) for i in range(6))
    repository.commit({"fleet.toml": timed_op("timed") + neighbours, "ops.py": ops % "base"})
    outcome = cluster.fleetctl("submit", repository.write({"ops.py": ops % "head"}), "--base", "main", "--json")
    assert outcome.code == 0, outcome
    calls = [tuple(line.split()) for line in (agent.lasting / "calls").read_text().splitlines()]
    places = [place for place, call in enumerate(calls) if call[0] == "timed"]
    assert places == list(range(places[0], places[-1] + 1)), "nothing else ran in between"
    # A process's first call is a rehearsal, which is not timed and may overlap with the other side's.
    timed = [calls[place][1:] for place in places if calls[place] in calls[:place]]
    turns = [turn for turn, _ in itertools.groupby(timed)]
    assert len(set(turns)) == len(turns) == 2 * only_benchmark(outcome, "timed")["head"]["processes"]
    assert " ".join(side for side, _ in turns[:6]) in ("base head head base base head", "head base base head head base")


def test_only_right_code_is_timed_and_every_timed_call_is_checked(cluster, submit, project):
    ops = f"""{DOUBLE}
import itertools, os
calls = itertools.count()
def wrong(x): return 3 * x
def wrong_when_large(x): return 2 * x + (x.size == 8)
def wrong_once(x): return 2 * x - (x.size == 8 and next(calls) == 20)
def nan_once(x): return 2 * x * (float("nan") if x.size == 8 and next(calls) == 20 else 1)
def crashes(x): return os.abort() if x.size == 8 else 2 * x
def in_place(x):
    x *= 2
    return x
def jitters(x): return 2 * x * (1 + 1e-7 * (next(calls) % 3))
def fussy_reference(x):
    assert x.size != 8
    return x + x
"""
    names = ["wrong", "wrong_when_large", "wrong_once", "nan_once", "crashes", "jitters"]
    config = "".join(map(timed_op, names)) + timed_op("double", reference="ops:fussy_reference")
    config += timed_op("in_place", inputs=IN_PLACE)
    outcome = submit(project({"fleet.toml": config, "ops.py": ops}))
    expected = {**dict.fromkeys(names, "failed"), "in_place": "passed", "jitters": "passed", "double": "error"}
    assert outcome.statuses == expected
    assert outcome.cell("wrong_once")["reason"].startswith("benchmark n=8: in a timed call, 8 of 8 elements outside")
    assert outcome.cell("wrong_once")["failure"]["case_id"].endswith(":n=8")
    assert "SIGABRT" in outcome.cell("crashes")["reason"]
    assert {each["op"] for each in cluster.fleetctl("timings").json["benchmarks"]} == {"in_place", "jitters"}


def test_what_is_new_changed_or_broken_at_the_base_says_so_and_blocks_nothing(submit, repository):
    names = ["new_op", "new_case", "changed", "wrong", "raises", "lacks_package"]
    at_base = (
        timed_op("new_case", {"cases": {"n": 9}})
        + timed_op("changed", inputs={"x": ["n", 2]})
        + timed_op("wrong")
        + timed_op("raises")
        + timed_op("lacks_package")
    )
    broken = "def wrong(x): return x\ndef raises(x): raise KeyError(7)\ndef lacks_package(x): import long_gone\n"
    ops = sleepers(**dict.fromkeys(names, 1))
    repository.commit({"fleet.toml": at_base, "ops.py": ops + broken})
    folder = repository.write({"fleet.toml": "".join(map(timed_op, names)), "ops.py": ops})
    outcome = submit(folder, "--base", "HEAD", "--set", "ops.new_op.seed=1")
    assert outcome.code == 0, outcome
    results = {name: only_benchmark(outcome, name) for name in names}
    assert [each["base_state"] for each in results.values()] == ["new", "new", "changed", "broken", "broken", "broken"]
    assert all(each["verdict"] == "inconclusive" and each["head"]["processes"] == 3 for each in results.values())
    assert results["raises"]["reason"] == "at the base, the op raised KeyError: 7"
    assert "the base has benchmarks that this run lacks: new_case float32 n=9" in outcome.err
    assert "--set ops.new_op.seed=1 does not fit the base's config" in outcome.err


@pytest.mark.parametrize(
    ("at_base", "state", "cause"),
    [
        ({"kernels/fleet.toml": "[[ops]]\nnmae = 1"}, "broken", "fleet.toml:2: unknown key"),
        ({"kernels/fleet.toml": '[build]\ncommand = "exit 7"\n' + timed_op("double")}, "broken", "status 7"),
        ({"elsewhere.txt": ""}, "new", "no such op"),
        ({"kernels/gpuemu.toml": timed_op("double"), "kernels/ops.py": DOUBLE}, "compared", ""),
    ],
    ids=["bad config", "bad build", "no project", "renamed config"],
)
def test_bases_of_every_condition(submit, repository, at_base, state, cause):
    repository.commit(at_base)
    repository.write({"kernels/fleet.toml": timed_op("double", {"min_effect": 0.99}), "kernels/ops.py": DOUBLE})
    benchmark = only_benchmark(submit(repository.folder / "kernels", "--base", "HEAD"), "double")
    assert (benchmark["base_state"], cause in benchmark["reason"]) == (state, True), benchmark


def test_the_base_has_its_own_submodule_and_build(submit, repository, tmp_path):
    library = type(repository)(tmp_path / "library")
    library.commit({"ops.py": sleepers(inner=4)})
    repository.git("submodule", "--quiet", "add", library.folder, "library")
    build = '[build]\ncommand = "cp library/ops.py ops.py"\n'
    repository.commit({"fleet.toml": build + timed_op("inner")})
    outcome = submit(repository.write({"library/ops.py": sleepers(inner=20)}), "--base", "HEAD")
    assert only_benchmark(outcome, "inner")["verdict"] == "slower", outcome


def test_a_baseline_is_pinned_and_run_again_beside_the_head(cluster, submit, project):
    folder = project({"fleet.toml": '[project]\nname = "a & b"\n' + timed_op("f"), "ops.py": sleepers(f=4)})
    name = "v1/?'; --"
    assert "has no baseline" in submit(folder, "--baseline", name).err
    first = submit(folder, "--no-benchmarks")
    assert first.cell()["benchmarks"] == []
    assert cluster.fleetctl("baseline", "pin", name).code == 0

    slowed = submit(project({"ops.py": sleepers(f=20)}), "--baseline", name)
    assert (slowed.code, slowed.json["base"]["snapshot"]) == (1, first.json["snapshot"])
    refused = cluster.fleetctl("baseline", "pin", name, slowed.json["id"])
    assert (refused.code, f"is pinned to run {first.json['id']}" in refused.err) == (2, True)
    assert cluster.fleetctl("baseline", "pin", name, "--replace").code == 0
    assert only_benchmark(submit(folder, "--baseline", name), "f")["verdict"] == "same"

    (listed,) = cluster.fleetctl("baseline", "list", "--json").json["baselines"]
    assert (listed["project"], listed["name"], listed["run"]) == ("a & b", name, slowed.json["id"])
    untrusted = cluster.submit(folder, "--untrusted")
    cluster.fleetctl("cancel", untrusted)
    assert "untrusted" in cluster.fleetctl("baseline", "pin", "other", untrusted).err
    assert cluster.fleetctl("baseline", "delete", name, folder).code == 0
    assert cluster.fleetctl("baseline", "--json").json == {"baselines": []}


def test_accuracy_regressions_follow_the_policies(submit, repository):
    def ops(**errors):
        return DOUBLE + "".join(f"def {name}(x): return 2 * x + {error}\n" for name, error in errors.items())

    config = "".join(op(name, tolerances={"f32": 1.0}) for name in ("grew", "crept", "shrank", "repaired"))
    repository.commit({"fleet.toml": config, "ops.py": ops(grew=0.2, crept=0.5, shrank=0.9, repaired=7)})
    folder = repository.write({"ops.py": ops(grew=0.6, crept=0.55, shrank=0.3, repaired=0.9)})
    outcome = submit(folder, "--base", "HEAD")
    assert [name for name, status in outcome.statuses.items() if status != "passed"] == ["grew"]
    grew = outcome.cell("grew")
    assert (outcome.code, grew["regressed"], grew["accuracy"]["regressed"]) == (1, True, True)
    assert (grew["accuracy"]["base_worst_error"], grew["worst_error"]) == pytest.approx((0.2, 0.6), abs=1e-5)
    assert "the worst error grew from 0.2 to 0.6 of the tolerance" in grew["reason"]

    lenient = ("--base", "HEAD", "--set", "policies.fail_on_regression=false")
    warned = submit(folder, *lenient, "--set", "policies.warn_threshold=0.01")
    assert warned.code == 0
    assert [cell["op"] for cell in warned.json["cells"] if "grew from" in str(cell["notes"])] == ["grew", "crept"]
    assert "is not applied without --base" in submit(folder, *lenient[2:]).err
    exceeded = submit(repository.write({"ops.py": ops(grew=1.5, crept=0, shrank=0, repaired=0)}), *lenient)
    assert (exceeded.code, exceeded.cell("grew")["regressed"]) == (1, False)


def test_sides_that_do_not_fit_in_memory_together_take_turns(submit, repository):
    ops = f"""{sleepers(nap=5)}
import fcntl, os
memory = open(os.path.expanduser("~/.nv/memory"), "a")
def large(x):
    try:
        x.size == 8 and fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise MemoryError from None
    return nap(x)
"""
    repository.commit({"fleet.toml": timed_op("large"), "ops.py": ops})
    assert only_benchmark(submit(repository.folder, "--base", "HEAD"), "large")["verdict"] == "same"


def test_neither_the_timeout_nor_a_looser_check_lets_a_slowdown_by(submit, repository):
    def config(min_effect):
        return "[ci]\ntest_timeout = 3\n" + timed_op(
            "f", {"cases": {"n": list(range(8, 22))}, "min_effect": min_effect}
        )

    repository.commit({"fleet.toml": config(0.5), "ops.py": sleepers(f=0.2)})
    outcome = submit(repository.write({"fleet.toml": config(0.9), "ops.py": sleepers(f=6)}), "--base", "HEAD")
    results = outcome.cell()["benchmarks"]
    assert (outcome.cell()["regressed"], len(results), {each["min_effect"] for each in results}) == (True, 14, {0.5})


def test_accuracy_is_compared_on_the_heads_cases_and_tolerance(submit, repository):
    ops = DOUBLE + "def f(x): return 2 * x + x.size / 100"
    repository.commit({"fleet.toml": op("f", tolerances={"f32": 10.0}), "ops.py": ops})
    folder = repository.write({"fleet.toml": op("f", tolerances={"f32": 1.0}, dims={"n": [1, 80]})})
    outcome = submit(folder, "--base", "HEAD")
    assert (outcome.code, outcome.cell()["accuracy"]["base_worst_error"]) == (0, pytest.approx(0.8, abs=1e-5))


@pytest.mark.parametrize("framework", ["pytorch", "jax", "tensorflow"])
def test_each_framework_is_timed_in_half_precision(cluster, project, framework):
    python = sys.executable if framework == "pytorch" else os.environ.get("FLEET_TEST_FRAMEWORKS_PYTHON")
    if not python:
        pytest.skip("set FLEET_TEST_FRAMEWORKS_PYTHON to a Python that has JAX and TensorFlow")
    cluster.start_agent("a", "--device", "cpu", env={"FLEET_PYTHON": python})
    config = timed_op("pair", {"reference": True}, frameworks=[framework], dtypes=["bfloat16"])
    ops = "def pair(x): return 2 * x, x > 0\ndef reference(x): return x + x, x > 0"
    outcome = cluster.fleetctl("submit", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome
    assert only_benchmark(outcome, "pair")["speedup"] > 0
    assert framework.removeprefix("py") in json.dumps(cluster.fleetctl("timings").json["benchmarks"][0]["platform"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", "nowhere"], "'nowhere' names no commit"),
        (["--base=--output=x"], "'--output=x' names no commit"),
        (["--base", ""], "'' names no commit"),
        (["--base", "HEAD", "--baseline", "a"], "excludes"),
        (["--benchmark", "n=80"], "unknown benchmark 'n=80'; did you mean 'n=8'?"),
        (["--min-effect", "2"], "such as 0.02 for 2%"),
    ],
)
def test_bad_flags_are_refused_before_anything_runs(fleetctl, repository, arguments, cause):
    repository.commit({"fleet.toml": CPU_ONLY + timed_op("double"), "ops.py": DOUBLE})
    outcome = fleetctl("run", repository.folder, *arguments)
    assert (outcome.code, cause in outcome.err, outcome.out) == (2, True, ""), outcome


def test_a_slowdown_stands_when_the_base_breaks_later(submit, repository):
    ops = """
        import os, time
        def reference(x): return x + x
        def late(x):
            time.sleep(%s if x.size == 8 else 0)
            return 2 * x
    """
    breaks = """
        count = os.path.expanduser("~/.nv/processes")
        open(count, "a").write("x")
        assert os.path.getsize(count) < 3, "no third time"
    """
    repository.commit({"fleet.toml": timed_op("late"), "ops.py": ops % 0.003 + breaks})
    outcome = submit(repository.write({"ops.py": ops % 0.03}), "--base", "HEAD")
    assert outcome.code in (1, 3), outcome
    assert "no third time" in str(only_benchmark(outcome, "late")["notes"])
