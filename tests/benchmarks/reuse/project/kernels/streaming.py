"""Imported only when attention first runs."""

import numpy as np

from .helpers import blocks

START = -1e20


class RunningSoftmax:
    def __init__(self, rows):
        self.peak, self.total = np.full((rows, 1), START), 0

    def weigh(self, scores, values):
        out = 0
        for block in blocks(scores.shape[1]):
            peak = np.maximum(self.peak, scores[:, block].max(1, keepdims=True))
            weights, decay = np.exp(scores[:, block] - peak), np.exp(self.peak - peak)
            self.total = self.total * decay + weights.sum(1, keepdims=True)
            out = out * decay + weights @ values[block]
            self.peak = peak
        return out / self.total
