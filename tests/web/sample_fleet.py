"""Fills a coordinator with made-up results from played cards, for the views that need several arches and a history."""

import hashlib
import random
import time

from tests.support.admin import connect
from tests.support.configs import op
from tests.support.played_agent import PlayedAgent
from tests.support.programs import write_files

CARDS = {
    "hopper-1": ("sm_90", "NVIDIA H100", "580.95", 1.0),
    "ampere-1": ("sm_80", "NVIDIA A100", "580.95", 1.9),
    "ada-1": ("sm_89", "NVIDIA L40S", "575.57", 3.1),
    "cdna-1": ("gfx942", "AMD Instinct MI300X", "6.4.1", 1.2),
}
ABILITIES = {"memory_bytes": 80 * 10**9, "capabilities": ["bf16"]}
OPS = ["attention", "cross_entropy", "gelu", "layer_norm", "matmul", "rms_norm", "rope", "softmax", "swiglu", "top_k"]
TIMED = {"attention": 410, "matmul": 185, "softmax": 24}
COMMITS = 24
ROPE_BREAKS, MATMUL_SLOWS, DRIVER_CHANGES = 20, 9, 16
SOURCE = {"repository": "example/kernels", "branch": "main"}
CONFIG = f"""
[project]
name = "sample"
[validation]
dtypes = ["float32", "float16", "bfloat16"]
[matrix]
archs = {[arch for arch, *_ in CARDS.values()]}
""" + "".join(op(name) for name in OPS)
MISMATCH = {"output": "output", "index": [5, 126], "actual": "0", "expected": "-2.7314453125", "atol": 0.0078}
MISMATCH |= {"rtol": 0.0078, "wrong_elements": 7, "elements": 889, "histogram": [882, 0, 1, 5, 1, 0]}
WRONG = {
    "status": "failed",
    "reason": "7 of 889 elements outside the tolerance",
    "failed_cases": 9,
    "failure": {
        "case_id": "g1:5f3a09c2:M=7,N=127",
        "inputs": ["x: float16[7, 127]"],
        "mismatch": MISMATCH | {"pattern": "only the last column; every wrong value is 0"},
        "smallest_case": "g1:5f3a09c2:M=1,N=33",
        "condition": "only when N is not a multiple of 32",
    },
}
CRASHED = {
    "status": "failed",
    "reason": "the op raised RuntimeError: out of resource: shared memory, required 73728, limit 65536",
    "failure": {"trace": 'File "kernels/rope.py", line 48, in rope\nRuntimeError: out of resource: shared memory'},
}


def commit_id(number):
    return hashlib.sha1(b"%d" % number).hexdigest()


