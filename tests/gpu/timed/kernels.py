"""Each doubles its input. ROUNDS sets how much work `iterate` does on the way."""

import torch
import triton
import triton.language as tl

ROUNDS = 2000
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
