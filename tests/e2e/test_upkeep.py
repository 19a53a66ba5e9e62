"""Retention, backups and upgrades."""

import io
import os
import signal

import pytest

from tests.support.admin import connect, new_database, new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, suite, timed_op
from tests.support.programs import REPOSITORY, Cluster, wait_for

SUITE = {"fleet.toml": CPU_ONLY + op("double") + suite("unit"), "ops.py": DOUBLE, "test_a.py": "def test_a(): print(1)"}
AGED = {"runs": ["created_at", "finished_at"], "snapshots": ["used_at"], "blobs": ["used_at"]}


@pytest.fixture
def own(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def submit(cluster, folder, *flags):
    outcome = cluster.fleetctl("submit", folder, "--json", *flags)
    assert outcome.code == 0, outcome
    return outcome.json["id"]


def serving(tmp_path, url):
    (tmp_path / "second").mkdir()
    return Cluster(tmp_path / "second", "--database", url)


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
    assert own.admin("prune").err == "error: prune needs --keep-days\n"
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


def test_a_backup_restores_results_tokens_and_work_under_way(own, project, tmp_path):
    own.start_agent("a", "--device", "cpu")
    done = submit(own, project(SUITE))
    own.stop_agents()
    waiting = own.submit(project({"ops.py": DOUBLE + "# changed"}))
    reader = new_token(own, "reader")
    backup = tmp_path / "it's a backup"
    assert own.admin("backup", backup).code == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "is not empty" in own.admin("restore", backup).err

    url = new_database(own, "restored")
    assert "the database is empty" in own.admin("--database", url, "backup", backup).err
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-2000])
    assert "nothing was restored" in own.admin("--database", url, "restore", tmp_path / "cut").err
    restored = own.admin("--database", url, "restore", backup)
    assert restored.code == 0, restored
    with serving(tmp_path, url) as second:
        assert all_about(second, done) == all_about(own, done)
        assert second.request("GET", "/runs", token=reader)[0] == 200
        second.start_agent("b", "--device", "cpu")
        assert second.await_run(waiting).code == 0
        assert submit(second, project({})) == waiting + 1


@pytest.mark.parametrize("version", [7, 8])
def test_rows_of_an_old_schema_are_whole_after_the_upgrade_and_their_queue_is_served(own, project, tmp_path, version):
    own.start_agent("a", "--device", "cpu")
    done = submit(own, project(SUITE))
    own.stop_agents()
    waiting = own.submit(project({}))

    url = new_database(own, "old")
    old, new = connect(own, "old"), connect(own)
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

    with serving(tmp_path, url) as upgraded:
        assert all_about(upgraded, done) == all_about(own, done)
        upgraded.start_agent("a", "--device", "cpu")
        assert upgraded.await_run(waiting).code == 0


def test_coordinators_are_replaced_one_by_one_under_a_run(own, project, tmp_path):
    url = f"postgresql://fleet@/postgres?host={own.folder}/coordinator/postgres/cluster"
    token = new_token(own, "admin")
    ops = "".join(op(f"op{i}", module="ops:nap", dims={"n": [3]}) for i in range(40))
    folder = project({"fleet.toml": CPU_ONLY + ops, "ops.py": sleepers(nap=50)})
    (tmp_path / "third").mkdir()
    with serving(tmp_path, url) as first, Cluster(tmp_path / "third", "--database", url) as second:
        both = {"FLEET_URL": f"{first.url},{second.url}", "FLEET_TOKEN": token}
        own.start_agent("a", "--device", "cpu", env=both)
        following = own.fleetctl.start("submit", folder, "--json", env=both)
        for passed, coordinator in ((4, first), (12, second)):
            wait_for(
                lambda n=passed: sum(r["tally"].get("passed", 0) for r in own.get("/runs")["runs"]) > n, "progress"
            )
            coordinator.coordinator.stop(signal.SIGKILL)
            if coordinator is second:
                first.start_coordinator()
        outcome = own.fleetctl.finish(following)
        own.stop_agents()
    assert outcome.code == 0, outcome
    assert {cell["attempts"] for cell in outcome.json["cells"]} == {1}


def test_a_private_postgres_that_is_killed_is_started_again(own, project):
    run = own.submit(project(SUITE))
    record = own.folder / "coordinator/postgres/cluster/data/postmaster.pid"
    killed = record.read_text().split()[0]
    os.kill(int(killed), signal.SIGKILL)
    wait_for(lambda: record.read_text().split()[:1] != [killed] and own.request("GET", "/runs")[0] == 200, "a new one")
    own.start_agent("a", "--device", "cpu")
    assert own.await_run(run).code == 0
