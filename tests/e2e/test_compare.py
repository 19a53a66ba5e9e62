"""fleetctl compare: the formats in JSON, and agreement with SciPy."""

import json
import os
import random
import re
import struct
import subprocess
import sys

import pytest

from tests.support.programs import write_files
from tests.support.schemas import validate

NAN = float("nan")
SCIPY = """
import json, sys
import numpy as np
from scipy import stats
answers = []
for base, head in json.load(sys.stdin):
    welch = stats.ttest_ind(*([np.log(np.median(each)) for each in side] for side in (head, base)), equal_var=False)
    before, after = np.concatenate(base), np.concatenate(head)
    pooled_t = stats.ttest_ind(after, before).statistic
    answers.append({
        "p_value": welch.pvalue,
        "interval": np.expm1(welch.confidence_interval()).tolist(),
        "mann_whitney_p": stats.mannwhitneyu(before, after).pvalue,
        "cohens_d": pooled_t * np.sqrt(1 / len(before) + 1 / len(after)),
        "head": {"median": np.median(after), "mean": after.mean(), "deviation": after.std(ddof=1),
                 **{f"p{p}": np.percentile(after, p) for p in (5, 25, 75, 95, 99)}},
    })
json.dump(answers, sys.stdout)
"""


def processes(microseconds, count=6, samples=5):
    noise = random.Random(microseconds)
    return [[microseconds * noise.gauss(1, 0.002) for _ in range(samples)] for _ in range(count)]


def own(unit="us", **benchmarks):
    return {"benchmarks": [{"name": name, "unit": unit, "processes": each} for name, each in benchmarks.items()]}


@pytest.fixture
def compare(fleetctl, tmp_path):
    def compare(base, head, *flags):
        """Each side is a document, or a list of them."""
        sides = []
        for side, documents in (("base", base), ("head", head)):
            sides.append(f"--{side}")
            for number, document in enumerate(documents if isinstance(documents, list) else [documents]):
                sides.append(tmp_path / f"{side}{number}.json")
                sides[-1].write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
        outcome = fleetctl("compare", *sides, "--json", *flags)
        if outcome.code != 2:
            validate(outcome.json, "benchmarks.schema.json#/$defs/comparison")
            outcome.results = {each["name"]: each for each in outcome.json["benchmarks"]}
            outcome.verdicts = {name: each["verdict"] for name, each in outcome.results.items()}
        return outcome

    return compare


def test_verdicts_units_and_the_least_effect(compare):
    noisy = [[time] * 5 for time in (80, 120, 90, 110)]
    base = own(a=processes(100), b=processes(100), c=processes(100), d=noisy)
    head = own(
        "ms", a=processes(0.105), b=processes(0.095), c=processes(0.101), d=[[each[0] / 1e3] * 5 for each in noisy]
    )
    outcome = compare(base, head)
    assert (outcome.code, outcome.verdicts) == (1, {"a": "slower", "b": "faster", "c": "same", "d": "inconclusive"})
    assert outcome.results["a"]["change"] == pytest.approx(0.05, abs=0.003)
    lenient = compare(base, head, "--min-effect", "0.1")
    assert (lenient.code, lenient.verdicts["a"]) == (0, "same")


def test_tests_and_intervals_agree_with_scipy(compare):
    python = os.environ.get("FLEET_TEST_FRAMEWORKS_PYTHON")
    if not python:
        pytest.skip("set FLEET_TEST_FRAMEWORKS_PYTHON to a Python that has SciPy")
    noise = random.Random(7)

    def side(shift, digits):
        count, samples = noise.choice([2, 3, 4, 20]), noise.choice([1, 2, 40])
        offsets = [number + noise.gauss(shift, 2) for number in range(count)]
        return [[round(100 + offset + noise.gauss(0, 1), digits) for _ in range(samples)] for offset in offsets]

    # Rounding to whole numbers makes many ties, and the small samples reach the exact test.
    pairs = [(side(0, digits), side(noise.choice([0, 1, 9]), digits)) for digits in [0, 1, 9] * 100]
    pairs = [pair for pair in pairs if all(len({sum(each) for each in one}) > 1 for one in pair)]
    answers = json.loads(subprocess.check_output([python, "-c", SCIPY], input=json.dumps(pairs), text=True))
    outcome = compare(*(own(**{str(i): pair[which] for i, pair in enumerate(pairs)}) for which in (0, 1)))
    assert len(answers) == len(outcome.results) > 250
    for ours, theirs in zip(outcome.results.values(), answers):
        summary = theirs.pop("head")
        assert {key: ours["head"][key] for key in summary} == pytest.approx(summary, rel=1e-9)
        for key, value in theirs.items():
            assert ours[key] == pytest.approx(value, rel=1e-7, abs=1e-12 if key in ("cohens_d", "interval") else 0), (
                ours["name"],
                key,
            )


