"""A seeded share of the judge's benchmark: sound stock ops pass, and their mutants fail."""

import json
import os
import subprocess

import pytest

from tests.support.programs import PATIENCE, REPOSITORY

PYTHON = os.environ.get("FLEET_TEST_TORCH_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="FLEET_TEST_TORCH_PYTHON names no Python with a recent PyTorch")
def test_sound_ops_pass_and_their_mutants_are_caught(tmp_path):
    report = tmp_path / "rates.json"
    share = ["--source=stock", "--arch=cpu", "--share=0.04", "--mutant-share=0.65", "--seed=0", "--jobs=1"]
    command = [PYTHON, "-m", "tests.benchmarks.judge", *share, "--half=tuning", "--half=held-out", "--json", report]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert report.exists(), done.stderr
    found = json.loads(report.read_text())
    red, caught, precision = (found["rates"]["all"][name] for name in ("red", "caught", "precision_caught"))

    assert not found["problems"], done.stdout
    assert red["of"] >= 30, done.stdout
    assert caught["of"] >= 80, done.stdout
    assert red["count"] + found["rates"]["all"]["undecided"] <= 0.005 * red["of"], done.stdout
    assert caught["count"] >= 0.98 * caught["of"], done.stdout
    assert precision["count"] >= 0.95 * precision["of"], done.stdout
