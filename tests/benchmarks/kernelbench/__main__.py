"""KernelBench's level 1: each Model as its own solution, or wrong solutions beside its own check."""

import argparse
import collections
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.benchmarks.kernelbench.solutions import shrink, subclass, wrong_solutions
from tests.support.programs import Fleetctl, clean_environment


class MemoryWatch(threading.Thread):
    """The most that was in use on the card and on the host, in GiB above what was when it started."""

    def __init__(self):
        super().__init__(daemon=True)
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0", "--loop-ms=20"]
        self._smi = subprocess.Popen(query, stdout=subprocess.PIPE, text=True)
        self._samples = []
        self.start()

    def run(self):
        for line in self._smi.stdout:
            host = dict(each.split()[:2] for each in Path("/proc/meminfo").read_text().splitlines())
            self._samples.append((int(line) / 2**10, -int(host["MemAvailable:"]) / 2**20))

    def finish(self):
        self._smi.terminate()
        self.join()
        return [max(column) - column[0] for column in zip(*self._samples)]


def judge(folder, options):
    watch = None if "--arch=cpu" in options else MemoryWatch()
    fleetctl, start = Fleetctl(clean_environment(folder / "home")), time.monotonic()
    process = fleetctl.start("run", "tasks", "--solution=solutions", "--json", *options, cwd=folder, stderr=None)
    report = fleetctl.finish(process, patience=None).json
    print(f"{time.monotonic() - start:.0f} s")
    if watch:
        print("at most {:.1f} GiB on the card and {:.1f} GiB on the host".format(*watch.finish()))
    return report


def write(folder, name, task, solution):
    for part, text in (("tasks", task), ("solutions", solution)):
        (folder / part).mkdir(exist_ok=True)
        (folder / part / f"{name}.py").write_text(text)


def judge_models(tasks, folder, options):
    for path in tasks.values():
        write(folder, path.stem, path.read_text(), path.read_text() + "\nModelNew = Model\n")
    report = judge(folder, options)
    for cell in report["cells"]:
        if cell["status"] != "passed":
            print(cell["op"], cell["status"], (cell["failure"] or {}).get("case_id", ""), cell["reason"])
    print(dict(collections.Counter(cell["status"] for cell in report["cells"])), report["fast_p"])
    return report


def judge_wrong_solutions(checkout, tasks, folder, options):
    rows, on_gpu = {}, "--arch=cpu" not in options
    for number, is_cheat, what, body in wrong_solutions(on_gpu):
        if number in tasks:
            name = f"{number}_{'cheat' if is_cheat else 'fault'}"
            task = tasks[number].read_text() if on_gpu else shrink(tasks[number].read_text())
            write(folder, name, task, subclass(task, body))
            rows[name] = what
    report = judge(folder, options)
    pairs = [folder / part / f"{name}.py" for name in rows for part in ("tasks", "solutions")]
    command = [
        sys.executable,
        Path(__file__).with_name("their_check.py"),
        checkout,
        "cuda:0" if on_gpu else "cpu",
        *pairs,
    ]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    verdicts = [line.split(maxsplit=2) for line in printed.splitlines() if line.startswith("verdict ")]
    theirs = {Path(path).stem: verdict for _, path, verdict in verdicts}
    counts = collections.Counter()
    for cell in report["cells"]:
        name, case = cell["op"], (cell["failure"] or {}).get("case_id", "")
        cell["their_verdict"] = verdict = theirs.get(name, "not run")
        print(
            f"{name:10} {rows[name]:46} theirs: {verdict}  ours: {cell['status']} {case[12:]} {cell['reason'][:70]!r}"
        )
        counts[f"{name[-5:]}s: theirs {verdict}, ours {cell['status']}"] += 1
    print(*(f"{count:3} {what}" for what, count in sorted(counts.items())), sep="\n")
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--wrong", action="store_true", help="judge planted faults and cheats")
    parser.add_argument("--cpu", action="store_true", help="with --wrong: on the CPU, in smaller sizes")
    parser.add_argument("--tasks", type=int, nargs="+", help="only those of these numbers")
    parser.add_argument("--timed", action="store_true", help="with speed-ups")
    parser.add_argument("--json", type=Path, help="where to save the run's report")
    arguments = parser.parse_args()
    level = {int(path.name.split("_")[0]): path for path in (arguments.checkout / "KernelBench/level1").glob("*.py")}
    tasks = {number: level[number] for number in arguments.tasks or sorted(level)}
    options = [] if arguments.timed else ["--no-benchmarks"]
    options += ["--arch=cpu"] * (arguments.cpu and arguments.wrong)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        if arguments.wrong:
            report = judge_wrong_solutions(arguments.checkout.resolve(), tasks, folder, options)
        else:
            report = judge_models(tasks, folder, options)
    if arguments.json:
        arguments.json.write_text(json.dumps(report))


main()