def gpucheck(milliseconds, name="matmul"):
    entry = {"name": name, "median_ms": 1, "samples": len(milliseconds), "times": [each / 1e3 for each in milliseconds]}
    return {"schema_version": 1, "gpu_info": {}, "test_results": [], "benchmarks": [entry], "memory": []}


def test_gpuchecks_example_and_what_one_process_can_show(compare):
    before = [0.85, 0.87, 0.84, 0.86, 0.85, 0.88, 0.84, 0.86, 0.85, 0.87]
    outcome = compare(gpucheck(before), gpucheck([each + 0.1 for each in before]))
    result = outcome.results["matmul"]
    assert result["base"]["median"] == pytest.approx(855)
    assert [result[key] for key in ("change", "cohens_d", "mann_whitney_p")] == pytest.approx(
        [0.11696, 7.4767, 1.68763e-4], rel=1e-5
    )
    assert (outcome.code, result["verdict"], "with one process on a side" in result["notes"][0]) == (
        0,
        "inconclusive",
        True,
    )
    assert compare(gpucheck(before), gpucheck(before)).verdicts == {"matmul": "inconclusive"}
    assert compare(gpucheck(before), gpucheck([2 * each for each in before])).verdicts == {"matmul": "slower"}
    several = compare(*([gpucheck(each) for each in processes(time, 4, 10)] for time in (0.855, 0.955)))
    assert (several.code, several.results["matmul"]["notes"]) == (1, [])


def test_an_interval_wholly_above_the_least_effect_is_no_pass(compare):
    def google(time):
        return {"benchmarks": [{"name": "a", "real_time": time, "iterations": 100}]}

    outcome = compare(google(100), google(118))
    assert outcome.results["a"]["interval"] == pytest.approx([0.027, 0.355], abs=0.003)
    assert (outcome.code, outcome.verdicts) == (3, {"a": "inconclusive"})
    needed = int(re.search(r"about (\d+) processes a side would settle it", outcome.json["reason"])[1])
    advised = compare(*([google(time + i / 10) for i in range(needed)] for time in (100, 118)))
    assert advised.verdicts == {"a": "slower"}
    assert compare(google(118), google(100)).code == compare(google(100), google(110)).code == 0


@pytest.mark.parametrize("head", [(150, 200, 300), (300, 500), (150, 151, 149, 400, 410)])
def test_a_wide_interval_hides_no_slowdown_that_every_process_shows(compare, head):
    outcome = compare(own(a=processes(100, len(head), 10)), own(a=[[time] * 10 for time in head]))
    assert (outcome.code, outcome.results["a"]["looks_slower"]) == (3, True)


@pytest.mark.parametrize("other", [{"timer": "kernels"}, {"timer": "held_events", "timer_version": 3}])
def test_times_by_two_timers_are_not_compared(compare, other):
    base, head = (own(a=processes(time), b=processes(100)) for time in (100, 50))
    base["benchmarks"][0] |= {"timer": "held_events"}
    head["benchmarks"][0] |= other
    outcome = compare(base, head)
    assert (outcome.code, "different timers" in outcome.results["a"]["reason"]) == (3, True)


def test_a_few_very_slow_calls_in_every_process_are_a_slowdown(compare):
    spiky = [[1000 if call % 5 == 0 else 100 + process / 10 for call in range(40)] for process in range(3)]
    hiccup = [[1000] + [100] * 39] * 3
    steady = [[100] * 40] * 3
    assert compare(own(a=steady, b=steady), own(a=spiky, b=hiccup)).verdicts == {"a": "slower", "b": "same"}


def test_a_process_that_is_left_out_is_given_as_the_cause(compare):
    result = compare(own(a=processes(100)), own(a=[*processes(100), [150] * 5])).results["a"]
    assert (result["verdict"], "was left out" in result["reason"]) == ("inconclusive", True)


