"""From a signed webhook, through git, the coordinator and an agent, to checks, annotations and the comment."""

import subprocess

import pytest

from tests.github.hub import PROJECT, PUBLIC_URL
from tests.github.markdown import Rendered
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, suite, timed_op
from tests.support.programs import lasting_folder

pytestmark = pytest.mark.usefixtures("agent")

REPOSITORIES = '[[repositories]]\nname = "nested/*"\nconfig = "gpu/ci/fleet.toml"\n'
REPOSITORIES += '[[repositories]]\nname = "acme/hasty"\nquick = ["pull_request"]\n'
TWO_DTYPES = '[validation]\ndtypes = ["float32", "float16"]\n'


def places(check):
    return [(each["path"], each["start_line"], each["annotation_level"]) for each in check["annotations"]]


def test_a_pull_request_gets_its_check_and_one_comment_edited_in_place(host):
    project = host({"fleet.toml": CPU_ONLY + TWO_DTYPES + op("nap", dims={"n": 1}), "ops.py": sleepers(nap=1500)})
    commit = project.change_pull({"README": "x"})
    later = project.commit_to("refs/heads/main", {"other": "y"})
    assert project.tell_of_pull("opened", as_form=True) == "stored"
    check = project.verdict(commit)
    (run,) = project.runs()
    assert (check["name"], check["conclusion"], check["history"]) == (
        "gpufleet",
        "success",
        ["queued", "in_progress", "completed"],
    )
    assert check["details_url"] == f"{PUBLIC_URL}/runs/{run['id']}"
    assert run["base"]["commit"] == project.first != later, "the base is the merge base"
    assert ([cell["dtype"] for cell in run["cells"]], run["project"]) == (
        ["float32", "float16"],
        project.repository.name,
    )
    assert Rendered(project.comment()).prose.strip().startswith("✅ Passed: 2 passed")
    assert "quick" not in project.comment()

    broken = project.propose({"ops.py": DOUBLE + "def nap(x): return x"})
    assert project.verdict(broken)["conclusion"] == "failure"
    assert "#### New failures" in project.comment()
    assert broken[:12] in project.comment()


def test_a_quick_run_says_what_it_left_out(host):
    project = host({"fleet.toml": CPU_ONLY + TWO_DTYPES + op("double"), "ops.py": DOUBLE}, "acme/hasty")
    commit = project.propose({"ops.py": DOUBLE + "def double(x): return x * (2 if x.itemsize == 4 else 0)"})
    project.press(project.verdict(commit))
    project.verdict(commit)
    first, again = (check["output"] for check in project.checks(commit))
    assert first["title"] == again["title"] == "Passed: 1 passed; quick, without float16"
    assert all("`float16` of 1 op: `double`" in text for text in (first["summary"], project.comment()))
    assert project.say("/fleet run thorough") == "+1"
    assert project.verdict(commit)["output"]["title"] == "Failed: 1 passed, 1 failed"
    project.rerun_suite(commit)
    assert project.verdict(commit)["output"]["title"] == "Failed: 1 passed, 1 failed", "it stays thorough"
    assert len(project.checks(commit)) == 4


def test_paths_hides_neither_an_import_nor_a_suites_tests(host):
    config = CPU_ONLY + op("double", paths=["src"]) + suite("unit", "python3 -m pytest test_it.py", paths=["src"])
    files = {"src/k.cu": "", "common.py": "FACTOR = 2", "test_it.py": "def test_it(): pass"}
    ops = DOUBLE + "from common import FACTOR\ndef double(x): return FACTOR * x"
    project = host({"fleet.toml": config, "ops.py": ops, **files})
    for number, change in enumerate([{"common.py": "FACTOR = 3"}, {"test_it.py": "def test_it(): assert False"}], 1):
        assert project.verdict(project.propose(change, number))["conclusion"] == "failure"
    assert [[cell["op"] for cell in run["cells"]] for run in project.runs()] == [["double"], ["unit"]]


