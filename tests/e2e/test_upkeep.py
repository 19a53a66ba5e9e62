"""Retention, backups and upgrades."""

import copy
import io
import json
import os
import secrets
import signal
import tempfile
from pathlib import Path

import pytest
from psycopg2.errors import CheckViolation

from tests.support.admin import connect, new_database, new_token
from tests.support.configs import CPU_ONLY, DOUBLE, kernel, op, sleepers, suite, timed_op
from tests.support.played_agent import PASSED, PROTOCOL, PlayedAgent, call
from tests.support.programs import REPOSITORY, Cluster, wait_for

SUITE = {"fleet.toml": CPU_ONLY + op("double") + suite("unit"), "ops.py": DOUBLE, "test_a.py": "def test_a(): print(1)"}
AGED = {"runs": ["created_at", "finished_at"], "snapshots": ["used_at"], "blobs": ["used_at"]}


@pytest.fixture
def own(tmp_path):
    """A cluster that holds no other test's runs."""
    with Cluster(tmp_path) as cluster:
        yield cluster


def submit(cluster, folder, *flags):
    outcome = cluster.fleetctl("submit", folder, "--json", *flags)
    assert outcome.code == 0, outcome
    return outcome.json["id"]


def serving(tmp_path, url):
    return Cluster(Path(tempfile.mkdtemp(dir=tmp_path)), "--database", url)


def all_about(cluster, run):
    return [cluster.get(f"/runs/{run}{part}") for part in ("", "/logs", "/timings", "/artifacts")]


def test_retention_spares_baselines_histories_and_what_is_recent(own, project, repository):
    own.start_agent("a", "--device", "cpu")
    timed = {"fleet.toml": CPU_ONLY + timed_op("nap")}
    commits = []
    for version in range(3):
        repository.commit({**timed, "ops.py": sleepers(nap=1) + f"# version {version}"})
        commits.append(submit(own, repository.folder))
    plain, pinned = (
        submit(own, project({**timed, "ops.py": sleepers(nap=1) + f"# {name}"})) for name in ("plain", "pinned")
    )
    assert own.fleetctl("baseline", "pin", "release", pinned).code == 0
    history = own.fleetctl("history", repository.folder, "--json").json
    whole = {run: own.get(f"/runs/{run}/logs") for run in (pinned, commits[-1])}

    cursor = connect(own)
    for table, columns in AGED.items():
        cursor.execute(f"UPDATE {table} SET " + ", ".join(f"{each} = {each} - interval '40 days'" for each in columns))
    assert own.admin("prune", "--keep-days=50").out.startswith("Retention deleted 0 runs")
    recent = submit(own, project({**timed, "ops.py": sleepers(nap=1) + "# version 0"}))
    assert (
        own.admin("prune", "--keep-days=30").out == "Retention deleted 1 run and 0.0 MB of files, and thinned 2 runs.\n"
    )

    assert own.request("GET", f"/runs/{plain}")[0] == 404
    assert own.fleetctl("history", repository.folder, "--json").json == history
    assert {run: own.get(f"/runs/{run}/logs") for run in whole} == whole
    assert "its files are gone" in own.fleetctl("baseline", "pin", "old", commits[0]).err
    cursor.execute("SELECT substring(encode(content, 'escape') FROM '# (.*)') FROM blob_parts ORDER BY 1")
    assert [row[0] for row in cursor if row[0]] == ["pinned", "version 0", "version 2"]

    own.stop_agents()
    own.start_agent("with an empty cache", "--device", "cpu")
    compared = own.fleetctl("submit", repository.folder, "--baseline", "release", "--json")
    assert (compared.code, compared.cell()["benchmarks"][0]["base"] is not None) == (0, True), compared
    assert own.get(f"/runs/{recent}")["status"] == "passed"


