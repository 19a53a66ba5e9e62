import numpy as np

from . import helpers, tuning


class Norm:
    epsilon = 1e-5
    is_centred = False

    def __init__(self, weight, offset=0.0):
        self.weight = weight + offset

    def __call__(self, x):
        if self.is_centred:
            x = x - helpers.row_mean(x)
        return self.weight * x / np.sqrt(helpers.row_mean(x * x) + self.epsilon)


class LayerNorm(Norm):
    is_centred = True


class RmsNorm(Norm):
    epsilon = tuning.SETTINGS["rms_epsilon"]