def test_annotations_lie_at_the_faulty_line_and_the_command_reproduces(host, fleetctl):
    config = '[project]\nroot = ".."\n' + CPU_ONLY + TWO_DTYPES
    config += (
        op("it's wrong", module="ops:wrong") + op("raises") + op("also_raises", module="ops:raises") + op("crashes")
    )
    ops = (
        DOUBLE + "def wrong(x): return x\ndef raises(x): return helper(x)\ndef helper(x):\n    return x.reshape(7, 7)\n"
    )
    ops += "def crashes(x):\n    import os\n    os.abort()\n"
    project = host({"README": ""}, "nested/lines")
    check = project.verdict(project.propose({"gpu/ci/fleet.toml": config, "gpu/ci/ops.py": ops}))
    assert places(check) == [
        ("gpu/ci/fleet.toml", 7, "failure"),
        ("gpu/ci/ops.py", 6, "failure"),
        ("gpu/ci/ops.py", 9, "failure"),
    ]
    assert check["annotations"][1]["title"] == "failed: raises,also_raises float32,float16 cpu"

    command = next(line for line in project.comment().splitlines() if line.startswith("fleetctl repro"))
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], cwd=project.repository.folder, text=True)
    again = fleetctl(*words.splitlines()[1:], "--json", cwd=project.repository.folder)
    assert (again.code, again.statuses) == (1, {"it's wrong": "failed"})


def test_a_compilers_error_is_annotated_once_for_all_ops(host):
    config = (
        CPU_ONLY
        + '[build]\ncommand = "mkdir -p out && cd out && c++ -c ../src/kernel.cpp"\n'
        + op("double")
        + op("reference", reference="ops:double")
    )
    project = host({**PROJECT, "fleet.toml": config, "src/kernel.cpp": '#include "tile.hpp"', "src/tile.hpp": ""})
    check = project.verdict(project.propose({"src/tile.hpp": "// A tile.\nint size = missing;"}))
    assert (check["conclusion"], places(check)) == ("failure", [("src/tile.hpp", 2, "failure")])


@pytest.mark.parametrize(
    ("config", "line", "cause"),
    [
        (CPU_ONLY + "[ci]\nparalel_jobs = 2", 4, "did you mean 'parallel_jobs'"),
        (op("f", reference="lost.py:f"), 4, "does not exist"),
    ],
    ids=["bad key", "missing file"],
)
def test_a_broken_config_fails_at_its_line(host, config, line, cause):
    project = host()
    check = project.verdict(project.propose({"fleet.toml": config}))
    assert (check["conclusion"], places(check), project.runs()) == ("failure", [("fleet.toml", line, "failure")], [])
    assert cause in check["annotations"][0]["message"]
    assert cause in project.comment()


def test_what_could_not_run_never_satisfies_a_required_check(host):
    project = host()
    absent = project.propose(
        {"fleet.toml": '[matrix]\narchs = ["cpu", "sm_75"]\n[ci]\nno_agent_timeout = 0\n' + op("double")}
    )
    assert project.verdict(absent)["conclusion"] == "action_required"
    assert "#### Without an answer" in project.comment()
    project.repository.git("rm", "--quiet", "fleet.toml")
    assert project.verdict(project.propose({}))["conclusion"] == "action_required"
    assert "the commit has no fleet.toml" in project.comment()


def test_submodules_and_links_arrive(hub, host):
    library, inner = hub.github.host("acme/library"), hub.github.host("acme/inner")
    inner.commit({"real.py": DOUBLE})
    library.git("submodule", "--quiet", "add", inner.folder, "inner")
    library.commit({".gitmodules": '[submodule "inner"]\npath = inner\nurl = org-7@127.0.0.1:acme/inner.git\n'})
    project = host({"fleet.toml": PROJECT["fleet.toml"]})
    project.repository.git("checkout", "--quiet", "--detach")
    project.repository.git("submodule", "--quiet", "add", library.folder, "vendor")
    (project.repository.folder / "ops.py").symlink_to("./vendor/inner/real.py")
    commit = project.propose({".gitmodules": '[submodule "v"]\npath = vendor\nurl = ../library.git\n'})
    assert project.verdict(commit)["conclusion"] == "success", project.comment()

    elsewhere = project.propose({".gitmodules": '[submodule "v"]\npath = vendor\nurl = file:///nowhere\n'})
    assert project.verdict(elsewhere)["conclusion"] == "action_required"
    assert "submodule_urls" in project.comment()


