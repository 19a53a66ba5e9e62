import numpy as np

from .helpers import in_double, log_softmax, row_mean, row_sum
from .tuning import SETTINGS

REDUCTIONS = {"sum": lambda losses, _: losses.sum(), "mean": lambda losses, count: losses.sum() / count}


@in_double
def cross_entropy(logits, targets, smoothing=0.0, reduction="mean"):
    kept = targets != SETTINGS["ignore_index"]
    logs = log_softmax(logits[kept])
    picked = logs[np.arange(len(logs)), targets[kept]]
    return REDUCTIONS[reduction](-(1 - smoothing) * picked - smoothing * row_mean(logs)[:, 0], kept.sum())


def kl_divergence(logits, others):
    logs = log_softmax(logits)
    return row_sum(np.exp(logs) * (logs - log_softmax(others)))[:, 0]


def huber(x, y, delta=1.0):
    error = np.abs(x - y)
    return np.where(error <= delta, 0.5 * error**2, delta * (error - 0.5 * delta))
