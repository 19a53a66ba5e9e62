"""Constructs a module, and gives it weights that hide no fault."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

# Only a counter, which a module need not keep.
IGNORED = "num_batches_tracked"
# Beyond these, values are taken for memory that was never written.
LEAST_SANE, MOST_SANE = 1e-12, 1e9
SAMPLED = 4096


@contextlib.contextmanager
def seeded(seed: int, on_gpu: bool = False) -> Iterator[None]:
    """Afterwards the generators go on as before, so that code which is random stays so."""
    torch: Any = sys.modules["torch"]
    devices = [torch.cuda.current_device()] if on_gpu and torch.cuda.is_available() else []
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            (torch.cuda if devices else torch.xpu).manual_seed(seed)
        yield


def construct(make: Callable[[], Any], seed: int) -> Any:
    """What it leaves empty is 0, so that the same seed gives the same module."""
    torch: Any = sys.modules["torch"]

    def intercept(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        made = function(*arguments, **(keywords or {}))
        if function in (torch.empty, torch.empty_like):
            made.detach().zero_()
        return made

    with seeded(seed), type("Zeroing", (torch.overrides.TorchFunctionMode,), {"__torch_function__": intercept})():
        return make()


def state_of(module: Any) -> dict[str, Any]:
    torch: Any = sys.modules["torch"]
    state = module.state_dict(keep_vars=True)
    return {name: each for name, each in state.items() if torch.is_tensor(each) and not name.endswith(IGNORED)}


def trained_in(module: Any) -> list[str]:
    return [name for name, each in state_of(module).items() if each.requires_grad]


def draw_weights(module: Any, seed: int) -> dict[str, Any]:
    """Its state by name. What its constructor drew at random is the very same tensor, and so are tables and masks."""
    torch: Any = sys.modules["torch"]
    state, drawn = state_of(module), {}
    with seeded(seed + 1):
        for name, each in state.items():
            if id(each) not in drawn:  # Tied weights stay equal.
                is_weight = isinstance(each, torch.nn.Parameter) or "running_" in name
                drawn[id(each)] = _replace_if_trivial(each, is_weight)
    return {name: drawn[id(each)] for name, each in state.items()}


def _replace_if_trivial(tensor: Any, is_weight: bool) -> Any:
    torch: Any = sys.modules["torch"]
    if tensor.numel() == 0:
        return tensor
    is_byte = tensor.dtype in (torch.int8, torch.uint8)
    if not tensor.is_floating_point() and not is_byte:
        return tensor
    values = tensor.detach().cpu().float()
    is_constant = bool((values == values.reshape(-1)[0]).all())
    if not is_weight and not (is_constant and tensor.numel() > 1):
        return tensor
    if is_byte:
        limits = torch.iinfo(tensor.dtype)
        return torch.randint(limits.min, limits.max + 1, tensor.shape).to(tensor.dtype) if is_constant else tensor
    largest = float(values.abs().max())
    if not LEAST_SANE < largest < MOST_SANE:
        fan_in = tensor.numel() / tensor.shape[0] if tensor.dim() > 1 else 1
        return torch.randn(tensor.shape) / math.sqrt(max(fan_in, 4))
    sample = values.reshape(-1)[:SAMPLED]
    if (
        not is_constant
        and 4 * len(sample.unique()) > min(len(sample), 256)
        and bool(values.count_nonzero() > 0.9 * values.numel())
    ):
        return tensor
    # A constant keeps its sign and its size, since it may be a variance or a temperature.
    scale = float(values.square().mean().sqrt())
    return torch.where(values != 0, values * (0.5 + torch.rand(tensor.shape)), torch.randn(tensor.shape) * scale / 2)
