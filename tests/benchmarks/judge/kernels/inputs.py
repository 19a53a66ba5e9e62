"""Inputs that a shape and a range cannot describe."""


def ignore_some_targets(rng, targets):
    """About a quarter, but never the first, since a mean over no rows is NaN."""
    targets = targets.copy()
    targets[1:][rng.random(len(targets[1:])) < 0.25] = -100
    return {"targets": targets}
