import numpy as np

from .tuning import SETTINGS

_angles = {}


def angles(length, half):
    if (length, half) not in _angles:
        _angles[length, half] = np.outer(np.arange(length), SETTINGS["rope_base"] ** (-np.arange(half) / half))
    return _angles[length, half]


def rotate(x):
    first, second = np.split(x, 2, axis=1)
    cosine, sine = np.cos(angles(*first.shape)), np.sin(angles(*first.shape))
    return np.hstack([first * cosine - second * sine, first * sine + second * cosine])
