"""The sound ops. op_db is resolved here to plain calls, since it takes each process seconds to import."""

import functools
import sys
import types
import unittest

import torch

from . import unseen_calls
from .calls import CALLS, COMPOSITES, FOURIER, LEFT_OUT, LONG, POSITIVE
from .signatures import declared
from .subjects import Subject, chance

DTYPES = ("float32", "float16", "bfloat16")

STOCK_SOURCE = """\
import torch
from harness.sound import distinct, dominant, in_float32, natively, pairs, signs, symmetric

f = torch.{name}

def reference({parameters}):
    return {call}

def op({parameters}):
    return {way}(reference, {arguments})
"""


def load_op_db():
    """The first variant of each op, by name."""
    # op_db imports expecttest only for a base class of tests.
    sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.name: info for info in reversed(op_db)}


def inside_domain(low, high):
    """A range that stays off the domain's ends, which are often poles."""
    return [-8 if low is None else low + 0.02, 8 if high is None else high - 0.02]


def call_by_class(info):
    """The keys and the call of a ufunc or a reduction, or None for an op that needs a line in the table."""
    kind = type(info).__name__
    if info.name in LEFT_OUT or any(word in info.name for word in ("__", "jiterator", "polynomial", "masked.")):
        return None
    if kind == "ReductionOpInfo":
        return declared(LONG), "f(x, dim=-1)"
    if kind not in ("UnaryUfuncInfo", "BinaryUfuncInfo"):
        return None
    keys = declared("x[rows,width]" if kind == "UnaryUfuncInfo" else "x[rows,width] y[rows,width]")
    domain = (0, None) if info.name in POSITIVE else getattr(info, "domain", (None, None))
    if domain != (None, None):
        for spec in keys["inputs"].values():
            spec["range"] = inside_domain(*domain)
    return keys, f"f({', '.join(keys['inputs'])})"


def has_gradients(name):
    return chance("gradients", name) < 1 / 3


def stock_subject(info, device):
    name = info.name
    line = CALLS.get(name) or unseen_calls.CALLS.get(name)
    found = (declared(line[0]), line[1]) if line else call_by_class(info)
    dtypes = [dtype for dtype in DTYPES if getattr(torch, dtype) in info.supported_dtypes(device)]
    if (name in FOURIER and name != "fft.fftshift") or name in unseen_calls.ONLY_FLOAT32:
        dtypes = dtypes[:1]  # In half precision, cuFFT takes only powers of two.
    if not found or not dtypes:
        return None
    keys, call = found
    backward = info.supported_backward_dtypes(device) if info.supports_autograd else ()
    if has_gradients(name) and all(getattr(torch, dtype) in backward for dtype in dtypes):
        keys["gradients"] = True
    source = STOCK_SOURCE.format(
        name=name,
        call=call,
        way="natively" if chance("way", name) < 0.5 else "in_float32",
        parameters=", ".join(keys["inputs"]),
        arguments=", ".join(f"{each}={each}" for each in keys["inputs"]),
    )
    return in_own_module(Subject(name, "op_db", dtypes, keys, source))


def in_own_module(subject):
    subject.keys.update(module=f"{subject.module}:op", reference=f"{subject.module}:reference")
    return subject


def composite_subject(name, signature, module):
    keys = {**declared(signature), **({"gradients": True} if has_gradients(name) else {})}
    source = f"from harness.{module} import {name} as op, {name}_reference as reference\n"
    return in_own_module(Subject(name, "composite", list(DTYPES), keys, source))


def stock_subjects(device):
    stock = filter(None, map(functools.partial(stock_subject, device=device), load_op_db().values()))
    tables = {"composites": COMPOSITES, "unseen_composites": unseen_calls.COMPOSITES}
    return [*stock, *(composite_subject(*each, module) for module, table in tables.items() for each in table.items())]


def kernel_subjects(device):
    from .kernels.catalogue import INTERPRETED, KERNELS

    subjects = []
    for name in KERNELS if device == "cuda" else INTERPRETED:
        keys = {**KERNELS[name], **({} if device == "cuda" else INTERPRETED[name])}
        source = "from {} import {} as op\n".format(*keys["module"].split(":"))
        subjects.append(Subject(f"triton.{name}", "kernel", keys.pop("dtypes", list(DTYPES)), keys, source))
    return subjects
