"""What release 6fd92cf stored opens whole. `released/make.py` made the backup, and recorded that release's answers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.e2e.released.cards import BAD, NO_SERIAL, SOUND, Played
from tests.e2e.released.questions import ask, reproduce
from tests.support.admin import connect
from tests.support.played_agent import PROTOCOL
from tests.support.programs import BIN, Cluster, Daemon, clean_environment, write_files

FIXTURE = Path(__file__).with_name("released")
OLD = json.loads((FIXTURE / "installation.json").read_text())
ANSWERS = {each.pop("question"): each for each in map(json.loads, (FIXTURE / "answers.jsonl").read_text().splitlines())}
ABSENT = "(absent)"

# Each is in the changelog: a pattern for the question and the field, the old value, and the new one.
INTENDED = [
    # An AMD card without a serial number goes by its PCI address, which its quarantine did not record.
    (r"agents\.\d\.devices\.\d\.uuid$", NO_SERIAL, "PCI-0000:03:00.0"),
    (r"quarantines\.\d\.card\.uuid$", NO_SERIAL, "PCI-"),
    # Nor did that of a pod's Intel card record its node.
    (r"quarantines\.\d\.card\.host$", "pod-1", ""),
]


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """Also today's answers, from before any test has added to it."""
    folder = tmp_path_factory.mktemp("restored")
    restoring = [BIN / "fleet-coordinator", "restore", FIXTURE / "backup.dump"]
    subprocess.run(restoring, env=clean_environment(folder / "coordinator"), check=True)
    with Cluster(folder, "--rate-limit=1e6") as cluster:
        connect(cluster).execute("UPDATE runs SET files_age_from = files_age_from - interval '1 year'")
        assert cluster.admin("prune").code == 0
        cluster.answers = {question: ask(cluster, question) for question in ANSWERS}
        yield cluster


@pytest.fixture(scope="module")
def joined(restored):
    """The agent has nothing but what `join` kept. Returns the project's folder."""
    membership = json.dumps(OLD["membership"] | {"url": restored.url})
    home = write_files(restored.folder / "joined", {"agent/membership.json": membership})
    agent = Daemon([BIN / "fleet-agent", "--device=cpu"], clean_environment(home), home / "agent.log")
    yield write_files(restored.folder / "kernels", OLD["project"])
    agent.stop()


def differences(old, new, path):
    """New members are none."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from differences(value, new.get(name, ABSENT), f"{path}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{path}.{index}")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path, old, new


def test_every_answer_is_the_same_a_year_after_the_upgrade(restored):
    found = [
        each for question, old in ANSWERS.items() for each in differences(old, restored.answers[question], question)
    ]

    def explains(rule, difference):
        return re.search(rule[0], difference[0]) and rule[1:] == difference[1:]

    unexplained = [each for each in found if not any(explains(rule, each) for rule in INTENDED)]
    assert not unexplained, "\n".join(map(str, unexplained))
    assert [rule for rule in INTENDED if not any(explains(rule, each) for each in found)] == []


def test_tokens_keep_their_rights(restored):
    def codes(path):
        return {name: restored.request("GET", path, token=token)[0] for name, token in OLD["tokens"].items()}

    usual = {"reader": 200, "submitter": 200, "admin": 200, "agent": 403, "revoked": 401}
    assert codes(f"/runs/{OLD['runs']['first']}") == usual
    assert codes(f"/runs/{OLD['runs_of_cards']['sound']}") == usual | {"submitter": 403}
    assert codes("/audit") == usual | {"reader": 403, "submitter": 403}


def test_the_old_member_compares_a_new_run_with_the_old_baseline(restored, joined):
    token = {"FLEET_TOKEN": OLD["tokens"]["submitter"]}
    outcome = restored.fleetctl("submit", joined, "--op=nap", "--baseline=release", "--json", env=token)
    (benchmark,) = outcome.cell("nap")["benchmarks"]
    assert (benchmark["base_state"], outcome.cell("nap")["ran_on"]["agent"]) == ("compared", "joined"), outcome
    assert outcome.json["base"] == ANSWERS[f"/runs/{OLD['runs']['regressed']}"]["reply"]["base"]


def test_case_ids_give_the_same_tensors(restored, joined):
    for old in OLD["cases"]:
        assert reproduce(restored, joined, old["case"], old["dtype"]) == old["gives"], old["case"]


@pytest.mark.usefixtures("joined")
def test_an_old_run_can_be_run_again(restored):
    def verdicts(report):
        return {(cell["op"], cell["dtype"]): (cell["status"], cell["attempts"]) for cell in report["cells"]}

    outcome = restored.fleetctl("rerun", OLD["runs"]["failed"], "--json")
    assert verdicts(outcome.json) == verdicts(ANSWERS[f"/runs/{OLD['runs']['rerun']}"]["reply"]), outcome


def upgraded(profile, **changes):
    """As today's agent describes that machine."""
    devices = [
        each | {"uuid": f"PCI-{each['pci']}"} if each["uuid"] == NO_SERIAL else each for each in profile["devices"]
    ]
    return profile | {"devices": devices, **changes}


