"""Inputs that a shape and a range cannot describe."""

import torch


def ignore_some_targets(rng, targets):
    """About a quarter, but never the first, since a mean over no rows is NaN."""
    ignored = torch.from_numpy(rng.random(len(targets)) < 0.25)
    ignored[:1] = False
    return {"targets": targets.masked_fill(ignored, -100)}
