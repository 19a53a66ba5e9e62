"""What each op is to compute, in plain PyTorch. They are given float64, and packed inputs as their values."""

import torch
from torch import Tensor


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    weights = (torch.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5).softmax(-1)
    return torch.einsum("hqk,khd->qhd", weights, v)


def paged_attention(q: Tensor, keys: Tensor, values: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    def read(cache: Tensor, sequence: int) -> Tensor:
        return cache[table[sequence]].flatten(0, 1)[: lengths[sequence]]

    return torch.cat([_attend(q[i : i + 1], read(keys, i), read(values, i)) for i in range(len(q))])


def varlen_attention(q: Tensor, k: Tensor, v: Tensor, cu_seqlens: Tensor, longest: int) -> Tensor:
    spans = map(slice, cu_seqlens[:-1].tolist(), cu_seqlens[1:].tolist())
    return torch.cat([_attend(q[span], k[span], v[span]) for span in spans])


def block_fp8(x: Tensor) -> tuple[Tensor, Tensor]:
    """The codes need not be rounded."""
    scales = torch.stack([block.abs().amax(1) for block in x.split(128, 1)], 1).clamp(min=1e-30) / 448
    return x / scales.repeat_interleave(128, 1)[:, : x.shape[1]], scales


def nvfp4(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    overall = x.abs().amax().clamp(min=1e-20) / (6 * 448)
    scales = (x.unflatten(1, (-1, 16)).abs().amax(2) / (6 * overall)).clamp(2**-6, 448).to(torch.float8_e4m3fn)
    return (x / (scales.to(x.dtype) * overall).repeat_interleave(16, 1)).clamp(-6, 6), scales, overall


def int4_gemm(x: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
    return x @ (weights * scales.repeat_interleave(64, 1)).T


def moe_routing(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    top, experts = logits.topk(k)
    return top.softmax(1), experts


def dropout(x: Tensor, p: float) -> Tensor:
    return torch.nn.functional.dropout(x, p)


def top_p(probabilities: Tensor, p: float) -> Tensor:
    ordered, tokens = probabilities.sort(descending=True)
    nucleus = ordered * (ordered.cumsum(1) - ordered < p)
    return tokens.gather(1, nucleus.multinomial(1))[:, 0]


class RMSNorm(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * self.weight