def quarantines_of(cluster, profile):
    with Played(cluster, PROTOCOL, profile):
        (agent,) = [each for each in cluster.get("/agents")["agents"] if each["name"] == profile["name"]]
    return [each["quarantine"] for each in agent["use"]]


def carried_passes(cluster, card):
    rerun = cluster.request("POST", f"/runs/{OLD['runs_of_cards'][card]}/rerun")[1]
    return cluster.request("POST", f"/runs/{rerun['id']}/cancel")[1]["tally"].get("passed", 0)


@pytest.mark.parametrize(
    ("card", "comes_back_as", "held"),
    [
        ("nvidia job", {"name": "job-9", "host": "node-9"}, [True]),
        ("amd job", {"name": "job-9", "host": "node-9"}, [True]),
        ("amd job without a serial", {"name": "job-9"}, [True]),
        ("amd job without a serial", {"name": "job-9", "host": "node-9"}, [False]),
        ("intel job", {"name": "job-9"}, [True]),
        ("intel job", {"name": "job-9", "host": "node-9"}, [False]),
        ("intel pod", {"name": "pod-9", "host": "node-9"}, [True]),
        ("amd rack", {}, [True, False]),
        ("amd rack", {"name": "rack-9"}, [False, False]),
    ],
)
def test_a_quarantine_holds_for_its_card(restored, card, comes_back_as, held):
    assert quarantines_of(restored, upgraded(BAD[card], **comes_back_as)) == [card if each else "" for each in held]
    assert carried_passes(restored, card) == 0


def test_a_new_quarantine_taints_its_cards_old_passes(restored):
    assert carried_passes(restored, "sound") == 1
    assert restored.fleetctl("quarantine", "add", SOUND["name"], "hip:0", "--reason=smoke").code == 0
    assert (carried_passes(restored, "sound"), quarantines_of(restored, upgraded(SOUND))) == (0, ["smoke"])


def test_a_quarantine_of_several_cards_is_narrowed_without_a_gap(restored):
    node = upgraded(BAD["amd job without a serial"], name="job-9")
    node["devices"].append(node["devices"][0] | {"id": "hip:1", "uuid": "PCI-0000:09:00.0"})
    (wide,) = [each for each in restored.get("/quarantines")["quarantines"] if each["card"]["host"] == node["host"]]
    assert quarantines_of(restored, node) == [wide["evidence"]] * 2
    with Played(restored, PROTOCOL, node):
        assert restored.fleetctl("quarantine", "add", "job-9", "hip:1", "--reason=this one").code == 0
    assert restored.fleetctl("quarantine", "release", wide["id"]).code == 0
    assert quarantines_of(restored, node) == ["", "this one"]


def test_old_files_go_once_the_owner_names_a_number_of_days(restored):
    logs = f"/runs/{OLD['runs']['first']}/logs"
    assert "remarkable" in str(restored.get(logs))
    assert restored.admin("prune", "--keep-files-days=30").code == 0
    assert "remarkable" not in str(restored.get(logs))
