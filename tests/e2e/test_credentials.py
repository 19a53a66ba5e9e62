"""What stays on the user's machine: untracked credentials, and the shell's variables. Every secret here is made up."""

import json
import string

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.repository import Repository

LETTERS = string.ascii_letters * 2
HEADING = "-----BEGIN " + "RSA PRIVATE KEY-----"
KEY = f"{HEADING}\nMIIEmadeup\n"
TOKEN = "hf_" + LETTERS[:34]
LISTING = {"fleet.toml": CPU_ONLY + suite("look", "find . ! -type d | sed 's/^../sent: /'")}
SECRETS = {
    ".env": "A=b",
    "deep/.env.local": "A=b",
    "Prod.ENV": "A=b",
    "id_ed25519": "x",
    ".aws/config": "x",
    "server.pem": KEY.replace("\n", "\r\n"),
    "account.json": json.dumps({"private_key": KEY}),
    "notes.txt": f"use ghp_{LETTERS[:36]}\r\n".encode("utf-16"),
    "upload.py": f"login('{TOKEN}')",
    "late.log": "x\n" * 100_000 + "AKIA" + string.ascii_uppercase[:16],
    ".env.sample": f"HF_TOKEN={TOKEN}",
    **dict.fromkeys([".env~", "#.env#", ".netrc.bak~", ".secrets.json.swp", ".kube/config.old", ".npmrc.~1~"], "x"),
    "output.ipynb": json.dumps({"text": f"token\n{TOKEN}"}),
    "key.ipynb": json.dumps(KEY.splitlines(keepends=True), indent=1),
    "url.log": f"x%3Dghp_{LETTERS[:36]}",
    "twice.log": f"x%253D{TOKEN}",
    "escaped.json": f'"x\\u003d{TOKEN}"',
    "colour.log": f"\x1b[1;32m{TOKEN}\x1b[0m",
}
HARMLESS = {
    ".env.example": "HF_TOKEN=hf_" + "x" * 34,
    "id_rsa.pub": "ssh-rsa AAAA",
    "ca.pem": "-----BEGIN CERTIFICATE-----\nMIIE",
    "credentials.py": f"HEADING = '{HEADING}'\nhalf_{LETTERS[:34]} = 1",
    "guide.md": "AKIA" + "IOSFODNN7EXAMPLE",
    "venv/.env/lib.txt": "",
    ".env.example~": "A=",
    "notes.txt~": f"n{TOKEN} 3D{TOKEN} m{TOKEN}",
}


@pytest.fixture
def send(fleetctl):
    """Returns the files that a job sees, and the warnings."""

    def send(folder):
        outcome = fleetctl("run", folder, "--json")
        assert outcome.code == 0, outcome
        log = fleetctl("logs", outcome.json["id"]).out
        return {line[6:] for line in log.splitlines() if line.startswith("sent: ")} - {"fleet.toml"}, outcome.err

    return send


def test_credentials_stay_out_and_are_named_without_a_repository(send, project):
    folder = project({**LISTING, **SECRETS, **HARMLESS, "values.txt": "A=b"})
    links = {"shortcut": "server.pem", "further": "shortcut", "deep/.env": "../values.txt"}
    for link, target in links.items():
        (folder / link).symlink_to(target)
    sent, warnings = send(folder)
    assert sent == set(HARMLESS)
    assert [name for name in [*SECRETS, *links, "values.txt"] if f" {name} (" not in warnings] == []
    assert "git add" in warnings
    assert TOKEN not in warnings


def test_what_git_tracks_is_sent_in_submodules_too(send, repository, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit({"fixture.key": KEY})
    repository.git("submodule", "add", "--quiet", inner.folder, "lib")
    repository.commit({**LISTING, ".env": "A=b"})
    repository.write({"id_rsa": KEY, "lib/.env": "A=b", "staged.pem": KEY})
    repository.git("add", "staged.pem")
    sent, warnings = send(repository.folder)
    assert sent == {".env", ".gitmodules", "lib/fixture.key", "staged.pem"}
    assert "left out: id_rsa (by its name), lib/.env (by its name);" in warnings


@pytest.mark.parametrize("name", ["ops.py", "tests/test_hub.py", "fleet.toml"])
def test_a_run_is_refused_if_it_needs_such_a_file(fleetctl, repository, name):
    files = {"fleet.toml": op("double", module="ops.py:double") + suite("unit"), "ops.py": DOUBLE}
    repository.write({**files, name: files.get(name, "") + f"# {TOKEN}\n"})
    outcome = fleetctl("check", repository.folder)
    assert (outcome.code, f"needs {name} (a Hugging Face token)" in outcome.err) == (2, True), outcome
    repository.git("add", name)
    assert fleetctl("check", repository.folder).code == 0


def test_a_run_warns_of_variables_that_its_jobs_will_not_get(fleetctl, project):
    variables = {"TRITON_DEBUG": "1", "CUDA_LAUNCH_BLOCKING": "0"}
    other = '[environments.other]\nvariables.NCCL_DEBUG = "INFO"\n'
    folder = project({"fleet.toml": CPU_ONLY + suite("unit", "true", variables=variables) + other})
    dropped = {"TRITON_INTERPRET": "1", "PYTEST_ADDOPTS": "-k private", "CUDA_LAUNCH_BLOCKING": "1"}
    quiet = {
        "NCCL_DEBUG": "INFO",
        "TRITON_DEBUG": "1",
        "PYTORCH_VERSION": "2",
        "TORCH_LOGS": "",
        "TF_CLI_CONFIG_FILE": "x",
    }
    warnings = fleetctl("run", folder, env=dropped | quiet).err
    assert {name for name in dropped | quiet if name in warnings} == set(dropped)
    assert "'variables'" in warnings
    assert "private" not in warnings
    assert fleetctl("check", folder, env=dropped).err == ""
