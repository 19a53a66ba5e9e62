"""Secrets, and what keeps projects apart."""

import base64
import hashlib
import subprocess

from tests.support.configs import CPU_ONLY, op, suite
from tests.support.programs import Outcome, processes_under, write_files

VALUE = "hf_Zq8Lw3Rv7Kp2Xn5Mb9Tc4Yd6Jf1Gs0"
SHOWS = f"""
    import base64, hashlib, os, sys, time
    def test_shows():
        value = os.environ["TOKEN"]
        assert hashlib.sha256(value.encode()).hexdigest() == "{hashlib.sha256(VALUE.encode()).hexdigest()}"
        for letter in value:
            os.write(2, letter.encode()); time.sleep(0.015)
        print(base64.b64encode(b"user:" + value.encode()))
        open("kept.txt", "w").write("it is " + value)
        raise ValueError("cut short: " + value[:20])
"""
OPS = "import os\ndef double(x): raise ValueError(os.environ['TOKEN'])\ndef reference(x): return x + x\n"
CONFIG = '[project]\nname = "alpha"\n' + CPU_ONLY + op("double", secrets="TOKEN")
CONFIG += suite("shows", "python3 -m pytest -s", secrets=["TOKEN"], artifacts="kept.txt")
CONFIG += suite("lacks", "! env | grep -q TOKEN=") + op("plain", module="plain:f")
FILES = {"fleet.toml": CONFIG, "test_it.py": SHOWS, "ops.py": OPS}
FILES["plain.py"] = "import os\ndef f(x): return (3 if 'TOKEN' in os.environ else 2) * x"
STATUSES = {"double": "failed", "plain": "passed", "shows": "failed", "lacks": "passed"}


def set_secret(cluster, name, value, *more, **options):
    process = cluster.fleetctl.start("secret", "set", name, *more, stdin=subprocess.PIPE, **options)
    out, err = process.communicate(value)
    return Outcome(process.returncode, out, err)


def shows_secret(text):
    forms = [VALUE[:12], VALUE[-12:], base64.b64encode(b"user:" + VALUE.encode()).decode()[12:28]]
    return any(form in text for form in forms)


def test_a_secret_reaches_only_the_trusted_jobs_that_name_it_and_shows_nowhere(cluster, project, tmp_path):
    agent = cluster.start_agent("a", "--device=cpu", config="accept_untrusted = true")
    folder = project(FILES)
    unset = cluster.fleetctl("submit", folder, "--json", "--op=shows").cell()
    assert (unset["status"], "fleetctl secret set TOKEN" in unset["reason"]) == ("error", True)
    assert set_secret(cluster, "TOKEN", VALUE + "\r\n", cwd=folder).code == 0
    outcome = cluster.fleetctl("submit", folder, "--json", "--junit", tmp_path / "junit.xml")
    assert outcome.statuses == STATUSES, outcome
    assert outcome.tests("shows")["test_shows"]["message"] == "ValueError: cut short: ***"
    assert outcome.cell("double")["reason"].endswith("ValueError: ***")
    cluster.fleetctl("artifacts", "--save", tmp_path / "saved")
    assert [each.read_text() for each in (tmp_path / "saved").rglob("*kept.txt")] == ["it is ***"]
    assert cluster.admin("backup", tmp_path / "backup").code == 0
    stored = subprocess.run(["pg_restore", "--file=-", tmp_path / "backup"], capture_output=True, text=True).stdout
    assert "COPY public.secrets" in stored
    listing = cluster.fleetctl("secret", "list", "--project=alpha").out
    assert "TOKEN" in listing
    logs = [cluster.fleetctl("logs").out, agent.log.read_text(), cluster.coordinator.log.read_text()]
    texts = [outcome.out, (tmp_path / "junit.xml").read_text(), stored, listing, cluster.fleetctl("audit").out, *logs]
    assert [shows_secret(text) for text in texts + processes_under(agent.home)].count(True) == 0

    untrusted = cluster.fleetctl("submit", folder, "--json", "--untrusted")
    assert untrusted.statuses == STATUSES | {"double": "not_tested", "shows": "not_tested"}
    other = cluster.fleetctl("submit", folder, "--json", "--op=shows", "--set=project.name=beta")
    assert other.statuses == {"shows": "error"}
    key = cluster.folder / "coordinator/secrets.key"
    key.rename(tmp_path / "key")
    assert cluster.fleetctl("submit", folder, "--json", "--op=shows").statuses == {"shows": "error"}
    assert "lacks the key" in set_secret(cluster, "OTHER", VALUE, cwd=folder).err
    assert [cluster.fleetctl("secret", "delete", "TOKEN", cwd=folder).code for _ in range(2)] == [0, 2]