def test_files_that_pytest_benchmark_wrote(compare, tmp_path):
    write_files(tmp_path, {"test_a.py": PYTEST_BENCHMARK})

    def run(seconds, *flags):
        command = [sys.executable, "-m", "pytest", "-q", "--benchmark-timer=test_a.clock", *flags]
        subprocess.run(command, cwd=tmp_path, env={"SECONDS_EACH": str(seconds)}, check=True, capture_output=True)

    run(0.25, "--benchmark-json=whole.json")
    run(0.5, "--benchmark-save=brief")
    (brief,) = tmp_path.glob(".benchmarks/*/*.json")
    outcome = compare((tmp_path / "whole.json").read_bytes(), brief.read_bytes())
    result = outcome.results["test_a.py::test_it[8]"]
    assert (outcome.code, result["base"]["samples"], result["base"]["median"], result["head"]["median"]) == (
        1,
        6,
        25e4,
        5e5,
    )
    other = brief.read_text().replace('"n": 8', '"n": 4').encode()
    assert compare((tmp_path / "whole.json").read_bytes(), other).results[result["name"]]["base_state"] == "changed"


def test_what_is_missing_broken_or_scant_is_never_the_same(compare):
    good = processes(100)
    faults = {"nan": [*good, [NAN]], "infinite": [*good, [float("inf")]], "zero": [[0.0] * 5] * 6, "text": [["x"]]}
    faults |= {"empty": [], "gap": [*good, []]}
    base = own(fine=good, gone=good, few=[[100]] * 3, **dict.fromkeys(faults, good))
    head = own(fine=good, added=good, few=[[100]] * 3, **faults)
    outcome = compare(base, head)
    assert outcome.verdicts == {"fine": "same", **dict.fromkeys(["added", "gone", "few", *faults], "inconclusive")}
    assert (outcome.code, outcome.json["reason"]) == (3, "the head has no usable time for 7 benchmarks")
    assert (outcome.results["added"]["base_state"], outcome.results["few"]["reason"][:15]) == ("new", "too few samples")
    repaired = compare(own(fine=good, nan=faults["nan"]), own(fine=good, nan=good))
    assert (repaired.code, repaired.results["nan"]["base_state"]) == (0, "broken")
    assert compare(own(a=[[1] * 5]), own(a=[[10] * 5])).code == 3
    assert compare(own(), own()).code == compare(own(a=good), own(b=good)).code == 3


GOOGLE_PROGRAM = r"""
#include <benchmark/benchmark.h>
#include <cstdlib>
void Timed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(std::atof(std::getenv("SECONDS_EACH")) * state.range(0));
  state.counters["undefined"] = std::atof("nan");
  state.SetComplexityN(state.range(0));
}
BENCHMARK(Timed)->Arg(1)->Arg(2)->UseManualTime()->Iterations(10)->Repetitions(3)->Unit(benchmark::kMillisecond)->Complexity();
void Fails(benchmark::State& state) { state.SkipWithError("no \"NaN\" here"); }
BENCHMARK(Fails);
BENCHMARK_MAIN();
"""


PYTEST_BENCHMARK = """
import os, pytest
now = [0]
def clock(): return now[0]
def work(): now[0] += float(os.environ["SECONDS_EACH"])
@pytest.mark.parametrize("n", [8])
def test_it(benchmark, n): benchmark.pedantic(work, rounds=6, iterations=2)
"""


def test_files_that_google_benchmark_wrote(compare, tmp_path):
    program = tmp_path / "program"
    subprocess.run(["c++", "-xc++", "-", "-o", program, "-lbenchmark"], input=GOOGLE_PROGRAM, text=True, check=True)

    def run(seconds, *flags):
        return subprocess.check_output([program, "--benchmark_format=json", *flags], env={"SECONDS_EACH": str(seconds)})

    assert b": NaN" in run(1)
    outcome = compare(*([run(seconds + i * 1e-7) for i in range(4)] for seconds in (1e-3, 1.2e-3)))
    assert list(outcome.verdicts.values()) == ["slower", "slower", "inconclusive"]
    first, _, fails = outcome.results.values()
    assert (first["base"]["processes"], first["base"]["samples"], first["base"]["min"]) == (4, 12, pytest.approx(1000))
    assert fails["reason"] == 'at the head, it failed: no "NaN" here'
    summaries = run(1, "--benchmark_report_aggregates_only", "--benchmark_filter=Timed")
    summed_up = compare(summaries, summaries)
    assert (summed_up.code, "only aggregates" in summed_up.out) == (3, True)


