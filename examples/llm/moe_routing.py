"""Picks each token's k experts and weighs them. They come in the experts' order, not in that of their weights.

The faulty one strikes out each logit that equals the one it has picked, and so passes over experts that tie.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _route(
    logits: tl.tensor,
    weights: tl.tensor,
    chosen: tl.tensor,
    tokens: int,
    experts: int,
    k: tl.constexpr,
    width: tl.constexpr,
    fault: tl.constexpr,
) -> None:
    token = (tl.program_id(0) * 32 + tl.arange(0, 32))[:, None]
    expert = tl.arange(0, width)[None, :]
    inside = (token < tokens) & (expert < experts)
    scores = tl.load(logits + token * experts + expert, inside, other=-float("inf")).to(tl.float32)
    left, is_picked = scores, tl.zeros([32, width], tl.int1)
    for _ in tl.static_range(k):
        is_best = expert == tl.argmax(left, 1)[:, None]
        is_picked |= is_best
        left = tl.where(left == tl.max(left, 1)[:, None] if fault else is_best, -float("inf"), left)
    powers = tl.where(is_picked, tl.exp(scores - tl.max(scores, 1)[:, None]), 0.0)
    at = token * k + tl.cumsum(is_picked.to(tl.int32), 1) - 1
    tl.store(weights + at, powers / tl.sum(powers, 1)[:, None], is_picked & inside)
    tl.store(chosen + at, expert, is_picked & inside)


def moe_routing(logits: torch.Tensor, k: int, fault: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    tokens, experts = logits.shape
    weights, chosen = logits.new_empty(tokens, k), logits.new_empty(tokens, k, dtype=torch.int32)
    width = triton.next_power_of_2(experts)
    _route[(triton.cdiv(tokens, 32),)](logits.contiguous(), weights, chosen, tokens, experts, k, width, fault)
    return weights, chosen


faulty = functools.partial(moe_routing, fault=True)