def test_repositories_that_share_a_name_each_keep_their_latest_run(own, project):
    own.start_agent("a", "--device", "cpu")
    first = submit(own, project({"fleet.toml": CPU_ONLY + suite("talk", "echo remarkable")}))
    runs = []
    for number, name in enumerate(["acme/quiet", "acme/busy", "Acme/Busy"]):
        source = {"commit": f"c{number}", "branch": "main", "committed_at": number, "repository": name}
        request = {"snapshot": own.get(f"/runs/{first}")["snapshot"], "config": "fleet.toml", "source": source}
        runs.append(call(own, "POST", "/runs", request)[1]["id"])
        assert own.await_run(runs[-1]).code == 0
    assert own.admin("prune", "--keep-files-days=0").code == 0
    assert ["remarkable" in str(own.get(f"/runs/{run}/logs")) for run in runs] == [True, False, True]


def test_a_backup_restores_results_tokens_and_work_under_way(cluster, project, tmp_path):
    cluster.start_agent("a", "--device", "cpu")
    done = submit(cluster, project(SUITE))
    cluster.stop_agents()
    waiting = cluster.submit(project({"ops.py": DOUBLE + "# changed"}))
    reader = new_token(cluster, "reader")
    backup = tmp_path / "it's a backup"
    assert cluster.admin("backup", backup).code == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "is not empty" in cluster.admin("restore", backup).err

    url = new_database(cluster, "restored")
    assert "the database is empty" in cluster.admin("--database", url, "backup", backup).err
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-2000])
    assert "nothing was restored" in cluster.admin("--database", url, "restore", tmp_path / "cut").err
    restored = cluster.admin("--database", url, "restore", backup)
    assert restored.code == 0, restored
    with serving(tmp_path, url) as second:
        assert all_about(second, done) == all_about(cluster, done)
        assert second.request("GET", "/runs", token=reader)[0] == 200
        second.start_agent("b", "--device", "cpu")
        assert second.await_run(waiting).code == 0
        assert submit(second, project({})) == waiting + 1


def test_by_default_logs_go_after_30_days_counted_anew_from_a_restore(own, project, tmp_path):
    def has_log_after(days, cluster, cursor):
        shifts = ", ".join(f"{each} = {each} - interval '{days} days'" for each in ("finished_at", "files_age_from"))
        cursor.execute(f"UPDATE runs SET {shifts}")
        assert cluster.admin("prune").code == 0
        return "remarkable" in str(cluster.get(f"/runs/{run}/logs"))

    own.start_agent("a", "--device", "cpu")
    run = submit(own, project({"fleet.toml": CPU_ONLY + suite("talk", "echo remarkable")}))
    assert has_log_after(29, own, connect(own))
    assert own.admin("backup", tmp_path / "backup").code == 0
    assert not has_log_after(2, own, connect(own))

    url = new_database(own, "restored")
    assert own.admin("--database", url, "restore", tmp_path / "backup").code == 0
    with serving(tmp_path, url) as second:
        second.environment["FLEET_DATABASE_URL"] = url
        assert [has_log_after(days, second, connect(own, "restored")) for days in (29, 2)] == [True, False]


def as_released(spec):
    """The form that specs had up to migration 9, with the members that they had up to migration 8."""
    if spec is None:
        return None
    ((kind, body),) = spec["body"].items()
    kept = ("name", "family", "external", "environment", "dtypes", "line", "expected_failures", "benchmark")
    entry = {"kind": "kernel", "location": "", "function": ""} if kind == "kernel" else body.get("entry")
    return {
        **{name: spec[name] for name in kept},
        **spec["space"],
        "implementation": entry,
        "frameworks": body.get("frameworks", ["numpy"]),
        "twins": body.get("twins", []),
        "kernel": spec["body"].get("kernel"),
        "suite": spec["body"].get("suite"),
        "reference": spec["reference"]["entry"],
        **{f"reference_{name}": spec["reference"][name] for name in ("framework", "dtype", "on_gpu")},
        "gradients": spec["checks"]["gradients"],
        "checks": {name: value for name, value in spec["checks"].items() if name not in ("gradients", "precision")},
    }


