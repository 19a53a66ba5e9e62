"""The references, which get float64 on the CPU, and the inputs that a shape and a range cannot describe."""

import math

import torch
import torch.nn.functional as F


def unit_rms(x, eps):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt()


def rms_norm(x, weight, eps):
    return unit_rms(x, eps) * weight


def gemma_rms_norm(x, weight, eps):
    return unit_rms(x, eps) * (1 + weight)


def fused_add_rms_norm(x, residual, weight, eps):
    stream = x + residual
    return rms_norm(stream, weight, eps), stream


def layer_norm(x, weight, bias, eps):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def group_norm(x, weight, bias, groups, eps):
    return F.group_norm(x, groups, weight, bias, eps)


def dyt(x, alpha, gamma, beta):
    return gamma * torch.tanh(alpha * x) + beta


def poly_norm(x, weight, bias, eps):
    return weight[0] * unit_rms(x**3, eps) + weight[1] * unit_rms(x**2, eps) + weight[2] * unit_rms(x, eps) + bias


def swiglu(gate, up):
    return F.silu(gate) * up


def fused_gate_up_swiglu(x):
    return swiglu(*x.chunk(2, -1))


def geglu(gate, up):
    return F.gelu(gate, approximate="tanh") * up


def relu_squared(x):
    return x.relu().square()


def softmax(x):
    return x.softmax(-1)


def sparsemax(x):
    """The projection onto the simplex."""
    ranked = x.sort(-1, descending=True).values
    thresholds = (ranked.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1)
    support = (ranked > thresholds).sum(-1, keepdim=True).clamp(min=1)
    return (x - thresholds.gather(-1, support - 1)).relu()


def cross_entropy(logits, targets):
    return F.cross_entropy(logits, targets)


def softcap_cross_entropy(logits, targets, cap):
    return F.cross_entropy(cap * torch.tanh(logits / cap), targets, reduction="none")


def fused_linear_cross_entropy(x, weight, targets):
    return F.cross_entropy(F.linear(x, weight), targets)


def kl_div(log_q, p):
    return F.kl_div(log_q, p, reduction="batchmean")


def jsd(log_q, log_p):
    log_mixture = torch.logaddexp(log_q, log_p) - math.log(2)
    return sum(F.kl_div(log_mixture, each, reduction="batchmean", log_target=True) for each in (log_q, log_p)) / 2


def tvd(p, q):
    return (p - q).abs().sum() / 2 / len(p)


def rotated(x, cos, sin):
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


def rope(q, k, cos, sin):
    return rotated(q, cos, sin), rotated(k, cos, sin)


def qwen2vl_mrope(q, k, cos, sin):
    """Of a head's frequencies, two eighths turn with time, three with height and three with width."""

    def merged(tables):
        eighth = tables.shape[-1] // 8
        sections = tables.split([2 * eighth, 3 * eighth, 3 * eighth], -1)
        return torch.cat([section[axis] for axis, section in enumerate(sections)], -1)[:, None]

    return rope(q, k, merged(cos), merged(sin))


def llama4_rope(q, k, cos, sin):
    """Pairs neighbours, and has the heads after the positions."""
    cos, sin = cos[:, None], sin[:, None]

    def turned(x):
        even, odd = x[..., ::2], x[..., 1::2]
        return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1).flatten(-2)

    return turned(q), turned(k)


def ignore_some_targets(rng, targets):
    """About a quarter, but never the first, since a mean over no rows is NaN."""
    ignored = torch.from_numpy(rng.random(len(targets)) < 0.25)
    ignored[:1] = False
    return {"targets": targets.masked_fill(ignored, -100)}


def distributions(inputs):
    """Takes each generated input as logits. Those named log_* become log-probabilities, and the rest probabilities."""
    logs = {name: logits.double().log_softmax(-1) for name, logits in inputs.items()}
    return {name: each if name.startswith("log_") else each.exp() for name, each in logs.items()}