def test_only_touched_ops_run_and_the_rest_are_named(host):
    def entry(name, paths):
        return op(name, module=f"{name}:double", paths=paths)

    files = {"ops.py": DOUBLE, "a.py": DOUBLE, "b.py": DOUBLE, "src/a/deep/k.cu": "", "src/b.cu": ""}
    config = CPU_ONLY + entry("a", ["src/a"]) + entry("b", ["src/*.cu"])
    project = host({"fleet.toml": config, **files})

    def ops_run_by(change, number):
        assert project.verdict(project.propose(change, number))["conclusion"] == "success"
        return [cell["op"] for cell in project.runs()[-1]["cells"]]

    assert ops_run_by({"src/a/deep/k.cu": "x"}, 1) == ["a"]
    assert "touches none of their `paths`: 1 op, `b`" in project.comment()
    assert ops_run_by({"b.py": DOUBLE + "#"}, 2) == ["b"], "its own module counts"
    assert ops_run_by({"ops.py": DOUBLE + "#"}, 3) == ["a", "b"], "and its reference"
    assert ops_run_by({"fleet.toml": config + "#"}, 4) == ["a", "b"]
    untouched = project.verdict(project.propose({"README": "x"}, 5))
    assert (untouched["conclusion"], len(project.runs())) == ("skipped", 4)
    project.commit_to("refs/heads/main", {"fleet.toml": config.replace("src/a", "scr/a")})
    assert ops_run_by({"README": "y"}, 6) == ["a"], "a path that matches nothing leaves nothing out"


def test_a_repository_can_fail_only_on_what_is_new(host):
    policy = '[policies]\nfail_on = "new"\n'
    config = CPU_ONLY + op("double") + op("old")
    ops = DOUBLE + "def old(x): return 2 * x + (x.size == 1)\n"
    project = host({"fleet.toml": config, "ops.py": ops})
    assert project.verdict(project.propose({"fleet.toml": policy + config}))["conclusion"] == "failure", (
        "not the change's to say"
    )
    assert "#### Failures that the base shares" in project.comment()
    assert "#### New failures" not in project.comment()

    project.commit_to("refs/heads/main", {"fleet.toml": policy + config})
    shared = project.verdict(project.propose({"fleet.toml": config}))
    assert (shared["conclusion"], places(shared)) == ("success", [("fleet.toml", 11, "warning")])
    worse = project.propose({"ops.py": DOUBLE + "def old(x): return x"})
    assert project.verdict(worse)["conclusion"] == "failure", "it fails in more cases"
    assert "#### New failures" in project.comment()

    project.commit_to("refs/heads/main", {"ops.py": "syntax error"})
    assert project.verdict(project.propose({"README": ""}, 2))["conclusion"] == "action_required", "nothing was tested"


def test_a_second_pull_request_cannot_replace_a_commits_verdict(host):
    project = host({**PROJECT, "fleet.toml": CPU_ONLY + op("double", paths=["ops.py"])})
    broken = project.propose({"ops.py": DOUBLE + "def double(x): return x"})
    assert project.verdict(broken)["conclusion"] == "failure"
    pulls = project.repository.pulls
    project.repository.git("update-ref", "refs/heads/stack", broken)
    pulls[2] = pulls[1] | {"number": 2, "base": {"ref": "stack"}}
    pulls[3] = pulls[1] | {"number": 3, "head": {"sha": broken, "repo": {"id": 5}}}
    project.tell_of_pull("opened", 3)
    assert project.verdict(broken)["conclusion"] == "failure", "a stranger's fork hides nothing"
    project.tell_of_pull("opened", 2)
    held = project.verdict(broken)
    assert (held["conclusion"], held["output"]["title"][:14]) == ("action_required", "Pull request 1")
    pulls[1]["state"] = "closed"
    project.tell_of_pull("closed")
    project.press(held, "rerun")
    assert project.verdict(broken)["conclusion"] == "skipped"


def test_large_files_and_the_builds_own_files_touch_ops(host):
    config = CPU_ONLY + op("double", paths=["src"]) + op("gone", module="ops:double", paths=["src"])
    config += '[build]\ncommand = "sh build.sh"\n'
    project = host({**PROJECT, "fleet.toml": config, "build.sh": "", "src/k.cubin": ""})
    assert project.verdict(project.propose({"build.sh": "exit 1"}, 1))["conclusion"] == "failure"
    project.commit_to("refs/heads/main", {"fleet.toml": config + 'paths = ["*.sh"]'})
    assert project.verdict(project.propose({"build.sh": "exit 2"}, 2))["conclusion"] == "failure"
    assert (
        project.verdict(project.propose({"src/k.cubin": project.repository.upload(b"1")}, 3))["conclusion"] == "success"
    )
    skipped = project.verdict(project.propose({"README": ""}, 4))
    assert skipped["conclusion"] == "skipped"
    fewer = project.verdict(project.propose({"fleet.toml": PROJECT["fleet.toml"]}, 5))
    assert "the base has ops that this config lacks: gone" in fewer["output"]["summary"]


