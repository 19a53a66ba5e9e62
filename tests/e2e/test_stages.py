"""Needs, tiers, and what a job learns of its run."""

from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, suite, timed_op
from tests.support.played_agent import PASSED
from tests.support.programs import wait_for


def test_a_stage_waits_for_what_it_needs_and_gets_its_artifacts(run, fleetctl):
    build = "mkdir -p out && printf '#!/bin/sh\\necho made' >out/tool && echo 'VALUE = 2' >made.py && touch unlisted"
    outcome = run(
        "def double(x): return __import__('made').VALUE * x\ndef reference(x): return x + x",
        suite("uses", 'test "$(out/tool)" = made && ! test -e unlisted', needs="build"),
        op("double", needs=["build", "may fail"]),
        suite("build", build, artifacts=["out", "made.py"], needs=["lint*", "!lint flaky"]),
        suite("lint", "true"),
        suite("lint flaky", "test -e ~/.nv/mended"),
        suite("may fail", "false", optional=True),
        suite("after", "out/tool", needs=["lint flaky", "build"]),
        suite("last", "true", needs="after"),
        suite("mends", "touch ~/.nv/mended", needs="uses"),
    )
    red = {"lint flaky": "failed", "may fail": "failed", "after": "cancelled", "last": "cancelled"}
    assert outcome.statuses == dict.fromkeys(["uses", "double", "build", "lint", "mends"], "passed") | red, outcome
    assert "'lint flaky' (failed)" in outcome.cell("after")["reason"]
    again = fleetctl("rerun", "--json")
    assert (again.code, again.statuses["last"], again.cell("build")["attempts"]) == (0, "passed", 1), again


def test_tags_events_and_globs_choose_what_runs(fleetctl, project):
    config = CPU_ONLY + suite("lint", "true", when="push") + suite("unit", "true", tags="quick")
    config += suite("soak", "true", tags=["slow"], when=["nightly", "merge_group"], needs="lint")
    folder = project({"fleet.toml": config + op("double", options={"k": [1, 2]}), "ops.py": DOUBLE})

    def chosen(*flags):
        return sorted(fleetctl("plan", folder, "--json", *flags).statuses)

    assert chosen() == ["double", "double[k=2]", "unit"]
    assert "'when' leaves out lint, soak" in fleetctl("plan", folder).err
    assert chosen("--event=nightly", "--op=!double") == ["lint", "soak", "unit"]
    assert chosen("--tag=slow") == chosen("--op=s*") == ["lint", "soak"]
    assert chosen("--tag=!quick", "--op=double[k=2]") == ["double[k=2]"]
    assert "did you mean 'slow'" in fleetctl("plan", folder, "--tag=slo").err
    assert "lint needs soak needs lint" in fleetctl("check", folder, "--set=suites.lint.needs=soak").err


def test_a_run_of_nothing_but_optional_failures_is_no_pass(run):
    assert run("", suite("may fail", "false", optional=True)).json["status"] == "incomplete"


def test_a_job_learns_of_its_run(fleetctl, repository):
    shows = 'echo "<$FLEET_EVENT $FLEET_COMMIT $FLEET_BASE_COMMIT $FLEET_BRANCH" $(cat $FLEET_CHANGED_FILES)">"'
    base = repository.commit({"fleet.toml": CPU_ONLY + suite("shows", shows), "kept": "", "edited": ""})
    head = repository.commit({"edited": "now", "more/added": ""})
    assert fleetctl("run", repository.folder, "--base=HEAD~", "--event=push").code == 0
    assert f"<push {head} {base} main edited more/added>" in fleetctl("logs").out


def test_a_build_runs_on_a_machine_without_a_gpu_for_the_arches_of_the_matrix(cluster, play, project):
    card = play("card")
    config = '[matrix]\narchs = ["sm_90"]\noptional_archs = ["sm_80"]\n[ci]\nno_agent_timeout = 0\n'
    config += suite("build", 'echo "$TORCH_CUDA_ARCH_LIST" >archs', gpus=0, artifacts="archs")
    cluster.start_agent("builder", "--device=cpu")
    run = cluster.submit(project({"fleet.toml": config + suite("test", "true", needs="build")}))
    (shard,) = wait_for(lambda: card.sync()["granted"], "the test")
    files = cluster.get(f"/snapshots/{shard['snapshot']}")["files"]
    assert [each["size"] for each in files if each["path"] == "archs"] == [len("9.0;8.0\n")]
    card.report(shard, result=PASSED)
    assert cluster.await_run(run).code == 0


def test_cells_take_none_of_each_others_files_and_get_their_own_dtypes_artifacts(run):
    both = {"dtypes": ["float16", "float32"]}
    makes = "echo $FLEET_DTYPE >made; touch ~/.nv/$FLEET_DTYPE.made; "
    makes += "until test -e ~/.nv/float16.made -a -e ~/.nv/float32.made; do :; done"
    outcome = run(
        "",
        suite("makes", makes, artifacts="made", **both),
        suite("uses", "test $(cat made) = $FLEET_DTYPE", needs="makes", **both),
        suite("builds", "true", build="echo >built", artifacts="built"),
        suite("uses built", "test -e built", needs="builds"),
    )
    assert outcome.code == 0, outcome


def test_a_stage_never_runs_on_part_of_what_it_needs(run):
    outcome = run(
        "",
        suite("many", "mkdir out; cd out; seq 201 | xargs touch", artifacts="out"),
        suite("mistyped", "touch dist", artifacts="dsit"),
        suite("after many", "true", needs="many"),
        suite("after mistyped", "true", needs="mistyped"),
        suite("lines", "false\necho finished"),
    )
    halted = dict.fromkeys(["after many", "after mistyped"], "cancelled")
    assert outcome.statuses == {"many": "error", "mistyped": "passed", "lines": "failed"} | halted, outcome


def test_a_later_stage_is_compared_with_the_base_by_the_bases_own_artifacts(fleetctl, repository):
    config = CPU_ONLY + suite("build", "cp source.py ops.py", artifacts="ops.py") + timed_op("nap", needs="build")
    repository.commit({"fleet.toml": config, "source.py": sleepers(nap=1)})
    repository.write({"source.py": sleepers(nap=20)})
    outcome = fleetctl("run", repository.folder, "--base=HEAD", "--json")
    assert outcome.cell("nap")["benchmarks"][0]["verdict"] == "slower", outcome
