import time

import torch
import triton
import triton.language as tl

BLOCK = 256


@triton.jit
def _double(x, out, limit, stray, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at + stray, 2 * tl.load(x + at, at < limit), at < limit)


@triton.jit
def _spin(flag):
    while tl.load(flag, volatile=True) == 0:
        pass


def _launch(x, limit, stray=0):
    out = torch.zeros_like(x)
    _double[(triton.cdiv(x.numel(), BLOCK),)](x, out, limit, stray, block=BLOCK)
    return out


def sound(x):
    time.sleep(0.05)  # Keeps it on the device while its neighbours fault.
    return _launch(x, x.numel())


def wrong_tail_mask(x):
    return _launch(x, x.numel() // BLOCK * BLOCK)


def illegal_access(x):
    return _launch(x, x.numel(), stray=1 << 40)


def endless(x):
    _spin[(1,)](torch.zeros(1, dtype=torch.int32, device=x.device))
    return 2 * x


def on_the_cpu(x):
    return 2 * x.cpu()


def reference(x):
    return x + x
