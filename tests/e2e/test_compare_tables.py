"""fleetctl compare on the CSV files of Triton's perf_report and of Liger-Kernel."""

import pytest

from tests.support.programs import write_files

LIGER = (
    "kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,x_name,x_label,x_value,"
    "y_value_50,y_value_20,y_value_80,extra_benchmark_config_str,gpu_name,timestamp,liger_version\r\n"
)


@pytest.fixture
def compare(fleetctl, tmp_path):
    def compare(files, *arguments):
        outcome = fleetctl("compare", *arguments, "--json", cwd=write_files(tmp_path, files))
        if outcome.code != 2:
            outcome.results = {each["name"]: each for each in outcome.json["benchmarks"]}
            outcome.verdicts = {name: each["verdict"] for name, each in outcome.results.items()}
        return outcome

    return compare


def report(label, ours, theirs=3.0):
    return f"M,p,Triton ({label}),Torch (eager) ({label})\n4096.000000,0.100000,{ours:.6f},{theirs:.6f}\n"


@pytest.mark.parametrize(
    ("label", "verdict", "microseconds"),
    [
        ("ms", "slower", 2000),
        ("Time (us)", "slower", 2),
        ("GB/s", "faster", 5e5),
        ("TFLOPS", "faster", 5e5),
        ("ms/token", "slower", 2000),
        ("tokens per second", "faster", 5e5),
    ],
)
def test_more_time_is_slower_and_more_throughput_is_faster(compare, label, verdict, microseconds):
    outcome = compare({"old.csv": report(label, 1), "new.csv": report(label, 2)}, "old.csv", "new.csv")
    ours = f"new Triton ({label}) M=4096 p=0.1"
    assert outcome.verdicts == {ours: verdict, f"new Torch (eager) ({label}) M=4096 p=0.1": "inconclusive"}
    assert outcome.results[ours]["head"]["median"] == microseconds


def test_plots_stay_apart_and_each_folder_is_a_process(compare):
    files = {}
    for run in range(4):
        for side, backward in (("base", 5), ("head", 5.5)):
            files[f"{side}{run}/forward.csv"] = f"N,a (ms)\n8,{1 + run / 1e3:.6f}\n"
            files[f"{side}{run}/backward.csv"] = f"N,a (ms)\n8,{backward + run / 1e3:.6f}\n"
    sides = [word for side in ("base", "head") for word in (f"--{side}", *(f"{side}{run}" for run in range(4)))]
    assert compare(files, *sides).verdicts == {"backward a (ms) N=8": "slower", "forward a (ms) N=8": "same"}


def test_a_table_without_units_needs_one(compare):
    files = {
        f"{side}.csv": f"M,N,cuBLAS,Triton\n8.0,16.0,90.125,{rate}\n" for side, rate in (("a", 80.125), ("b", 40.125))
    }
    assert "do not tell sizes from times" in compare(files, "a.csv", "b.csv", "--unit", "TFLOPS").err
    assert "'cuBLAS' names no time or rate" in compare(files, "a.csv", "b.csv", "--sizes", 2).err
    outcome = compare(files, "a.csv", "b.csv", "--sizes", 2, "--unit", "TFLOPS")
    assert outcome.verdicts == {"b cuBLAS M=8 N=16": "inconclusive", "b Triton M=8 N=16": "slower"}
    assert "'MB' is neither" in compare(files, "a.csv", "b.csv", "--sizes", 2, "--unit", "MB").err


def test_a_given_unit_overrules_the_label(compare):
    assert compare({"a.csv": report("ms", 160), "b.csv": report("ms", 80)}, "a.csv", "b.csv", "--unit=TFLOPS").code == 1


def test_tables_beside_json_files_are_read_or_refused(compare):
    files = {}
    for side, time in (("a", 1), ("b", 2)):
        files |= {f"{side}/own.json": '{"test": [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}', f"{side}/own.csv": "the same again"}
        files |= {f"{side}/plot.csv": report("ms", time)}
    assert compare(files, "a", "b").code == 1
    refused = compare({f"{side}/plot.csv": "N,a\n1,2\n" for side in "ab"}, "a", "b")
    assert (refused.code, "plot.csv" in refused.err) == (2, True)


def test_a_gap_or_a_time_with_few_digits_gives_no_verdict(compare):
    files = {"a.csv": "N,a (ms)\n1,0.1\n2,50.0\n", "b.csv": "N,a (ms)\n1,0.2\n2,\n"}
    outcome = compare(files, "a.csv", "b.csv")
    coarse, gap = (each["reason"] for each in outcome.results.values())
    assert (outcome.code, "too few digits" in coarse, "no number" in gap) == (3, True, True)


def liger(kernel, milliseconds, day, metric="speed,ms"):
    config = '"{""B"": 8, ""H"": 2}"'
    return f"{kernel},liger,full,{metric},T,tokens,1024,{milliseconds},0,9,{config},L4,2025-01-{day} 10:00:00,0.5\r\n"


def test_ligers_rows_count_only_if_they_were_timed_again(compare):
    old = LIGER + liger("rope", 1, 10) + liger("kl", 1, 10, "memory,MB")
    files = {"base.csv": old + liger("kl", 1, 10), "head.csv": old + liger("kl", 2, 11) + liger("kl", 1, 10)}
    outcome = compare(files, "base.csv", "head.csv")
    assert outcome.verdicts == {'kl liger full T=1024 {"B":8,"H":2} on L4': "slower"}
    assert "left out 1 benchmark that the head did not time again" in outcome.err
    reordered = files["head.csv"].replace('""B"": 8, ""H"": 2', '""H"": 2, ""B"": 8')
    assert compare({"reordered.csv": reordered}, "base.csv", "reordered.csv").verdicts == outcome.verdicts
    assert compare({"copy.csv": files["base.csv"]}, "base.csv", "copy.csv").code == 3
    (twice,) = compare({}, "--base", "base.csv", "copy.csv", "--head", "head.csv").results.values()
    assert twice["base"]["processes"] == 1


def test_a_table_as_a_spreadsheet_saves_it(compare):
    saved = '"M","p","Triton (ms)","Torch (eager) (ms)",\r\n4096, 0.1, 1.000125, 3,\r\n,,,\r\n\r\n'
    outcome = compare({"a.csv": report("ms", 1), "b.CSV": saved.encode("utf-16")}, "a.csv", "b.CSV")
    assert [each["base_state"] for each in outcome.results.values()] == ["compared", "compared"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "it is empty"),
        ("N;a (ms)\n1;2\n", "a table with commas"),
        ("N,a (ms)\n1,2,3\n", "row 2 has 3 columns"),
        ('N,a (ms)\n1,"2\n', "row 2 has a quote"),
        ("N,a (MB)\n1,2\n", "'a (MB)' names no time or rate"),
        ("N,a (TFLOPS) (ms)\n1,2\n", "or two"),
        ("N,a (Throughput (ms))\n1,2\n", "or two"),
        ("N,a (ms)\n1,2\n1.0,3\n", "is used twice"),
        ("kernel_provider,x\na,1\n", "lacks Liger's column"),
    ],
)
def test_a_bad_table_is_refused_by_name(compare, table, cause):
    outcome = compare({"good.csv": report("ms", 1), "bad.csv": table}, "good.csv", "bad.csv")
    assert (outcome.code, "bad.csv: " in outcome.err, cause in outcome.err) == (2, True, True), outcome
