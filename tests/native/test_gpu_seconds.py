"""What a run's GPU seconds went to. The card is doubles/nvidia.cpp, which is always a quarter busy."""

import pytest

from tests.support.configs import suite
from tests.support.programs import fetch, write_files


def test_a_run_says_what_it_held_the_card_for_and_a_reused_one_holds_none(cluster, project, driver, tmp_path):
    state = write_files(tmp_path / "card", {"load": "25"})
    cluster.start_agent("card", "--device", "gpu", env={"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(state)})
    tests = "import time\ntime.sleep(0.5)\ndef test_a(): time.sleep(3)"
    folder = project({"fleet.toml": '[matrix]\narchs = ["sm_90"]\n' + suite("unit"), "test_a.py": tests})
    outcome = cluster.fleetctl("submit", folder, "--json")
    parts = outcome.json["gpu_seconds"]
    assert (outcome.code, outcome.cell()["gpu_seconds"]) == (0, pytest.approx(parts)), outcome
    assert (parts["start_up"] >= 0.5, parts["compiling"], sum(parts.values()) >= 3.5) == (True, 0, True), parts
    assert 0.5 < parts["kernels"] <= 0.2501 * sum(parts.values())
    assert f"GPU time: {sum(parts.values()):.1f} s" in cluster.fleetctl("status", outcome.json["id"]).out
    series = 'fleet_gpu_seconds_total{arch="sm_90",part="kernels"} '
    counted = fetch(f"{cluster.url}/metrics")[2].decode().partition(series)[2].split()[0]
    assert float(counted) == pytest.approx(parts["kernels"])

    reused = cluster.fleetctl("submit", folder, "--json", "--reuse")
    assert (reused.cell()["reused_from"], sum(reused.json["gpu_seconds"].values())) == (outcome.json["id"], 0), reused


def test_compiling_during_the_start_up_is_counted_once(cluster, project, driver, tmp_path):
    state = write_files(tmp_path / "card", {"load": "25"})
    cluster.start_agent("card", "--device", "gpu", env={"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(state)})
    files = {
        "fleet.toml": '[project]\nname = "compiles"\n[matrix]\narchs = ["sm_90"]\n' + suite("unit"),
        "test_a.py": "import time, triton.runtime.build as b\ntime.sleep(0.5); b._build()\ndef test_a(): time.sleep(3)",
        "triton/__init__.py": "",
        "triton/runtime/__init__.py": "",
        "triton/runtime/build.py": "import time\ndef _build(): time.sleep(2)",
    }
    parts = cluster.fleetctl("submit", project(files), "--json").json["gpu_seconds"]
    assert (parts["start_up"] >= 0.5, parts["compiling"] >= 1.9) == (True, True), parts
    assert parts["kernels"] + parts["waiting"] >= 2.9, parts
