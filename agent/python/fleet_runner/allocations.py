"""Poisons and guards the memory that an op allocates, and weighs what it keeps."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .frameworks import Numpy, PyTorch
from .messages import Misdeed
from .placement import allocate_aligned

GUARD_BYTES = 1024
POISON = 0xFF
# Not the inputs' filler, which an op that overruns both would copy here.
GUARD = 0xA5
# Guarded buffers are kept until the call ends, so an op that allocates in a loop has only its first ones guarded.
MOST_GUARDED = 64
MOST_GUARDED_BYTES = 1 << 30
M_PERTURB = -6
# The sizes of the freed blocks that glibc keeps for a thread, and no fewer than it keeps of each.
CACHED_SIZES = range(24, 1040, 16)
CACHED_BLOCKS = 16

libc = ctypes.CDLL(None)


class HeapUse(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in ("_0", "_1", "_2", "_3", "mapped", "_5", "_6", "used", "_8", "_9")
    )


def fill_heap_cache() -> None:
    """glibc counts the blocks in it as used, so one that fills call by call would look like a leak."""
    libc.malloc.restype = ctypes.c_void_p
    for size in CACHED_SIZES:
        for block in [libc.malloc(size) for _ in range(CACHED_BLOCKS)]:
            libc.free(ctypes.c_void_p(block))


class Allocations:
    """Make it before the op is imported, since that may bind numpy's functions to names of its own."""

    def __init__(self, framework: Numpy, root: str) -> None:
        self._framework, self._root = framework, root
        self._guards: list[tuple[str, Any]] | None = None
        self._guarded_bytes = 0
        self._uses_compiler = False
        if isinstance(framework, PyTorch) and hasattr(sys.modules["torch"], "compile"):
            self._notice_compiling(sys.modules["torch"])
        if type(framework) is Numpy:
            for name in ("empty", "empty_like", "zeros", "zeros_like"):
                setattr(np, name, self._wrap_numpy(getattr(np, name), POISON if "empty" in name else 0))

    @contextlib.contextmanager
    def watch(self) -> Iterator[list[tuple[str, Any]]]:
        """Yields the guard bands, each with a description of the tensor before it."""
        self._guards, self._guarded_bytes = [], 0
        # The C library then fills what it hands out with the complement of the low byte. Drivers are spared that.
        libc.mallopt(M_PERTURB, 0 if self._framework.on_gpu else 0x100)
        try:
            with self._make_torch_mode() or contextlib.nullcontext():
                yield self._guards
        finally:
            libc.mallopt(M_PERTURB, 0)
            self._guards = None

    def scrub(self, sizes: list[int]) -> None:
        """PyTorch hands freed blocks out again, and an extension's next output must not find the right answer there."""
        if isinstance(self._framework, PyTorch) and self._framework.on_gpu:
            for block in [self._framework.allocate_bytes(size) for size in sizes]:
                block.fill_(POISON)

    def weigh(self) -> int | None:
        if isinstance(self._framework, PyTorch) and self._framework.on_gpu:
            gc.collect()
            return self._framework.count_held_bytes()
        if self._framework.on_gpu or type(self._framework) not in (Numpy, PyTorch) or not hasattr(libc, "mallinfo2"):
            return None
        gc.collect()
        fill_heap_cache()
        libc.mallinfo2.restype = HeapUse
        use = libc.mallinfo2()
        return int(use.used + use.mapped)

    def _notice_compiling(self, torch: Any) -> None:
        original = torch.compile

        @functools.wraps(original)
        def compile_and_tell(*arguments: Any, **keywords: Any) -> Any:
            self._uses_compiler = True
            return original(*arguments, **keywords)

        torch.compile = compile_and_tell

    def _add_guard(self, memory: Any, size: int, fill: int, made: Any) -> None:
        memory[:size] = fill
        memory[size:] = GUARD
        if self._guards is not None and len(self._guards) < MOST_GUARDED and self._guarded_bytes < MOST_GUARDED_BYTES:
            self._guarded_bytes += size
            self._guards.append((f"{str(made.dtype).removeprefix('torch.')}{list(made.shape)}", memory[size:]))

    def _wrap_numpy(self, original: Callable[..., Any], fill: int) -> Callable[..., Any]:
        @functools.wraps(original)
        def allocate(*arguments: Any, **keywords: Any) -> Any:
            made = original(*arguments, **keywords)
            if self._guards is None or not sys._getframe(1).f_code.co_filename.startswith(self._root):
                return made
            if type(made) is not np.ndarray or made.dtype.kind not in "fiuc" or made.size == 0:
                return made
            memory = allocate_aligned(made.nbytes + GUARD_BYTES)
            self._add_guard(memory, made.nbytes, fill, made)
            return np.ndarray(made.shape, made.dtype, memory, 0, made.strides)

        return allocate

    def _make_torch_mode(self) -> Any:
        torch: Any = sys.modules.get("torch")
        # torch.compile would have to trace the mode, and would then compile something else than it does for its users.
        if not isinstance(self._framework, PyTorch) or self._uses_compiler:
            return None
        fills = dict.fromkeys([torch.empty, torch.empty_like, torch.Tensor.new_empty], POISON)
        fills |= dict.fromkeys([torch.zeros, torch.zeros_like, torch.Tensor.new_zeros], 0)

        def intercept(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            made = function(*arguments, **(keywords or {}))
            if self._uses_compiler or function not in fills or "out" in (keywords or {}):
                return made
            return self._guard_tensor(torch, made, fills[function])

        return type("Watch", (torch.overrides.TorchFunctionMode,), {"__torch_function__": intercept})()

    def _guard_tensor(self, torch: Any, made: Any, fill: int) -> Any:
        is_plain = type(made) is torch.Tensor and made.layout == torch.strided and made.device.type != "meta"
        if (
            not is_plain
            or made.requires_grad
            or made.numel() == 0
            or (made.device.type == "cpu" and self._framework.on_gpu)
        ):
            return made
        if made.is_cuda and torch.cuda.is_current_stream_capturing():
            return made
        size = made.numel() * made.element_size()
        try:
            made.data_ptr()
            memory = torch.empty(size + GUARD_BYTES, dtype=torch.uint8, device=made.device)
            guarded = memory[:size].view(made.dtype).as_strided(made.shape, made.stride()).detach()
        except RuntimeError:
            return made  # It is a transform's stand-in for a tensor, or of a dtype that cannot be viewed.
        self._add_guard(memory, size, fill, made)
        self._framework.call(lambda: None)  # The op may write it from another stream.
        return guarded


def find_overruns(guards: list[tuple[str, Any]]) -> list[Misdeed]:
    for described, guard in guards:
        if bool((guard != GUARD).any()):
            return [Misdeed(kind="overrun", output="", detail=f"past the end of a {described} that it allocated")]
    return []
