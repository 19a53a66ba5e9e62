"""The references, as a user would write them. They get float64 on the CPU."""

import torch
import torch.nn.functional as F


def softmax(x):
    return x.softmax(-1)


def softcap_softmax(x, cap):
    return softcap(x, cap).softmax(-1)


def log_softmax(x):
    return x.log_softmax(-1)


def logsumexp(x):
    return x.logsumexp(-1)


def layer_norm(x, weight, bias, eps):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def rms_norm(x, weight, eps):
    return weight * x / (x.square().mean(-1, keepdim=True) + eps).sqrt()


def add_rms_norm(x, residual, weight, eps):
    stream = x + residual
    return rms_norm(stream, weight, eps), stream


def matmul(a, b):
    return a @ b


def linear_gelu(x, weight, bias):
    return gelu(F.linear(x, weight, bias))


def gemv(a, x):
    return a @ x


def total(x):
    return x.sum()


def column_mean(x):
    return x.mean(0)


def scatter_add(base, index, source):
    return base.index_add(0, index, source)


def embedding(table, index):
    return F.embedding(index, table)


def cumsum(x):
    return x.cumsum(-1)


def linear_recurrence(decay, x):
    states = [x.new_zeros(len(x))]
    for kept, added in zip(decay.unbind(1), x.unbind(1)):
        states.append(kept * states[-1] + added)
    return torch.stack(states, 1)[:, 1:]


def gelu(x):
    return F.gelu(x, approximate="tanh")


def softcap(x, cap):
    return cap * torch.tanh(x / cap)


def silu(x):
    return F.silu(x)


def swiglu(gate, up):
    return F.silu(gate) * up


def rope(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos.repeat(1, 2)[:, None] + torch.cat([-high, low], -1) * sin.repeat(1, 2)[:, None]


def rope_at_positions(x, positions, frequencies):
    angles = positions[:, None] * frequencies
    return rope(x, angles.cos(), angles.sin())


def cross_entropy(logits, targets):
    return F.cross_entropy(logits, targets, reduction="none")


def mean_cross_entropy(logits, targets):
    return F.cross_entropy(logits, targets)


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


def causal_attention(q, k, v):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v


def decode_attention(q, k, v, lengths):
    y = torch.empty_like(q)
    for sequence, length in enumerate(lengths.tolist()):
        scores = torch.einsum("hd,hsd->hs", q[sequence], k[sequence, :, :length]) / q.shape[-1] ** 0.5
        y[sequence] = torch.einsum("hs,hsd->hd", scores.softmax(-1), v[sequence, :, :length])
    return y


def argmax(x):
    return x.argmax(-1)


def route_top_k(logits, k):
    best, choices = logits.topk(k)
    return best.softmax(-1), choices


def quantise_rows(x):
    scales = x.abs().amax(-1).clamp(min=1e-10) / 127
    return (x / scales[:, None]).round().to(torch.int8), scales
