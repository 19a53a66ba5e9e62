"""Environments, stages, reuse, flaky tests and acceptances, in a browser."""

from tests.e2e.test_acceptances import report, slower
from tests.support.configs import CPU_ONLY, DOUBLE, op, suite, timed_op
from tests.web.browser import run_in_browser

PIPELINE = (
    CPU_ONLY
    + "".join(f'[environments.{name}]\nvariables = {{ EDITION = "{name}" }}\n' for name in ("old", "new"))
    + op("double")
    + suite("wheel", ["true"], gpus=0)
    + suite("smoke", ["sh", "-c", "test $EDITION = new"], needs=["wheel"], environment=["old", "new"])
    + suite("deploy", ["true"], needs=["smoke"])
    + suite("unit", retries=1)
)
FILES = {
    "fleet.toml": PIPELINE,
    "ops.py": DOUBLE,
    "test_steady.py": "def test_steady(): pass",
    "test_shaky.py": """
        import pathlib
        def test_shaky():
            mark = pathlib.Path.home() / ".nv/tried"
            was_tried = mark.exists()
            mark.unlink() if was_tried else mark.touch()
            assert was_tried, "lost a race"
    """,
}


def test_a_run_shows_its_environments_stages_reuse_and_flaky_tests(cluster, play, project):
    cluster.start_agent("real", "--device", "cpu")
    folder = project(FILES)
    first, second = (cluster.fleetctl("submit", folder, "--json", flag).json for flag in ("--event=manual", "--reuse"))

    hopper, ampere = play("hopper"), play("ampere", arch="sm_80")
    accepted = cluster.submit(project({"fleet.toml": timed_op("f")}), "--arch=sm_90", "--arch=sm_80")
    report(hopper, slower(a=0.03))
    assert cluster.request("POST", f"/runs/{accepted}/accept")[0] == 200
    report(ampere, slower(a=3))
    run_in_browser("features", cluster, first=first["id"], second=second["id"], accepted=accepted)
