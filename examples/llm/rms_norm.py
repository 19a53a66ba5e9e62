"""RMSNorm as a module, with its backward pass.

The faulty one's backward pass forgets the weight, which cannot be seen while that is still all ones.
"""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def _forward(x: tl.tensor, weight: tl.tensor, out: tl.tensor, width: int, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(x + at, inside, other=0.0).to(tl.float32)
    normed = row * tl.rsqrt(tl.sum(row * row, 0) / width + 1e-6)
    tl.store(out + at, normed * tl.load(weight + column, inside).to(tl.float32), inside)


@triton.jit
def _backward(
    x: tl.tensor,
    weight: tl.tensor,
    given: tl.tensor,
    to_x: tl.tensor,
    to_weight: tl.tensor,
    width: int,
    block: tl.constexpr,
    fault: tl.constexpr,
) -> None:
    column = tl.arange(0, block)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(x + at, inside, other=0.0).to(tl.float32)
    incoming = tl.load(given + at, inside, other=0.0).to(tl.float32)
    factor = tl.rsqrt(tl.sum(row * row, 0) / width + 1e-6)
    normed = row * factor
    weighed = incoming if fault else incoming * tl.load(weight + column, inside, other=0.0).to(tl.float32)
    tl.store(to_x + at, factor * (weighed - normed * tl.sum(weighed * normed, 0) / width), inside)
    tl.store(to_weight + at, incoming * normed, inside)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, fault: bool) -> torch.Tensor:
        x = x.contiguous()
        context.save_for_backward(x, weight)
        context.fault, out = fault, torch.empty_like(x)
        _forward[(len(x),)](x, weight, out, len(weight), triton.next_power_of_2(len(weight)))
        return out

    @staticmethod
    def backward(context: Any, given: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight = context.saved_tensors
        to_x, to_weight = torch.empty_like(x), torch.empty_like(x, dtype=torch.float32)
        block = triton.next_power_of_2(len(weight))
        _backward[(len(x),)](x, weight, given.contiguous(), to_x, to_weight, len(weight), block, context.fault)
        return to_x, to_weight.sum(0).to(weight.dtype), None


class RMSNorm(torch.nn.Module):
    fault = False

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _Normalise.apply(x, self.weight, self.fault)


class FaultyRMSNorm(RMSNorm):
    fault = True


faulty = FaultyRMSNorm
