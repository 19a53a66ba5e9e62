import numpy as np

from . import tuning


def attend(queries, keys, values, is_causal=False):
    from .streaming import RunningSoftmax

    scores = queries @ keys.T / np.sqrt(queries.shape[1])
    if is_causal:
        rows, columns = np.indices(scores.shape)
        scores = np.where(columns <= rows, scores, tuning.SETTINGS["mask_value"])
    return RunningSoftmax(len(queries)).weigh(scores, values)
