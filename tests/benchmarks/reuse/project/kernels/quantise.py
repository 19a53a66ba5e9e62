import numpy as np

from .tuning import DATA

LIMITS = {bits: 2 ** (bits - 1) - 1 for bits in (4, 8)}


def quantise(x, bits=8):
    scale = np.abs(x).max(-1, keepdims=True) / LIMITS[bits]
    return np.rint(x / scale), scale


def dequantise(codes, scale):
    return codes * scale


def nearest_level(x):
    levels = np.loadtxt(DATA / "levels.csv", delimiter=",")
    return np.sign(x) * levels[np.abs(np.abs(x)[..., None] - levels).argmin(-1)]
