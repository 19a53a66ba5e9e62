"""Whether `--reuse` fails every test that plain pytest fails, on mutants of a project's code and data."""

import argparse
import collections
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.reuse.mutation import mutants_of
from tests.support.admin import connect
from tests.support.configs import CPU_ONLY, suite
from tests.support.programs import Cluster

# A mutant may loop for ever. These are for a suite and for a test.
PATIENCE, TEST_TIMEOUT = 30, 4


def run_everything(project, command):
    """Returns whether it fails, and the names of the tests that do."""
    environment = {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1", "COLUMNS": "9999"}
    words = [*shlex.split(command), "-q", "-rfE", "--tb=no", "-p", "no:cacheprovider"]
    try:
        done = subprocess.run(words, cwd=project, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return True, set()
    lines = [line for line in done.stdout.splitlines() if line.startswith(("FAILED ", "ERROR ")) and "::" in line]
    return done.returncode != 0, {line.partition(" ")[2].partition(" - ")[0] for line in lines}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=Path(__file__).with_name("project"))
    parser.add_argument("--command", default="python3 -m pytest")
    parser.add_argument("--mutate", nargs="+", default=["kernels/**/*.py", "data/*", "tests/conftest.py"])
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    counts = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        project = Path(shutil.copytree(options.project, Path(name) / "project", ignore=shutil.ignore_patterns(".git")))
        config = f"{CPU_ONLY}[ci]\ntest_timeout = {TEST_TIMEOUT}\n{suite('unit', options.command)}"
        (project / "fleet.toml").write_text(config)
        cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 1")
        first = cluster.fleetctl("submit", project, "--json")
        assert first.code == 0, first
        database = connect(cluster)
        for mutant in random.Random(options.seed).sample(list(mutants_of(project, options.mutate)), options.count):
            original = (project / mutant.path).read_text()
            (project / mutant.path).write_text(mutant.text)
            fails, failures = run_everything(project, options.command)
            outcome = cluster.fleetctl.finish(cluster.fleetctl.start("submit", project, "--json", "--reuse"), None)
            (project / mutant.path).write_text(original)
            # Otherwise a test would run again merely because it failed on the last mutant.
            database.execute("DELETE FROM setbacks")
            database.execute("DELETE FROM footprints WHERE snapshot <> %s", [first.json["snapshot"]])
            reused = {test["name"] for test in outcome.cell()["tests"] if test["reused_from"]}
            is_missed = (fails and outcome.code != 1) or bool(failures & reused)
            if is_missed:
                print(f"missed {mutant.path}:{mutant.line}, exit code {outcome.code}:", *sorted(failures & reused)[:3])
            for kind in (mutant.kind, "all"):
                counts[kind].update(mutants=1, failing=fails, missed=is_missed, reused=len(reused))
    for kind, each in sorted(counts.items()):
        share = each["reused"] / each["mutants"] / len(first.cell()["tests"])
        print(
            f"{kind:13} {each['mutants']} mutants, {each['failing']} fail, {each['missed']} missed; {share:.0%} reused"
        )
    return 1 if counts["all"]["missed"] else 0


if __name__ == "__main__":
    sys.exit(main())
