"""Calls an op on buffers that held other contents a call ago, as a server does, and on a stream of the caller's."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .gradients import Computed

# About 20 ms, in which the op is sure to have launched its first kernel.
DELAY_CYCLES = 40_000_000


def call_on_decoys(call: Callable[[], Any], tensors: dict[str, Any], decoys: dict[str, Any]) -> Callable[[], None]:
    """Leaves the decoys in the tensors. Returns what puts their own contents back."""
    own = {name: value.copy() if isinstance(value, np.ndarray) else value.clone() for name, value in tensors.items()}
    _fill(tensors, decoys)
    decoys.clear()  # They may take gigabytes.
    call()
    return lambda: _fill(tensors, own)


def call_on_side_stream(compute: Callable[[], Computed], refill: Callable[[], None], stays: bool) -> Computed:
    """The inputs arrive late on that stream, and the outputs are taken from it at once. It `stays` the default one
    for code that may count on that, which then only has to keep from streams of its own."""
    torch: Any = sys.modules["torch"]
    if not torch.cuda.is_initialized():  # Only CUDA and ROCm have a way to hold a stream up.
        refill()
        return compute()
    with torch.cuda.stream(torch.cuda.current_stream() if stays else _side_stream(torch.cuda.current_device())):
        torch.cuda._sleep(DELAY_CYCLES)
        refill()
        computed = compute()
        taken = [(name, each.detach().clone() if torch.is_tensor(each) else each) for name, each in computed.outputs]
        return computed._replace(outputs=taken)


@functools.cache
def _side_stream(device: int) -> Any:
    """cuBLAS keeps a workspace for each stream, so a new one for each call would look like a leak."""
    return sys.modules["torch"].cuda.Stream(device)


def _fill(tensors: dict[str, Any], contents: dict[str, Any]) -> None:
    for name, value in tensors.items():
        if isinstance(value, np.ndarray):
            value[...] = contents[name]
        else:
            value.detach().copy_(contents[name])  # PyTorch counts it as a new version of the tensor.
