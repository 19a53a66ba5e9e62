"""Makes an installation with release 6fd92cf's programs, and keeps its backup and the release's own answers.

FLEET_BIN=FOLDER python3 -m tests.e2e.released.make
"""

import getpass
import json
import random
import re
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

from tests.e2e.released.cards import BAD, SOUND, Played, machine
from tests.e2e.released.questions import ask, reproduce
from tests.support.admin import connect, new_token
from tests.support.configs import CPU_ONLY, op, sleepers, suite, timed_op
from tests.support.programs import BIN, REPOSITORY, Cluster, Daemon, clean_environment, write_files
from tests.support.repository import Repository

HERE = Path(__file__).parent
PROTOCOL = 3  # That release's.
MATRICES = {"inputs": {"x": ["M", "N"]}, "dims": {"M": {"min": 3, "max": 9}, "N": {"min": 32, "max": 99}}}
CONFIG = (
    '[project]\nname = "kernels"\n[validation]\ndtypes = ["float32", "float16"]\n'
    + CPU_ONLY
    + op("double")
    + op("tiled", values=None, layouts=None, **MATRICES)
    + timed_op("nap", dtypes=["float32"])
    + suite("unit", "python3 -m pytest -q --tb=short")
    + suite("notes", 'echo remarkable; echo kept >"$FLEET_OUTPUT/note.txt"', artifacts="{output}/*")
)
RIGHT = "def tiled(x): return 2 * x\n"
WRONG = "def tiled(x):\n    out = 2 * x\n    if x.shape[1] % 32: out[:, -1] = 0\n    return out\n"
TESTS = "import pytest\ndef test_sum(): assert 1 + 1 == 2\ndef test_later(): pytest.skip('not yet')\n"


def succeed(outcome, code=0):
    assert outcome.code == code, outcome
    return outcome.json


def run_real_ops(cluster, repository):
    """Returns the runs by their names."""

    def submit(code, *flags):
        return succeed(cluster.fleetctl("submit", repository.folder, "--json", *flags), code)["id"]

    repository.commit({"fleet.toml": CONFIG, "ops.py": sleepers(nap=2) + RIGHT, "test_unit.py": TESTS})
    runs = {"first": submit(0)}
    repository.commit({"notes.txt": "a release"})
    runs["pinned"] = submit(0)
    succeed(cluster.fleetctl("baseline", "pin", "release", runs["pinned"], "--json"))
    repository.commit({"ops.py": sleepers(nap=20) + RIGHT})
    runs["regressed"] = submit(1, "--op=nap", "--baseline=release")
    runs["accepted"] = submit(1, "--op=nap", "--base=HEAD~")
    assert cluster.request("POST", f"/runs/{runs['accepted']}/accept")[0] == 200
    failing = TESTS + "def test_product(): assert 2 * 2 == 5\n"
    repository.commit({"ops.py": sleepers(nap=2) + WRONG, "test_unit.py": failing})
    runs["failed"] = submit(1)
    runs["rerun"] = succeed(cluster.fleetctl("rerun", runs["failed"], "--json"), 1)["id"]
    return runs


def play_history(cluster, folder):
    """A card's times over commits, with a slowdown and a new driver."""
    write_files(folder, {"fleet.toml": '[project]\nname = "timed"\n' + timed_op("f", {"min_effect": 0.02})})
    noise = random.Random(1)
    with Played(cluster, PROTOCOL, machine("hopper", "hopper", "cuda", "GPU-1", ephemeral=False)) as card:
        snapshot = cluster.fleetctl("cancel", cluster.submit(folder), "--json").json["snapshot"]
        for number in range(18):
            source = {"commit": f"c{number}", "branch": "main", "committed_at": 1_700_000_000 + number}
            cluster.request("POST", "/runs", {"snapshot": snapshot, "config": "fleet.toml", "source": source})
            times = [[round((110 if number >= 7 else 100) * noise.gauss(1, 0.005), 2)] for _ in range(3)]
            platform = {"product": "H100", "uuid": "GPU-1", "driver": "590.2" if number >= 15 else "580.1"}
            recordings = [{"name": "n=8", "platform": platform, "processes": times}]
            card.work(lambda _, timed=recordings: {"result": {"status": "passed", "cases": 1}, "recordings": timed})


def play_cards(cluster, folder):
    """Returns, for each machine, a run with a pass of its first card and a cell that found no card."""
    runs = {}
    for name, profile in {"sound": SOUND, **BAD}.items():
        first = profile["devices"][0]
        config = f'[project]\nname = "cards"\n[matrix]\narchs = ["{first["arch"]}", "sm_75"]\n' + op("f")
        with Played(cluster, PROTOCOL, profile | {"devices": [first]}) as card:
            runs[name] = cluster.submit(write_files(folder, {"fleet.toml": config}))
            card.work(lambda _: {"result": {"status": "passed", "cases": 1}})
        assert cluster.request("POST", f"/runs/{runs[name]}/cancel")[1]["tally"] == {"passed": 1, "cancelled": 1}
        with Played(cluster, PROTOCOL, profile) as card:
            if name in BAD:
                card.post("reports", ailments=[{"device": first["id"], "evidence": name}])
    return runs


