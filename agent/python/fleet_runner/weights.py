"""Constructs a module, and gives it weights that hide no fault."""

from __future__ import annotations

import contextlib
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

# Only a counter, which a module need not keep.
IGNORED = "num_batches_tracked"
# Beyond these, values are taken for memory that was never written.
LEAST_SANE, MOST_SANE = 1e-12, 1e9
SAMPLED = 4096
INDICES = re.compile(r"idx|index|indices|ids$|table|mask")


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


def dtype_for(name: str, tensor: Any, dtype: str) -> Any:
    """What it has in a module that computes in `dtype`. Frequencies and other short tables stay as they are."""
    torch: Any = sys.modules["torch"]
    usual = {each: getattr(torch, each) for each in ("float64", "float32", "float16", "bfloat16")}
    is_table = tensor.dim() < 2 and not _is_weight(name, tensor) and not is_constant(tensor)
    if tensor.dtype not in usual.values() or dtype not in usual or (is_table and dtype != "float64"):
        return tensor.dtype
    return usual[dtype]


def draw_weights(module: Any, seed: int, dtype: str) -> tuple[dict[str, Any], set[str]]:
    """Its state by name, each in its own dtype. Also names those that are not as its constructor made them."""
    torch: Any = sys.modules["torch"]
    state, drawn, replaced = state_of(module), {}, set()
    with seeded(seed + 1):
        for name, each in state.items():
            if id(each) not in drawn:  # Tied weights stay equal.
                real = (torch.view_as_real(each) if each.is_complex() else each).detach().cpu()
                draw = _draw_floats if real.is_floating_point() else _draw_integers
                values = draw(name, real, _is_weight(name, each)) if real.numel() > 0 else None
                drawn[id(each)] = values, real
            if drawn[id(each)][0] is not None:
                replaced.add(name)
    chosen = {name: drawn[id(each)][name not in replaced] for name, each in state.items()}
    dtypes = {
        name: chosen[name].dtype if each.is_complex() else dtype_for(name, each, dtype) for name, each in state.items()
    }
    return {name: each.to(dtypes[name], copy=True) for name, each in chosen.items()}, replaced


def _is_weight(name: str, tensor: Any) -> bool:
    return isinstance(tensor, sys.modules["torch"].nn.Parameter) or "running_" in name


def is_constant(tensor: Any) -> bool:
    values = tensor.detach().reshape(-1)
    values = values.float() if values.element_size() == 1 else values
    return len(values) > 1 and bool((values == values[0]).all())


def _draw_integers(name: str, tensor: Any, _is_trained: bool) -> Any:
    """Bytes, and matrices of words, are quantised weights. Any other integer may be an index or a counter."""
    torch: Any = sys.modules["torch"]
    holds_codes = tensor.element_size() == 1 or (tensor.element_size() <= 4 and tensor.dim() > 1)
    if tensor.dtype == torch.bool or not holds_codes or INDICES.search(name) or not is_constant(tensor):
        return None
    limits = torch.iinfo(tensor.dtype)
    return torch.randint(limits.min, limits.max + 1, tensor.shape).to(tensor.dtype)


def _draw_floats(_name: str, tensor: Any, is_weight: bool) -> Any:
    """Nothing where they are random already, or are a table or a mask."""
    torch: Any = sys.modules["torch"]
    values = tensor.float()
    if not is_weight and not is_constant(values):
        return None
    if not LEAST_SANE < float(values.abs().max()) < MOST_SANE:
        fan_in = tensor.numel() / tensor.shape[0] if tensor.dim() > 1 else 1
        return torch.randn(tensor.shape) / math.sqrt(max(fan_in, 4))
    sample = values.reshape(-1)[:SAMPLED]
    is_varied = len(sample.unique()) > max(min(len(sample), 256) // 4, 1)
    if is_varied and values.count_nonzero() > 0.9 * values.numel():
        return None
    # A constant keeps its sign and its size, since it may be a variance or a temperature.
    scale = float(values.square().mean().sqrt())
    return torch.where(values != 0, values * (0.5 + torch.rand(tensor.shape)), torch.randn(tensor.shape) * scale / 2)