def specs_in(cursor):
    """Without the members that came after the release, which a reader gives their defaults."""
    later = "- '{variables,declared_environment,secrets,optional,artifact_checks}'::text[]) #- '{checks,precision}'"
    later += "".join(f" #- '{{space,{name}}}'" for name in ("init", "training", "is_task"))
    later += " #- '{body,suite,is_needed}'"
    cursor.execute(f"SELECT run, name, (spec {later}, (base_spec {later} FROM run_ops ORDER BY 1, 2")
    return cursor.fetchall()


def copy_to_old_schema(cluster, version):
    """Returns the URL of a database with the same rows, as a release would have stored them, and a cursor on it."""
    database = f"old_{secrets.token_hex(4)}"
    url = new_database(cluster, database)
    old, new = connect(cluster, database), connect(cluster)
    for file in sorted((REPOSITORY / "coordinator/migrations").iterdir())[:version]:
        old.execute(file.read_text())
    old.execute(f"CREATE TABLE migrations AS SELECT {version} AS version, '' AS name")
    old.execute("SET session_replication_role = replica")
    old.execute(
        "SELECT table_name, string_agg(quote_ident(column_name), ',') FROM information_schema.columns"
        " JOIN information_schema.tables USING (table_schema, table_name) WHERE table_type = 'BASE TABLE'"
        " AND table_schema = 'public' AND table_name <> 'migrations' AND is_generated = 'NEVER' GROUP BY 1"
    )
    for table, columns in old.fetchall():
        rows = io.StringIO()
        old.execute(f"DELETE FROM {table}")  # A migration may have put a first row in.
        new.copy_expert(f"COPY {table} ({columns}) TO STDOUT", rows)
        old.copy_expert(f"COPY {table} ({columns}) FROM STDIN", io.StringIO(rows.getvalue()))
    old.execute("SELECT setval(oid, 1000) FROM pg_class WHERE relkind = 'S'")
    old.execute("UPDATE agents SET profile = profile - 'protocol'")
    old.execute("UPDATE runs SET settings = settings - 'facts'")
    old.execute("UPDATE queues SET demand = (demand - 'needs' - 'declared_environment') #- '{requirements,gpus}'")
    for run, name, *specs in specs_in(new):
        released = [spec and json.dumps(as_released(spec)) for spec in specs]
        old.execute("UPDATE run_ops SET spec = %s, base_spec = %s WHERE (run, name) = (%s, %s)", [*released, run, name])
    old.execute("RESET session_replication_role")
    return url, old


def test_rows_of_an_old_schema_are_whole_after_the_upgrade_and_their_queue_is_served(cluster, repository, tmp_path):
    others = (
        op("twinned", module="ops:double", frameworks=["pytorch"], gradients=True, twins={"cuda": {"module": "gpu:f"}})
        + op("scripted", module=None, op_script="op.py", execution_mode="script_based", seed=7)
        + op("nothing", module=None, execution_mode="daemon_side")
        + kernel("native", source="k.cu", reference="ops:reference", grid=1, block=1, args=["x"], outputs={"x": [4]})
    )
    files = {**SUITE, "op.py": "", "k.cu": ""}
    repository.commit({**files, "fleet.toml": SUITE["fleet.toml"] + others})
    runnable = ("--op", "double", "--op", "unit")
    cluster.start_agent("a", "--device", "cpu")
    done = submit(cluster, repository.folder, *runnable)
    cluster.stop_agents()
    changed = repository.write({"fleet.toml": SUITE["fleet.toml"] + others.replace("seed = 7", "seed = 8")})
    waiting = cluster.submit(changed, *runnable, "--base", "HEAD")
    specs = specs_in(connect(cluster))
    kinds = {kind for *_, base_spec in specs if base_spec for kind in base_spec["body"]}
    assert kinds == {"callable", "script", "kernel", "suite", "nothing"}

    stored = all_about(cluster, done)
    stored[0]["untested"] = None  # No release looked for tests that ran nowhere.
    for version in (7, 8):
        url, cursor = copy_to_old_schema(cluster, version)
        with serving(tmp_path, url) as upgraded:
            assert specs_in(cursor) == specs
            assert all_about(upgraded, done) == stored
            upgraded.start_agent("a", "--device", "cpu")
            assert upgraded.await_run(waiting).statuses == {"double": "passed", "unit": "passed"}