def test_a_check_concludes_even_if_its_report_is_refused(hub, host):
    hub.github.mishaps.append(lambda call, _: "conclusion" in (call.body or {}) and (422, {"message": "no"}, {}))
    project = host()
    check = project.verdict(project.propose({"README": ""}))
    assert (check["conclusion"], check["output"]["title"]) == ("success", "See the run")


def test_an_accepted_slowdown_passes_here_and_in_the_merge_queue(host):
    project = host({"fleet.toml": CPU_ONLY + timed_op("f"), "ops.py": sleepers(f=4)})
    commit = project.propose({"ops.py": sleepers(f=20)})
    assert project.verdict(commit)["conclusion"] == "failure"
    assert "| Benchmark | Base | Head | Change | 95% interval |" in project.comment()
    assert f"/fleet accept {commit}" in project.comment()
    assert project.say(f"/fleet accept {commit}", "reader") == ""
    assert project.say(f"/fleet accept {project.first}") == "confused"
    assert project.say(f"That is the price of the fix.\r\n/Fleet accept `{commit[:7]}`") == "+1"
    assert (project.verdict(commit)["conclusion"], len(project.runs())) == ("success", 1), "nothing ran again"
    assert (project.runs()[0]["accepted_by"], "Accepted as meant by `writer`" in project.comment()) == ("writer", True)
    assert "not obeyed" not in project.comment()

    group = project.queue(1)
    project.send("merge_group", {"action": "checks_requested", "merge_group": group})
    queued = project.verdict(group["head_sha"])
    assert (queued["name"], queued["conclusion"], project.runs()[-1]["cells"][0]["regressed"]) == (
        "gpufleet",
        "success",
        True,
    )

    assert [run["priority"] for run in project.runs()] == ["pull_request", "merge_queue"]

    check = project.verdict(project.propose({"README": "another commit"}, user={"login": "author"}))
    assert project.hub.query("SELECT owner FROM runs WHERE id = %s", project.runs()[-1]["id"]) == [("github:author",)]
    assert check["conclusion"] == "failure"
    project.press(check, "accept")
    assert project.verdict(check["head_sha"])["conclusion"] == "success"


def test_rerun_keeps_the_passes_and_run_keeps_none(host, agent):
    ops = DOUBLE + "import os\ndef fickle(x): os.stat(os.path.expanduser('~/.nv/mended')); return 2 * x"
    project = host()
    commit = project.propose({"fleet.toml": CPU_ONLY + op("double") + op("fickle"), "ops.py": ops})
    project.press(project.verdict(commit), "rerun", "reader")
    assert len(project.checks(commit)) == 1
    project.press(project.verdict(commit), "rerun")
    assert project.verdict(commit)["conclusion"] == "failure"
    (lasting_folder(agent.home, project.runs()[0]["project"]) / "mended").touch()
    assert project.say("/fleet rerun") == "+1"
    project.press(project.verdict(commit))
    project.verdict(commit)
    project.rerun_suite(commit)
    project.verdict(commit)
    assert [check["conclusion"] for check in project.checks(commit)] == [
        "failure",
        "failure",
        "success",
        "success",
        "success",
    ]
    assert [run["rerun_of"] is not None for run in project.runs()] == [False, True, True, False, False]


def test_users_text_stays_text(host):
    attacks = [
        "@everyone #1 <img src=x>",
        "`` ` [a](http://b) ```",
        "a | b \\| c <!--",
        "**x** ~~~ " + "`" * 100 + " y",
    ]
    message = "\n".join(["```", "</details><h1>", "@team", "`" * 300, "/fleet approve", *attacks])
    ops = DOUBLE + f"def bad(x): raise ValueError({attacks[0]!r} + '\\n' + {message!r})"
    config = (
        CPU_ONLY
        + "".join(op(name, module="ops:bad") for name in attacks)
        + "".join(op(name + "!", module=None) for name in attacks)
    )
    project = host()
    check = project.verdict(project.propose({"fleet.toml": config, "ops.py": ops}))
    assert project.say("/fleet <b>@all</b>") == "confused"
    for markdown in (project.comment(), check["output"]["summary"]):
        page = Rendered(markdown)
        assert set(page.tags) <= {
            "h3",
            "h4",
            "p",
            "a",
            "code",
            "pre",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
            "ul",
            "li",
        }
        assert (page.tags.count("a"), page.tags.count("td")) == (1, 16)
        assert not set(page.prose) & set("@#<`*~[")
        assert all(piece in page.code for piece in ("@everyone #1 <img src=x>", "@team", "[a](http://b)"))
