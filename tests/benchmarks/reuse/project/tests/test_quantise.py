import json
from pathlib import Path

import numpy as np
from kernels import dequantise, nearest_level, quantise


def test_golden_codes():
    golden = json.loads(Path("data/golden.json").read_text())
    assert quantise(np.array(golden["inputs"]))[0].tolist() == golden["codes"]


def test_round_trip(x):
    assert np.abs(dequantise(*quantise(x, 4)) - x).max() <= np.abs(x).max() / 14


def test_levels():
    levels = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    assert (nearest_level(-levels - 0.1) == -levels).all()
