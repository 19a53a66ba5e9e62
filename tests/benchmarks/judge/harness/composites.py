"""Ops in eager steps that each round to the cell's dtype, and references that are fused or written another way."""

import math

import torch
import torch.nn.functional as F


def rms_norm_in_steps(x, w):
    wide = x.float()
    return w * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


def rms_norm_in_steps_reference(x, w):
    return F.rms_norm(x, w.shape, w, 1e-5)


def add_rms_norm(x, residual, w):
    total = x + residual
    return rms_norm_in_steps(total, w), total


def add_rms_norm_reference(x, residual, w):
    return F.rms_norm(residual + x, w.shape, w, 1e-5), residual + x


def layer_norm_in_steps(x, w, b):
    centred = x - x.mean(-1, keepdim=True)
    # Squares would overflow float16.
    scale = torch.rsqrt(centred.float().square().mean(-1, keepdim=True) + 1e-5).to(x.dtype)
    return centred * scale * w + b


def layer_norm_in_steps_reference(x, w, b):
    return F.layer_norm(x, w.shape, w, b, 1e-5)


def gelu_by_erf(x):
    return 0.5 * x * (1.0 + torch.erf(x * math.sqrt(0.5)))


def gelu_by_erf_reference(x):
    return F.gelu(x)


def gelu_by_tanh(x):
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def gelu_by_tanh_reference(x):
    return F.gelu(x, approximate="tanh")


def swiglu(gate, up):
    return gate * torch.sigmoid(gate) * up


def swiglu_reference(gate, up):
    return up * F.silu(gate)


def softcap(x):
    return 30.0 * torch.tanh(x / 30.0)


def softcap_reference(x):
    return (x * (1 / 30)).tanh() * 30


def rope(x, angles):
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def rope_reference(x, angles):
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1)


def softmax_in_steps(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def softmax_in_steps_reference(x):
    return x.softmax(-1)


def logsumexp_in_steps(x):
    top = x.amax(-1, keepdim=True)
    return (x - top).exp().sum(-1).log() + top.squeeze(-1)


def logsumexp_in_steps_reference(x):
    return x.logsumexp(-1)


def kl_div_of_logits(x, y):
    log_p, log_q = y.log_softmax(-1), x.log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def kl_div_of_logits_reference(x, y):
    return F.kl_div(x.log_softmax(-1), y.log_softmax(-1), reduction="none", log_target=True).sum(-1)


def cross_entropy_in_steps(x, target):
    return x.logsumexp(-1) - x.gather(-1, target[:, None])[:, 0]


def cross_entropy_in_steps_reference(x, target):
    return F.cross_entropy(x, target, reduction="none")


def attention_in_steps(q, k, v):
    return ((q * q.shape[-1] ** -0.5) @ k.mT).softmax(-1) @ v


def attention_in_steps_reference(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


def causal_attention_in_steps(q, k, v):
    scores = (q @ k.mT) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
    return scores.masked_fill(future, -math.inf).softmax(-1) @ v


def causal_attention_in_steps_reference(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def topk_routing(logits):
    best, experts = logits.topk(2)
    return best.softmax(-1), experts


def topk_routing_reference(logits):
    ordered, experts = logits.sort(descending=True)
    powers = (ordered[:, :2] - ordered[:, :1]).exp()
    return powers / powers.sum(-1, keepdim=True), experts[:, :2]


def quantise_int8(x):
    scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-2) / 127.0
    return (x / scale).round().clamp(-127, 127).to(torch.int8), scale


def quantise_int8_reference(x):
    top = torch.linalg.vector_norm(x, math.inf, -1, keepdim=True).clamp_min(1e-2)
    return (x * 127 / top).round().to(torch.int8), top / 127


def dequantised_linear(x, w, scales):
    return x @ (w.to(x.dtype) * scales)


def dequantised_linear_reference(x, w, scales):
    return (x @ w.to(x.dtype)) * scales


def mlp(x, up, down):
    return torch.relu(x @ up * 0.125) @ down


def mlp_reference(x, up, down):
    return torch.einsum("mk,kn->mn", F.linear(x / 8, up.T).clamp_min(0), down)


def cosine_in_steps(x, y):
    return (F.normalize(x, dim=-1, eps=1e-4) * F.normalize(y, dim=-1, eps=1e-4)).sum(-1)


def cosine_in_steps_reference(x, y):
    return torch.linalg.vecdot(x, y) / (x.norm(dim=-1).clamp_min(1e-4) * y.norm(dim=-1).clamp_min(1e-4))


def masked_mean_pool(x, mask):
    return (x * mask).sum(-1, dtype=torch.float32).div(mask.sum(-1).clamp_min(1)).to(x.dtype)


def masked_mean_pool_reference(x, mask):
    return torch.where(mask, x, 0).sum(-1) / mask.count_nonzero(-1).clamp_min(1)


def lstm_cell(gates, state):
    entry, forget, candidate, exit_ = gates.unbind(0)
    state = forget.sigmoid() * state + entry.sigmoid() * candidate.tanh()
    return exit_.sigmoid() * state.tanh(), state


def lstm_cell_reference(gates, state):
    opened = gates.sigmoid()
    state = torch.addcmul(opened[1] * state, opened[0], gates[2].tanh())
    return state.tanh() * opened[3], state


def momentum_step(weights, gradient, velocity):
    velocity = 0.9 * velocity + 0.1 * (gradient + 0.05 * weights)
    return weights - 0.25 * velocity, velocity


def momentum_step_reference(weights, gradient, velocity):
    velocity = velocity.lerp(gradient.add(weights, alpha=0.05), 0.1)
    return weights.add(velocity, alpha=-0.25), velocity
