"""Whether a failure is new, and since when it is red, goes by a commit's ancestors and by real passes."""

import re

import pytest

from tests.support.configs import CPU_ONLY, suite

GREEN, RED = {"word": "good"}, {"word": "bad"}


@pytest.fixture
def commit(cluster, repository, tmp_path):
    """Commits and runs. Gives the commit, and the age and the first red commit of its failure."""
    cluster.start_agent("a", "--device", "cpu")
    repository.write({"fleet.toml": f'[project]\nname = "{tmp_path.name}"\n{CPU_ONLY}{suite("s", "grep good word")}'})

    def commit(files, **options):
        made = repository.commit(files, **options)
        cell = cluster.fleetctl("submit", repository.folder, "--json").cell()
        return made, cell["age"], cell["since"] and cell["since"]["commit"]

    return commit


def test_a_branch_knows_nothing_of_what_main_did_after_it_left(commit, repository):
    green = commit(GREEN)[0]
    red = commit(RED)[0]
    commit(GREEN)
    repository.git("switch", "--create", "behind", red)
    assert commit({"notes": ""})[1:] == ("old", red)
    repository.git("switch", "main")
    commit(RED)
    repository.git("switch", "--create", "own", green)
    own, *told = commit(RED | {"notes": ""})
    assert told == ["new", own]


def test_discarded_commits_and_their_dates_do_not_count(commit, repository):
    green = commit(GREEN)[0]
    commit(RED)
    repository.git("reset", "--hard", green)
    again, *told = commit(RED)
    assert told == ["new", again]
    commit(GREEN, seconds_later=-3600)
    last, *told = commit(RED, seconds_later=7200)
    assert told == ["new", last]


def test_a_commit_that_skipped_a_test_is_not_where_it_last_passed(cluster, repository, tmp_path):
    cluster.start_agent("a", "--device", "cpu")
    config = f'[project]\nname = "{tmp_path.name}"\n{CPU_ONLY}{suite("unit")}'
    others = "import pytest\ndef test_a(): pass\ndef test_b(): pass\n"
    commits = []
    for body in ("pass", "assert False", "pytest.skip('for now')", "assert False"):
        commits.append(repository.commit({"fleet.toml": config, "test_a.py": f"{others}def test_c(): {body}"}))
        outcome = cluster.fleetctl("submit", repository.folder, "--json", "--event=nightly")
    since = outcome.cell()["since"]
    assert (since["commit"], since["last_passed"]) == (commits[1], commits[0]), outcome
    assert "--event=nightly" in outcome.err + outcome.tests()["test_c"]["reproduce"]


def test_a_commit_is_not_blamed_for_what_its_base_shares(cluster, repository, tmp_path):
    cluster.start_agent("a", "--device", "cpu")
    config = f'[project]\nname = "{tmp_path.name}"\n{CPU_ONLY}{suite("unit")}'
    repository.commit({"fleet.toml": config, "test_a.py": "def test_a(): pass"})
    assert cluster.fleetctl("submit", repository.folder).code == 0
    repository.commit({"test_a.py": "def test_a(): assert False"})
    head = repository.commit({"notes": ""})
    outcome = cluster.fleetctl("submit", repository.folder, "--base=HEAD~", f"--junit={tmp_path}/junit.xml")
    told = f"since {head[:7]}"
    assert all(
        re.search(rf"{told}\w* or earlier", each) for each in (outcome.out, (tmp_path / "junit.xml").read_text())
    )
