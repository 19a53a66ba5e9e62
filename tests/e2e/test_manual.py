"""Every config in the manual loads, and every link leads somewhere. The blocks are found, not listed."""

import json
import re
import subprocess
import sys

import pytest
import tomllib

from tests.support.manual import PAGES, blocks_of
from tests.support.programs import BIN, PATIENCE, REPOSITORY, clean_environment, write_files
from tests.support.schemas import SCHEMAS, validate

SCHEMA = SCHEMAS["config.schema.json"]
CONFIGS = [block for page in PAGES for block in blocks_of(page) if block.language == "toml"]
NAMED_FILE = re.compile(r'"([\w/-]+\.(?:py|cu|hip|cl|spv|txt|toml|yml))[":]')


def with_defaults(text, **defaults):
    """Gives an excerpt the keys that it leaves to its reader."""
    given = tomllib.loads(text)
    return "".join(f"{key} = {value}\n" for key, value in defaults.items() if key not in given) + text


def as_entry(text):
    """The excerpt has keys of an [[ops]] entry, or tables that follow one."""
    given = tomllib.loads(text)
    keys = given.get("ops", given)
    defaults = {"name": '"op"', "module": '"ops.py:op"', "reference": '"refs.py:op"'}
    if "inputs" not in keys:
        dims = list(keys.get("benchmark", {}).get("cases", "MN"))
        defaults["inputs"] = f"{{ x = {json.dumps(dims)} }}"
    return "[[ops]]\n" + with_defaults(text, **defaults)


def run_program(folder, *command):
    environment = clean_environment(folder / "home")
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=PATIENCE)


def load_project(folder, text):
    write_files(folder, dict.fromkeys(NAMED_FILE.findall(text), "") | {"fleet.toml": text})
    done = run_program(folder, BIN / "fleetctl", "check")
    assert done.returncode == 0, done.stderr
    assert "will not be tested" not in done.stderr
    validate(tomllib.loads(text), "config.schema.json")


def load_agents_settings(folder, text):
    """The example's devices and paths are another machine's."""
    write_files(folder, {"agent.toml": re.sub(r'"/[^"]*"', f'"{sys.executable}"', text)})
    done = run_program(folder, BIN / "fleet-agent", "--config=agent.toml", "--device=cpu", "--describe")
    assert done.returncode == 0, done.stderr


def load_coordinators_settings(folder, flag, text):
    """Settings are read first. With no database, it then ends before it can call GitHub or Slurm."""
    write_files(folder, {"settings.toml": text})
    database = f"--database=postgresql:///fleet?host={folder}"
    done = run_program(folder, BIN / "fleet-coordinator", "--listen=127.0.0.1:0", database, flag, "settings.toml")
    assert ".s.PGSQL" in done.stderr, done.stderr


@pytest.mark.parametrize("text", [block.text for block in CONFIGS], ids=[block.place for block in CONFIGS])
def test_a_config_in_the_manual_loads(tmp_path, text):
    given = tomllib.loads(text)
    if "repositories" in given:
        # The test supplies the credentials.
        text = re.sub(r"(?m)^(app_id|\w+_file) = .*\n", "", text)
        secret = '"secret"'
        write_files(tmp_path, {"secret": "secret"})
        text = with_defaults(text, public_url='"http://127.0.0.1"', token_file=secret, webhook_secret_file=secret)
        load_coordinators_settings(tmp_path, "--github", text)
    elif "agents" in given:
        load_coordinators_settings(tmp_path, "--slurm", text)
    elif given.keys() <= SCHEMA["properties"].keys() and not isinstance(given.get("ops"), dict):
        has_entry = given.keys() & {"ops", "kernels", "suites"}
        load_project(tmp_path, text if has_entry else text + '[[suites]]\nname = "unit"\ncommand = "pytest"\n')
    elif (given.keys() - {"name"}) & {"ops", *SCHEMA["$defs"]["op"]["properties"]}:
        load_project(tmp_path, as_entry(text))
    else:
        load_agents_settings(tmp_path, text)


def test_no_config_is_overlooked():
    assert len(CONFIGS) == sum(page.read_text().count("```toml") for page in PAGES) > 0


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_config_tables_have_no_empty_cell():
    assert re.findall(r"(?m)^.*\| +\|.*", (REPOSITORY / "docs/config.md").read_text()) == []
