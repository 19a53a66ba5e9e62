"""A project with one suite, whose results a played agent makes up."""

import secrets

from tests.support.configs import suite
from tests.support.played_agent import call


def result_of(tests):
    """Each test is given as its status, or as its members."""
    listed = [{"name": name, **({"status": test} if isinstance(test, str) else test)} for name, test in tests.items()]
    failed = [test["name"] for test in listed if test["status"] == "failed"]
    return {
        "status": "failed" if failed else "passed",
        "reason": "failed: " + ", ".join(failed) if failed else "",
        "cases": len(listed),
        "failed_cases": len(failed),
        "tests": listed,
    }


class PlayedSuite:
    def __init__(self, cluster, play, repository):
        self.cluster, self.repository, self.folder = cluster, repository, repository.folder
        self.name = "project " + secrets.token_hex(4)
        self.agents = {arch: play(arch, arch=arch) for arch in ("sm_80", "sm_90")}
        self.config = f'[project]\nname = "{self.name}"\n' + suite("unit")
        repository.commit({"fleet.toml": self.config})

    def change(self):
        return self.repository.commit({"code": secrets.token_hex(4)})

    def start(self, *flags, arch="sm_90"):
        """Returns the shard that a new run is given."""
        self.cluster.submit(self.folder, "--arch", arch, *flags)
        (shard,) = self.agents[arch].sync()["granted"]
        return shard

    def run(self, tests, *flags, arch="sm_90"):
        shard = self.start(*flags, arch=arch)
        assert self.agents[arch].report(shard, result=result_of(tests))[0] == 200
        return shard["run"]

    def flaky(self, query=""):
        status, reply = call(
            self.cluster, "GET", "/flaky-tests", query=f"?project={self.name.replace(' ', '%20')}{query}"
        )
        assert status == 200, reply
        return {(each["test"], each["arch"]): (each["flakes"], each["runs"]) for each in reply["tests"]}

    def quarantine(self, test, *flags, owner="kernels team", reason="races", **options):
        terms = (f"--owner={owner}", f"--reason={reason}", *(flags or ["--days=7"]))
        return self.cluster.fleetctl("test-quarantine", "add", test, self.folder, *terms, "--json", **options)

    def in_force(self, *flags):
        """What an agent is told."""
        shard = self.start(*flags)
        self.agents["sm_90"].finish(shard)
        return shard["cells"][0]["quarantines"]
