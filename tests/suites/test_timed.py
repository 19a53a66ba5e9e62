"""Suites whose commands write times."""

import json

from tests.support.configs import CPU_ONLY, suite

# It tells made-up times, so that a verdict does not hang on how busy the machine is.
TELLS_TIMES = """
    import json, os, random, sys
    times = json.load(open("times.json"))
    with open(os.path.expanduser("~/.nv/turns"), "a") as turns: turns.write(str(len(times)))
    rows = [{"name": name, "times": [us * random.gauss(1, 0.001) / 1e6] * 9} for name, us in times.items()]
    json.dump({"benchmarks": rows}, open(sys.argv[1], "w"))
"""
GOOGLE_BENCHMARK = """
    #include <benchmark/benchmark.h>
    void Told(benchmark::State& state) { for (auto _ : state) state.SetIterationTime(0.002); }
    BENCHMARK(Told)->Name("ms")->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);
    BENCHMARK(Told)->Name("ns")->UseManualTime()->Iterations(3)->Repetitions(2);
    BENCHMARK_MAIN();
"""


def test_base_and_head_take_turns_and_a_slowdown_fails(cluster, repository):
    agent = cluster.start_agent("a", "--device", "cpu")
    config = CPU_ONLY + suite("bench", timing_command="python3 tell.py out.json", timings="out.json")
    files = {"fleet.toml": config, "tell.py": TELLS_TIMES, "test_a.py": "def test_a(): pass"}
    repository.commit(files | {"times.json": json.dumps({"same": 50, "slowed": 100})})
    repository.write({"times.json": json.dumps({"same": 50, "slowed": 110, "added": 5})})
    outcome = cluster.fleetctl("submit", repository.folder, "--base", "HEAD", "--json")
    cell = outcome.cell()
    assert (outcome.code, cell["regressed"], outcome.test_statuses()) == (1, True, {"test_a": "passed"}), outcome
    assert [(each["verdict"], each["base_state"]) for each in cell["benchmarks"]] == [
        ("same", "compared"),
        ("slower", "compared"),
        ("inconclusive", "new"),
    ]
    assert (agent.lasting / "turns").read_text()[:6] in ("233223", "322332")
    assert len(cluster.fleetctl("timings", outcome.json["id"], "--side", "base").json["benchmarks"]) == 2
    untimed = cluster.fleetctl("submit", repository.folder, "--base", "HEAD", "--no-benchmarks", "--json")
    assert (untimed.code, untimed.cell()["benchmarks"]) == (0, [])


def test_a_slowdown_that_there_was_no_time_to_prove_is_no_pass(fleetctl, repository):
    config = CPU_ONLY + suite("bench", timing_command="sleep 0.9; python3 tell.py out.json", timings="out.json")
    files = {"fleet.toml": config, "tell.py": TELLS_TIMES, "test_a.py": "def test_a(): pass"}
    repository.commit(files | {"times.json": '{"a": 100}'})
    repository.write({"times.json": '{"a": 105}'})
    outcome = fleetctl("run", repository.folder, "--base", "HEAD", "--set", "ci.test_timeout=5", "--json")
    cell = outcome.cell()
    assert (outcome.code, cell["status"], "a looks slower" in cell["reason"]) == (3, "not_tested", True), outcome


def test_a_failure_that_the_base_shares_does_not_hide_a_slowdown(fleetctl, repository):
    config = CPU_ONLY + suite("bench", timing_command="python3 tell.py out.json", timings="out.json")
    config += suite("other", "true") + '[policies]\nfail_on = "new"\n'
    files = {"fleet.toml": config, "tell.py": TELLS_TIMES, "test_a.py": "def test_a(): assert False"}
    repository.commit(files | {"times.json": '{"a": 100}'})
    assert fleetctl("run", repository.folder, "--base", "HEAD").code == 0
    repository.write({"times.json": '{"a": 200}'})
    outcome = fleetctl("run", repository.folder, "--base", "HEAD", "--json")
    assert (outcome.code, outcome.cell("bench")["benchmarks"][0]["verdict"]) == (1, "slower")


def test_google_benchmark_is_read_in_any_unit_and_a_bad_file_is_an_error(run):
    config = suite(
        "real", "./bench --benchmark_out=b.json", build="g++ -o bench bench.cpp -lbenchmark", timings="b.json"
    )
    config += suite("missing", "true", timings="m.json") + suite("stale", "true", timings="s.json")
    config += suite("cut", "head -c 20 s.json >c.json", timings="c.json")
    stale = json.dumps({"benchmarks": [{"name": "a", "real_time": 1}]})
    outcome = run(config, {"bench.cpp": GOOGLE_BENCHMARK, "s.json": stale})
    assert list(outcome.statuses.values()) == ["passed", "error", "error", "error"], outcome
    assert [round(each["head"]["median"]) for each in outcome.cell("real")["benchmarks"]] == [2000, 2000]