def test_a_local_run_takes_secrets_from_its_own_environment(fleetctl, project):
    outcome = fleetctl("run", project(FILES), "--json", env={"TOKEN": VALUE})
    assert outcome.statuses == STATUSES, outcome
    assert "cut short: ***" in outcome.out
    assert not shows_secret(outcome.out + fleetctl("logs").out)


def test_a_secret_stays_hidden_when_it_is_escaped_or_left_behind_and_spoils_no_test(run, fleetctl):
    tests = """
        import html, json, os, pytest
        VALUE = os.environ["TOKEN"]
        @pytest.mark.parametrize("value", [VALUE])
        def test_shows(value):
            print(repr(value), ascii(value), value.encode(), json.dumps(json.dumps(value)), html.escape(value, False))
            for folder in (".", os.path.expanduser("~/.nv")):
                open(folder + "/left", "w").write(value)
    """
    entries = [suite("shows", "python3 -m pytest -s ops.py", secrets="TOKEN")]
    entries += [suite("looks", "test ! -e left -a ! -e ~/.nv/left", needs="shows")]
    entries += [
        suite("passes on", "echo $TOKEN >kept", secrets="TOKEN", artifacts="kept"),
        suite("z", "true", needs="passes on"),
    ]
    outcome = run(tests, *entries, env={"TOKEN": "Tr0ub\\4dor&\"x'K\u00e49zQ"})
    assert outcome.statuses == {"shows": "passed", "looks": "passed", "passes on": "error", "z": "cancelled"}, outcome
    assert [part for part in ("Tr0ub", "4dor", "9zQ") if part in outcome.out + fleetctl("logs").out] == []


def test_a_credential_that_only_the_base_has_is_masked_too(fleetctl, repository):
    def config(key):
        return {"fleet.toml": CPU_ONLY + op("double", variables={"API_KEY": key})}

    ops = "import os\ndef double(x): print('key', os.environ['API_KEY']); return x\ndef reference(x): return x + x\n"
    repository.commit(config(VALUE) | {"ops.py": ops.replace("'key'", "'old key'")})
    repository.write(config("another-credential") | {"ops.py": ops})
    assert fleetctl("run", repository.folder, "--base=HEAD", "--json").cell()["fails_at_base"]
    log = fleetctl("logs").out
    assert ("old key ***" in log, shows_secret(log)) == (True, False), log


def test_one_project_reaches_nothing_of_another(cluster, tmp_path):
    cluster.start_agent("a", "--device=cpu")
    tokens = {
        name: cluster.admin("token", "create", name, "--role=submitter", "--project", name).out.strip()
        for name in ("alpha", "beta")
    }

    def submit(name, command, **files):
        config = f'[project]\nname = "{name}"\n' + CPU_ONLY + suite("one", command)
        folder = write_files(tmp_path / name, {"fleet.toml": config, **files})
        return cluster.fleetctl("submit", folder, "--json", env={"FLEET_TOKEN": tokens[name]})

    snapshot = submit("alpha", "cp private ~; cp private ~/.nv", private="alpha's own").json["snapshot"]
    finds = "find ../../../.. -name private | grep -c . | grep -x "
    assert submit("beta", finds + "0").code == 0
    assert submit("alpha", finds + "4").code == 0

    beta = {"token": tokens["beta"]}
    request = {"snapshot": snapshot, "config": "fleet.toml", "overrides": ["project.name=beta"]}
    assert cluster.request("POST", "/runs", request, **beta)[0] == 404
    assert cluster.request("GET", f"/snapshots/{snapshot}/receipt", **beta)[0] == 404
    manifest = cluster.get(f"/snapshots/{snapshot}")
    assert len(cluster.request("POST", "/snapshots", manifest, **beta)[1]["missing"]) == 2
    assert cluster.request("POST", "/runs", request, **beta)[0] == 404
    own = request | {"snapshot": submit("beta", "true").json["snapshot"], "base": {"snapshot": snapshot}}
    assert cluster.request("POST", "/runs", own, **beta)[0] == 404
    assert set_secret(cluster, "TOKEN", VALUE, "--project=alpha", env={"FLEET_TOKEN": tokens["beta"]}).code == 2
