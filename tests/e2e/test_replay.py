"""Error rates of the decision code on recordings of real cards. The replay is seeded, and nothing in it is timed."""

import gzip
import json
import subprocess

import pytest

from tests.support.programs import BIN, REPOSITORY


def read(name):
    return gzip.decompress((REPOSITORY / f"tests/replay/{name}.csv.gz").read_bytes())


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_processes_that_take_turns_decide_small_changes(card):
    for rates in json.loads(subprocess.check_output([BIN / "replay_timings", "60000"], input=read(card))):
        assert max(rates["false_alarms"], rates["fine"]["false_alarms"]) <= 0.0001, rates
        assert rates["inconclusive"] <= 0.05, rates
        assert rates["slowed"]["3"]["caught"] >= 0.97, rates
        assert rates["fine"]["slowed"]["1"]["caught"] >= 0.8, rates


def check_rates(recording):
    by_report_size = json.loads(subprocess.check_output([BIN / "replay_timings", "120000"], input=recording))
    assert [rates["report_size"] for rates in by_report_size] == [1, 12, 400]
    for rates in by_report_size:
        assert rates["false_alarms"] <= 0.0005, rates
        assert rates["reports_with_alarm"] <= 0.01, rates
        assert rates["processes"] <= 8, rates
        for percent, least in {"3": 0.75, "5": 0.9, "10": 0.995}.items():
            assert rates["slowed"][percent]["caught"] >= least, rates


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_false_alarms_power_and_cost_of_processes_that_run_alone(card):
    check_rates(read(f"{card}_alone"))


def test_one_process_in_sixty_that_is_far_off_costs_little():
    rows = read("h100_alone").decode().splitlines()
    for number, row in enumerate(rows):
        *names, process, samples = row.split(",")
        if process == "7":
            rows[number] = ",".join([*names, process, " ".join(str(1.3 * float(each)) for each in samples.split())])
    check_rates("\n".join(rows).encode())