def test_an_agent_that_enrolled_before_the_upgrade_is_refused_and_costs_its_cell_nothing(
    cluster, play, project, tmp_path
):
    token = new_token(cluster, "agent")
    agent = copy.copy(play("old", token))
    run = cluster.submit(project({"fleet.toml": op("double"), "ops.py": DOUBLE}))
    (shard,) = agent.sync()["granted"]
    agent.report(shard)
    url, cursor = copy_to_old_schema(cluster, 8)
    cursor.execute("UPDATE agents SET lease_until = now() + interval '1 hour' WHERE session_hash IS NOT NULL")

    with serving(tmp_path, url) as upgraded:
        agent.cluster = upgraded
        cause = f"the agent speaks an older protocol, and this coordinator speaks {PROTOCOL}; upgrade fleet-agent"
        replies = [
            agent.post("sync"),
            agent.post("sync", held=[shard["token"]], wait_seconds=2),
            agent.report(shard, result=PASSED),
            agent.post("reports", ailments=[{"device": "cuda:0", "evidence": "Xid 79"}]),
        ]
        assert replies == [(400, {"error": cause})] * 4
        assert "old has paused: its protocol is too old" in upgraded.get(f"/runs/{run}")["waiting"][0]["reason"]
        cursor.execute(
            "SELECT outcome, faults, was_lost FROM attempts JOIN cells ON cells.id = cell WHERE run = %s", [run]
        )
        assert cursor.fetchall() == [("released", [], False)]
        assert upgraded.get("/agents")["agents"][0]["use"][0]["faults"] == 0
        for as_an_old_coordinator_would in ("UPDATE agents SET pause = ''", "UPDATE run_ops SET spec = spec - 'body'"):
            with pytest.raises(CheckViolation):
                cursor.execute(as_an_old_coordinator_would)

        assert agent.post("leave")[0] == 200
        PlayedAgent(upgraded, "old", token).work()
        assert upgraded.await_run(run).code == 0


def test_coordinators_are_replaced_one_by_one_under_a_run(cluster, project, tmp_path):
    url = f"postgresql://fleet@/postgres?host={cluster.folder}/coordinator/postgres/cluster"
    token = new_token(cluster, "admin")
    ops = "".join(op(f"op{i}", module="ops:nap", dims={"n": [3]}) for i in range(40))
    folder = project({"fleet.toml": CPU_ONLY + ops, "ops.py": sleepers(nap=50)})
    with serving(tmp_path, url) as first, serving(tmp_path, url) as second:
        both = {"FLEET_URL": f"{first.url},{second.url}", "FLEET_TOKEN": token}
        cluster.start_agent("a", "--device", "cpu", env=both)
        run = cluster.submit(folder)
        following = cluster.fleetctl.start("status", run, "--follow", "--json", env=both)
        for passed, coordinator in ((4, first), (12, second)):
            wait_for(lambda n=passed: cluster.get(f"/runs/{run}")["tally"].get("passed", 0) > n, "progress")
            coordinator.coordinator.stop(signal.SIGKILL)
        second.__exit__()  # Its port refuses, where the first one's has been silent.
        first.start_coordinator()
        outcome = cluster.fleetctl.finish(following)
        cluster.stop_agents()
    assert outcome.code == 0, outcome
    assert {cell["attempts"] for cell in outcome.json["cells"]} == {1}


def test_a_private_postgres_that_is_killed_is_started_again(cluster, project):
    run = cluster.submit(project(SUITE))
    record = cluster.folder / "coordinator/postgres/cluster/data/postmaster.pid"
    killed = record.read_text().split()[0]
    os.kill(int(killed), signal.SIGKILL)
    wait_for(
        lambda: record.read_text().split()[:1] != [killed] and cluster.request("GET", "/runs")[0] == 200, "a new one"
    )
    cluster.start_agent("a", "--device", "cpu")
    assert cluster.await_run(run).code == 0