class SampleFleet:
    def __init__(self, cluster):
        self.cluster, self.noise, self.database = cluster, random.Random(1), connect(cluster)
        self.agents = {
            name: PlayedAgent(cluster, name, arch=arch, slots=2, product=product, driver=driver, **ABILITIES)
            for name, (arch, product, driver, _) in CARDS.items()
        }
        first = cluster.submit(write_files(cluster.folder / "sample", {"fleet.toml": CONFIG, "ops.py": ""}))
        self.snapshot = cluster.request("POST", f"/runs/{first}/cancel")[1]["snapshot"]
        self.database.execute("DELETE FROM runs WHERE id = %s", [first])
        self.runs = [self.run(number, SOURCE) for number in range(COMMITS)]
        base = {"snapshot": self.snapshot, "commit": commit_id(COMMITS - 1)}
        self.pull_request = self.run(COMMITS, SOURCE | {"branch": "faster-softmax", "pull": 482}, base=base)

    def run(self, number, source, **more):
        age = 1800 * (COMMITS - number) + 300
        source = source | {"commit": commit_id(number), "committed_at": int(time.time()) - age}
        request = {"snapshot": self.snapshot, "config": "fleet.toml", "source": source, **more}
        run = self.cluster.request("POST", "/runs", request)[1]["id"]
        while any([self.work(name, number) for name in self.agents]):  # noqa: C419 - Each is to have its turn.
            pass
        self.backdate(run, age)
        return run

    def work(self, name, number):
        def post(route, **body):
            status, reply = self.cluster.request(
                "POST", f"/agent/{route}", {"session": self.agents[name].session, **body}
            )
            assert status == 200, reply
            return reply

        reports = [
            {"token": shard["token"], "attempt": cell["attempt"], **self.outcome(name, number, cell)}
            for shard in post("sync")["granted"]
            for cell in shard["cells"]
        ]
        post("reports", reports=reports)
        return reports

    def outcome(self, agent, number, cell):
        arch, name, is_pull = CARDS[agent][0], cell["op"], number == COMMITS
        result = {"status": "passed", "cases": 42, "worst_error": 0.21, "seconds": self.noise.uniform(0.5, 2.5)}
        result["gpu_seconds"] = {"start_up": 0.3, "compiling": 0.2, "waiting": 0.1, "kernels": 0.5}
        if name == "rope" and arch == "gfx942" and number >= ROPE_BREAKS:
            return {"result": result | CRASHED | {"fails_at_base": is_pull}}
        is_half_on_new_card = cell["dtype"] != "float32" and arch in ("sm_89", "sm_90")
        if is_half_on_new_card and (name, number) in [("softmax", COMMITS), ("gelu", 5), ("gelu", 6)]:
            resources = {"registers": 96, "spills": 48, "local_memory": 48, "shared_memory": 4096}
            before = resources | {"registers": 32, "spills": 0, "local_memory": 0}
            kernel = {"source": f"{name}.cu", "compiler": "nvcc 13.0", "api": "cuda", "resources": resources}
            kernel |= {"base_resources": before, "change": "32 \u2192 96 registers, now spills"}
            return {"result": result | WRONG | {"kernel": kernel, "worst_error": 127}, "log": "block = 32, warps = 4\n"}
        if name in TIMED and cell["dtype"] == "float16":
            return self.timed(agent, number, name, result)
        return {"result": result}

    def timed(self, agent, number, name, result):
        arch, product, driver, slowness = CARDS[agent]
        is_upgraded = number >= DRIVER_CHANGES and arch == "sm_90"
        usual = TIMED[name] * slowness * (1.08 if name == "matmul" and number >= MATMUL_SLOWS else 1)
        usual *= 0.95 if is_upgraded else 1
        is_slower = (number, name, arch) == (COMMITS, "attention", "sm_90")
        change = 0.074 if is_slower else self.noise.gauss(0, 0.004)
        sides = {"head": usual * (1 + change)} | ({"base": usual} if number == COMMITS else {})
        flops = 9e10 / sides["head"] * 1e6
        roofline = {
            "intensity": 128,
            "flops_per_second": flops,
            "bytes_per_second": flops / 128,
            "bound": "memory_bound",
        }
        roofline |= {"peak_flops_per_second": 8e14 / slowness, "peak_bytes_per_second": 4.5e12 / slowness}
        roofline["efficiency"] = flops / 128 / roofline["peak_bytes_per_second"]
        benchmark = {"name": "M=4096,N=4096", "speedup": 3.4, "roofline": roofline}
        benchmark["scaling"] = {"bytes": 7e8, "bytes_per_second": flops / 128, "bound": "memory_bound"}
        benchmark["scaling"]["peak_bytes_per_second"] = roofline["peak_bytes_per_second"]
        benchmark |= {side: {"processes": 6, "samples": 600, "median": median} for side, median in sides.items()}
        if "base" in sides:
            benchmark |= {"verdict": "slower" if is_slower else "same", "base_state": "compared", "change": change}
            benchmark["interval"] = [change - 0.008, change + 0.008]
        if is_slower:
            result |= {"status": "failed", "regressed": True, "reason": "benchmark M=4096,N=4096 is 7.4% slower"}
            kernel = {"name": "attention_forward", "launches": 1, "grid": [4096, 1, 1], "block": [128, 1, 1]}
            pair = {side: kernel | {"microseconds": median} for side, median in sides.items()}
            benchmark["kernels"] = [pair | {"change": "90 \u2192 255 registers"}]
        if (number, name, arch) == (COMMITS, "softmax", "sm_80"):
            benchmark |= {"verdict": "inconclusive", "reason": "a process lay far from the others and was left out"}
        platform = {"product": product, "driver": "590.44" if is_upgraded else driver}
        recordings = [
            {
                "name": benchmark["name"],
                "side": side,
                "platform": platform,
                "processes": self.samples(median, len(sides)),
            }
            for side, median in sides.items()
        ]
        return {"result": result | {"benchmarks": [benchmark]}, "recordings": recordings}

    def samples(self, median, sides):
        return [[median * self.noise.gauss(1, 0.012) for _ in range(100 if sides > 1 else 5)] for _ in range(6)]

    def backdate(self, run, age):
        """Spreads the run out as if its cells had taken the seconds that they report, behind a queue."""
        self.database.execute(
            """
            UPDATE runs SET created_at = now() - %(age)s * interval '1 second', submitted_by = 'github:push'
            WHERE id = %(run)s;
            UPDATE shards SET granted_at = ends - took, closed_at = ends FROM (
              SELECT id, took, start + sum(took) OVER (PARTITION BY agent, id %% 2 ORDER BY id) AS ends FROM (
                SELECT shards.id, agent, sum((result -> 'seconds')::float) * interval '1 second' AS took,
                       created_at + (agent * 7 + runs.id * 3) %% 11 * interval '1 second' AS start
                FROM shards JOIN attempts ON shard = shards.id JOIN cells ON cells.id = cell
                JOIN runs ON runs.id = shards.run WHERE runs.id = %(run)s GROUP BY shards.id, runs.id) AS timed
            ) AS placed WHERE shards.id = placed.id;
            UPDATE queues SET served_at = (SELECT min(granted_at) FROM shards WHERE run = %(run)s
                                           AND whereabouts ->> 'arch' = demand ->> 'target') WHERE run = %(run)s;
            UPDATE runs SET finished_at = (SELECT max(closed_at) FROM shards WHERE run = %(run)s) WHERE id = %(run)s
            """,
            {"run": run, "age": age},
        )