def nvbench(seconds, samples_file=None):
    def summary(tag, name, value):
        return {"tag": tag, "data": [{"name": name, "type": "string", "value": str(value)}]}

    summaries = [
        summary("nv/cold/sample_size", "value", len(seconds)),
        summary("nv/cold/time/cpu/mean", "value", 1),
        summary("nv/cold/time/gpu/mean", "value", sum(seconds) / len(seconds)),
        *([summary("nv/json/bin:nv/cold/sample_times", "filename", samples_file)] if samples_file else []),
    ]
    states = [
        {"name": "Device=0 T=F32", "device": 0, "summaries": summaries, "is_skipped": False},
        {"name": "Device=0 T=I8", "device": 0, "summaries": None, "is_skipped": True, "skip_reason": "no such type"},
    ]
    return {"devices": [{"id": 0, "name": "H100"}], "benchmarks": [{"name": "copy", "states": states}]}


def test_nvbench_with_and_without_its_sample_files(compare, tmp_path):
    before, after = [1e-5] * 19 + [3e-5], [2e-5] * 20
    write_files(tmp_path, {"a-bin/0.bin": struct.pack("<20f", *before), "b-bin/0.bin": struct.pack("<20f", *after)})
    outcome = compare(nvbench(before, "/elsewhere/a-bin/0.bin"), nvbench(after, "b-bin/0.bin"))
    result = outcome.results["copy Device=0 T=F32"]
    assert (outcome.code, result["base"]["samples"], result["change"]) == (1, 20, pytest.approx(1))
    assert "no such type" in outcome.results["copy Device=0 T=I8"]["reason"]

    # The head names a file that another run wrote, so both sides fall back on their means.
    result = compare(nvbench(before, "a-bin/0.bin"), nvbench(after, "a-bin/0.bin")).results["copy Device=0 T=F32"]
    assert (result["change"], "means are compared" in result["notes"][1]) == (pytest.approx(2 / 1.1 - 1), True)
    assert compare(nvbench(before), nvbench(before)).code == 0, "a state that both sides skip blocks nothing"


def test_files_and_folders_as_people_save_them(fleetctl, tmp_path):
    def saved(time, encoding):
        return json.dumps(own(**{"a\x1b[2J": processes(time, 3)}), indent=1).replace("\n", "\r\n").encode(encoding)

    files = {"base/1.json": saved(100, "utf-16"), "base/2.JSON": saved(100.1, "utf-8-sig"), "base/notes.txt": "x"}
    write_files(tmp_path, {**files, "head.json": saved(120, "utf-8")})
    outcome = fleetctl("compare", "base", "head.json", cwd=tmp_path)
    assert (outcome.code, "6+3" in outcome.out, "\x1b" in outcome.out) == (1, True, False), outcome
    assert (
        "given twice" in fleetctl("compare", "--base", "base", "base/1.json", "--head", "head.json", cwd=tmp_path).err
    )
    assert "'lost.json' does not exist" in fleetctl("compare", "lost.json", "head.json", cwd=tmp_path).err
    assert fleetctl("compare", "head.json", cwd=tmp_path).code == 2


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"", "invalid JSON"),
        (b'{"benchmarks": [{"name": "a\\', "invalid JSON"),
        (b"[]", "it has no 'benchmarks'"),
        ({"benchmarks": [{"name": "a", "time": 1}]}, "benchmark 1: it has none of"),
        ({"benchmarks": [{"processes": [[1]]}]}, "it has no 'name'"),
        ({"benchmarks": [{"name": "a", "units": "ms", "processes": [[1]]}]}, "it has no 'unit'"),
        (own("minutes", a=[[1]]), "the unit 'minutes'"),
        (own(a=[1, 2]), "samples must be a list"),
        ({"benchmarks": own(a=[[1]])["benchmarks"] * 2}, "benchmark 2: the name 'a' is used twice"),
    ],
)
def test_a_bad_file_is_refused_by_name(compare, document, cause):
    outcome = compare(own(a=processes(1)), document)
    assert (outcome.code, "head0.json: " in outcome.err, cause in outcome.err) == (2, True, True), outcome
