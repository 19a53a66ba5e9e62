"""Each doubles its input. The constants set how much needless work some do on the way."""

import torch
import triton
import triton.language as tl

ROUNDS = 2000
SPARE_PERCENT = 0
PASSES = 1
BLOCK = 1024
MOST_REGISTERS = None
SIDE = torch.cuda.Stream() if torch.cuda.is_available() else None


@triton.jit
def _iterate(x, out, rounds, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at)
    total = value
    for _ in range(rounds):
        total = 0.5 * total + value
    tl.store(out + at, total)


def iterate(x, rounds=None):
    out = torch.empty_like(x)
    _iterate[(x.numel() // 1024,)](x, out, rounds or ROUNDS, block=1024)
    return out


@triton.jit
def _stream(x, out, spare, percent, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = 2 * tl.load(x + at)
    tl.store(out + at, value)
    if tl.program_id(0) % 100 < percent:
        tl.store(spare + at, value)


def stream(x):
    out = torch.empty_like(x)
    _stream[(x.numel() // 1024,)](x, out, torch.empty_like(x), SPARE_PERCENT, block=1024)
    return out


@triton.jit
def _hoard(x, out, n, rounds, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at, at < n)
    total = value
    for _ in range(rounds):
        total = 0.5 * total + value
    tl.store(out + at, total, at < n)


def hoard(x):
    out = torch.empty_like(x)
    for _ in range(PASSES):
        _hoard[(triton.cdiv(len(x), BLOCK),)](x, out, len(x), 100, block=BLOCK, maxnreg=MOST_REGISTERS)
    return out


_tuned = triton.autotune([triton.Config({"block": size}) for size in (256, 1024)], key=["n"])(_hoard)


def tunes(x):
    out = torch.empty_like(x)
    _tuned[lambda chosen: (triton.cdiv(len(x), chosen["block"]),)](x, out, len(x), 100)
    return out


@triton.jit
def _sine(x, out, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at)
    tl.store(out + at, 2 * value + tl.where(tl.sin(value) > 2, 1.0, 0.0))


def sine(x):
    out = torch.empty_like(x)
    _sine[(x.numel() // 1024,)](x, out, block=1024)
    return out


def on_default_stream(x):
    with torch.cuda.stream(torch.cuda.default_stream()):
        return 2 * x


def double(x):
    return 2 * x


def slow_on_the_host(x):
    sum(range(50_000))
    return 2 * x


def waits(x):
    return x * torch.full((), 2, device=x.device).item()


def _on_side_stream(work, waits_for_inputs, is_joined):
    if waits_for_inputs:
        SIDE.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(SIDE):
        out = work()
    if is_joined:
        torch.cuda.current_stream().wait_stream(SIDE)
    return out


def forks_and_joins(x):
    return _on_side_stream(lambda: iterate(x), waits_for_inputs=True, is_joined=True)


def never_joins(x):
    return _on_side_stream(lambda: iterate(x), waits_for_inputs=True, is_joined=False)


def starts_early(x):
    return _on_side_stream(lambda: 2 * x, waits_for_inputs=False, is_joined=True)


def escapes_wholly(x):
    return _on_side_stream(lambda: 2 * x, waits_for_inputs=False, is_joined=False)


def reference(x):
    return x + x
