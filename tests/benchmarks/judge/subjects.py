"""An op of the corpus, and the cells that are made of it."""

import hashlib
from typing import NamedTuple

from . import unseen_calls

HALVES = ("tuning", "held-out", "unseen")

# Ops whose names hold one of these are variants of one another. The first that fits counts.
FAMILIES = (
    *("attention", "softm", "logsumexp", "logaddexp", "layer_norm", "rms_norm", "cross_entropy", "kl_div", "gelu"),
    *("rope", "conv", "avg_pool", "max_pool", "fft", "scatter", "cumsum", "topk", "sort", "median", "cosine"),
    *("bessel", "polynomial", "polygamma", "igamma", "embedding", "matmul", "quantise", "swiglu", "cholesky"),
    "silu",
)
ALIASES = {
    **dict.fromkeys(("mm", "bmm", "addmm", "addbmm", "baddbmm", "linear"), "matmul"),
    **{"true_divide": "div", "rsub": "sub", "vdot": "dot", "sgn": "sign", "gemv": "mv", "addmv": "mv"},
    **{"route_top_k": "topk", "column_mean": "mean", "var_mean": "var", "std_mean": "std"},
    **{"nansum": "sum", "nanmean": "mean"},
}


def chance(*keys):
    """A number in [0, 1) that depends on nothing but the keys."""
    return int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:6], "big") / 2**48


def half_of(name):
    if name in unseen_calls.CALLS or name in unseen_calls.COMPOSITES:
        return "unseen"
    plain = name.rpartition(".")[2]
    family = next((each for each in FAMILIES if each in plain), ALIASES.get(plain, plain))
    return HALVES[chance("half", family) < 0.5]


class Subject(NamedTuple):
    name: str
    origin: str  # op_db, composite or kernel
    dtypes: list
    keys: dict  # Of its [[ops]] entry.
    source: str  # Of a module that defines `op`.

    @property
    def module(self):
        return "cells." + self.name.replace(".", "_")


class Cell(NamedTuple):
    subject: Subject
    dtype: str
    mutation: str = ""
    kind: str = ""
    in_backward: bool = False

    @property
    def name(self):
        return "-".join(filter(None, (self.subject.name, self.dtype, self.mutation)))
