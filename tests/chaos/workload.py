"""Runs whose right results are known, cell by cell."""

import json
import random

from tests.support.configs import CPU_ONLY, op, suite
from tests.support.programs import write_files

DTYPES = ["float64", "float32", "float16", "int32", "int64"]
NO_VERDICT = 3
SOURCE = """
    import time

    def reference(x): return x + x
    def right(x): time.sleep({pause}); return 2 * x
    def wrong(x): return right(x) + 7
    def wrong_in_half(x): return wrong(x) if x.dtype == "float16" else right(x)
    def raises(x): right(x); raise ValueError("as planned")
"""


def describe(cell):
    """What a reported cell has to agree with its plan on."""
    if cell["status"] == "passed":
        return f"passed {cell['cases']} cases"
    if cell["status"] == "failed" and (cell["failure"] or {}).get("mismatch"):
        return "gave wrong values"
    if cell["status"] == "failed" and "as planned" in cell["reason"]:
        return "raised"
    if cell["status"] == "failed" and cell["tests"] and "as planned" in cell["tests"][0]["trace"]:
        return "raised"
    return f"{cell['status']}: {cell['reason']}"


class Run:
    """Its ops take `pause` seconds for each call. They differ in their cases, so a result given to another shows."""

    def __init__(self, name, cells, pause, parallel_jobs=None, failing=0.06, seed=0):
        self.name = name
        self.expected = {}
        self.submissions = 0
        self._pause = pause
        self._config = f'{CPU_ONLY}[project]\nname = "{name}"\n[validation]\ndtypes = {json.dumps(DTYPES)}\n'
        self._config += f"[ci]\nparallel_jobs = {parallel_jobs}\n" if parallel_jobs else ""
        noise = random.Random(f"{seed} {name}")
        for number in range(cells // len(DTYPES)):
            function = noise.choice(["wrong", "wrong_in_half", "raises"]) if noise.random() < failing else "right"
            self._add_op(f"op{number}", function, 1 + number % 3)

    def _add_op(self, name, function, cases):
        self._config += op(name, module=f"ops:{function}", dims={"n": [4 + each for each in range(cases)]})
        for dtype in DTYPES:
            is_wrong = function == "wrong" or (function, dtype) == ("wrong_in_half", "float16")
            outcome = "gave wrong values" if is_wrong else f"passed {cases} cases"
            self.expected[name, dtype] = "raised" if function == "raises" else outcome

    @property
    def passes(self):
        return all(outcome.startswith("passed") for outcome in self.expected.values())

    def submit(self, fleet):
        """The CLI follows the run to its end, through whatever happens."""
        files = {"fleet.toml": self._config, "ops.py": SOURCE.format(pause=self._pause)}
        self._fleet, self._project = fleet, write_files(fleet.folder / self.name, files)
        self._output, self._errors = fleet.folder / f"{self.name}.json", fleet.folder / f"{self.name}.log"
        self._start_client()
        return self

    def _start_client(self):
        self.submissions += 1
        with self._output.open("w") as output, self._errors.open("w") as errors:
            self.client = self._fleet.fleetctl.start("submit", self._project, "--json", stdout=output, stderr=errors)

    def is_over(self):
        """The CLI soon gives up on a fleet that is down before it has a run, and a user would then try again."""
        code = self.client.poll()
        if code == NO_VERDICT and not self._errors.read_text().startswith("Run "):
            self._start_client()
            return False
        return code is not None

    def report(self):
        """As the CLI printed it."""
        code = self.client.wait()
        assert code == (0 if self.passes else 1), f"fleetctl ended {self.name} with {code}: {self._errors.read_text()}"
        return json.loads(self._output.read_text())


class Pipeline(Run):
    """Builds on CPUs, and suites on one GPU or two that check what those pass on. One build fails."""

    GROUP = 5

    def __init__(self, name, cells, pause):
        super().__init__(name, 0, pause)
        self._config = f'[matrix]\narchs = ["gfx1030"]\n[project]\nname = "{name}"\n'
        for group in range(cells // self.GROUP):
            build, fails = f"build{group}", group == 1
            command = "echo as planned; false" if fails else f"sleep {pause}; echo {group} >{{output}}/made"
            self._config += suite(build, command, gpus=0, artifacts="{output}/made")
            self.expected[build, "float32"] = "raised" if fails else "passed 1 cases"
            for number in range(1, self.GROUP):
                gpus = 1 + number % 2
                looks = f'test "$(cat made) $(echo $HIP_VISIBLE_DEVICES | tr , " " | wc -w)" = "{group} {gpus}"'
                self._config += suite(f"test{group}.{number}", f"sleep {pause}; {looks}", gpus=gpus, needs=build)
                halted = f"cancelled: it needs what did not pass: '{build}' (failed)"
                self.expected[f"test{group}.{number}", "float32"] = halted if fails else "passed 1 cases"