def age_and_disguise(cluster):
    """It is old from the start, so that the test meets today what it would meet in years."""
    cursor = connect(cluster)
    cursor.execute(
        "SELECT table_name, column_name FROM information_schema.columns"
        " WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'"
    )
    for table, column in cursor.fetchall():
        cursor.execute(f"UPDATE {table} SET {column} = {column} - interval '1000 days'")
    cursor.execute("""UPDATE agents SET profile = profile || '{"host": "joined"}' WHERE name = 'joined'""")


def list_questions(cluster, runs):
    questions = ["/runs?limit=100", "/projects", "/agents", "/quarantines", "/audit", "/baselines?project=kernels"]
    commands = ["status", "agents", "quarantine list", "baseline list --project kernels"]
    for project in ("kernels", "timed"):
        questions += [f"/{view}?project={project}&branch=main" for view in ("history", "benchmarks", "grid")]
        commands.append(f"history --project {project}")
    for run in runs.values():
        parts = ("", "/logs", "/artifacts", "/timings", "/timings?side=base", "/benchmarks", "/matrix", "/shards")
        questions += [f"/runs/{run}{part}" for part in parts]
        files = cluster.get(f"/runs/{run}/artifacts")["artifacts"]
        questions += [f"/runs/{run}/artifacts/{file['id']}" for file in files]
        questions.append(f"/snapshots/{cluster.get(f'/runs/{run}')['snapshot']}")
    for run in (runs["accepted"], runs["failed"]):
        commands += [f"{command} {run}" for command in ("status", "logs", "artifacts", "timings")]
        for cell in cluster.get(f"/runs/{run}")["cells"]:
            parts = ["", *(f"/history?test={quote(test['name'])}" for test in cell["tests"])]
            questions += [f"/runs/{run}/cells/{cell['id']}{part}" for part in parts]
            attempts = cluster.get(f"/runs/{run}/cells/{cell['id']}")["attempts"]
            questions += [f"/runs/{run}/attempts/{attempt['id']}/log" for attempt in attempts]
    return [*dict.fromkeys(questions), *(f"fleetctl {each}" for each in commands), "fleet-coordinator token list"]


def reproduce_cases(cluster, project, run):
    failure = cluster.fleetctl("status", run, "--json").cell("tiled", dtype="float32")["failure"]
    kinds = ("shifted", "clustered", "negative", "wide", "tiny", "ties", "constant", "special", "transposed")
    cases = [(failure["case_id"], "float32"), *((f"{failure['smallest_case']}:{kind}", "float16") for kind in kinds)]
    return [{"case": case, "dtype": dtype, "gives": reproduce(cluster, project, case, dtype)} for case, dtype in cases]


def install(cluster, folder):
    cluster.environment["SUDO_USER"] = "owner"
    tokens = {role: new_token(cluster, role, role) for role in ("reader", "agent", "admin")}
    tokens["submitter"] = new_token(cluster, "submitter", "submitter", "--project=kernels", "--days=36500")
    tokens["revoked"] = new_token(cluster, "admin", "revoked")
    cluster.admin("token", "revoke", "revoked")

    home, repository = folder / "joined", Repository(folder / "kernels")
    joining = [BIN / "fleet-agent", "join", cluster.url, cluster.admin("invite").out.strip(), "--name=joined"]
    subprocess.run(joining, env=clean_environment(home), check=True)
    agent = Daemon([BIN / "fleet-agent", "--device=cpu"], clean_environment(home), folder / "agent.log")
    try:
        runs = run_real_ops(cluster, repository)
        cases = reproduce_cases(cluster, repository.folder, runs["failed"])
    finally:
        agent.stop()
    play_history(cluster, folder / "timed")
    return {
        "tokens": tokens,
        "membership": json.loads((home / "agent/membership.json").read_text()),
        "project": {name: (repository.folder / name).read_text() for name in repository.git("ls-files").split()},
        "runs": runs,
        "runs_of_cards": play_cards(cluster, folder / "cards"),
        "cases": cases,
    }


def main():
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name), "--rate-limit=1e6") as cluster:
        installation = install(cluster, Path(name))
        age_and_disguise(cluster)
        answers = {question: ask(cluster, question) for question in list_questions(cluster, installation["runs"])}
        assert [question for question, answer in answers.items() if answer["code"] not in (0, 1, 200)] == []
        assert cluster.admin("backup", HERE / "backup.dump").code == 0
    (HERE / "backup.dump").chmod(0o644)
    (HERE / "installation.json").write_text(json.dumps(installation, indent=2) + "\n")
    lines = [
        json.dumps({"question": question, **answer}, separators=(",", ":")) for question, answer in answers.items()
    ]
    (HERE / "answers.jsonl").write_text("\n".join(lines) + "\n")

    stored = subprocess.check_output(["pg_restore", "--file=-", HERE / "backup.dump"], text=True)
    for private in (name, str(BIN), str(REPOSITORY), str(Path.home()), socket.gethostname(), getpass.getuser()):
        assert not re.search(rf"(?<!\w){re.escape(private)}(?!\w)", stored + "".join(lines)), f"it holds {private}"


if __name__ == "__main__":
    main()
