"""The composites of the group "unseen": in the cell's dtype, or in float32 where a step could overflow."""

import math

import torch
import torch.nn.functional as F


def offset_rms_norm(x, w):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6) * (1.0 + w.float())).to(x.dtype)


def offset_rms_norm_reference(x, w):
    return F.rms_norm(x, w.shape, w + 1, 1e-6)


def group_norm_in_steps(x, w, b):
    groups = x.float().reshape(len(x), 2, -1)
    centred = groups - groups.mean(-1, keepdim=True)
    normal = centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()
    return normal.reshape(x.shape).to(x.dtype) * w[:, None] + b[:, None]


def group_norm_in_steps_reference(x, w, b):
    return F.group_norm(x.contiguous(), 2, w, b, 1e-5)


def modulated_layer_norm(x, scale, shift):
    return F.layer_norm(x, x.shape[-1:], eps=1e-6) * (1.0 + scale) + shift


def modulated_layer_norm_reference(x, scale, shift):
    centred = x - x.mean(-1, keepdim=True)
    return torch.addcmul(shift, centred / (centred.square().mean(-1, keepdim=True) + 1e-6).sqrt(), scale + 1)


def weight_norm_in_steps(v, g):
    wide = v.float()
    return g * (wide * wide.square().sum(-1, keepdim=True).clamp_min(1e-6).rsqrt()).to(v.dtype)


def weight_norm_in_steps_reference(v, g):
    return F.normalize(v, dim=-1, eps=1e-3) * g


def dynamic_tanh(x, w, b):
    return torch.tanh(0.6 * x) * w + b


def dynamic_tanh_reference(x, w, b):
    return torch.addcmul(b, w, (x * 3 / 5).tanh())


def quick_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def quick_gelu_reference(x):
    return F.silu(x * 1.702) / 1.702


def mish_in_steps(x):
    return x * torch.tanh(F.softplus(x))


def mish_in_steps_reference(x):
    return F.mish(x)


def clamped_gated_unit(gate, up):
    gate, up = gate.clamp(max=7.0), up.clamp(-7.0, 7.0)
    return (up + 1.0) * (gate * torch.sigmoid(1.702 * gate))


def clamped_gated_unit_reference(gate, up):
    return F.silu(1.702 * gate.clamp_max(7)) / 1.702 * (1 + up.clip(-7, 7))


def snake(x, alpha):
    wide, rate = x.float(), alpha.float()
    return (wide + torch.sin(rate * wide).square() / rate).to(x.dtype)


def snake_reference(x, alpha):
    sine = (x * alpha).sin()
    return torch.addcdiv(x, sine * sine, alpha)


def focal_loss(x, target):
    p = x.sigmoid()
    missed = p * (1.0 - target) + (1.0 - p) * target
    return 0.25 * missed.square() * F.binary_cross_entropy_with_logits(x, target, reduction="none")


def focal_loss_reference(x, target):
    entropy = -torch.lerp(F.logsigmoid(-x), F.logsigmoid(x), target)
    return torch.lerp(x.sigmoid(), (-x).sigmoid(), target) ** 2 * entropy / 4


def z_loss(x, target):
    wide = x.float()
    total = wide.logsumexp(-1)
    return (total - wide.gather(-1, target[:, None])[:, 0] + 1e-4 * total.square()).to(x.dtype)


def z_loss_reference(x, target):
    return F.cross_entropy(x, target, reduction="none") + (x.logsumexp(-1) / 100) ** 2


def preference_loss(chosen, rejected):
    margin = 0.3 * (chosen - rejected)
    return -0.9 * F.logsigmoid(margin) - 0.1 * F.logsigmoid(-margin)


def preference_loss_reference(chosen, rejected):
    margin = 0.3 * chosen - 0.3 * rejected
    return F.binary_cross_entropy_with_logits(margin, torch.full_like(margin, 0.9), reduction="none")


def entropy_of_logits(x):
    logs = x.float().log_softmax(-1)
    return -(logs.exp() * logs).sum(-1).to(x.dtype)


def entropy_of_logits_reference(x):
    shifted = x - x.amax(-1, keepdim=True).detach()
    return shifted.logsumexp(-1) - torch.linalg.vecdot(x.softmax(-1), shifted)


def dice_loss(x, target):
    p, wanted = x.float().sigmoid(), target.float()
    return (1.0 - (2.0 * (p * wanted).sum(-1) + 1.0) / (p.sum(-1) + wanted.sum(-1) + 1.0)).to(x.dtype)


def dice_loss_reference(x, target):
    p = x.sigmoid()
    return (p + target - 2 * p * target).sum(-1) / ((p + target).sum(-1) + 1)


def offsets(q, k):
    """How far each key lies behind each query."""
    return torch.arange(q.shape[-2], device=q.device)[:, None] - torch.arange(k.shape[-2], device=q.device)


def wide_scores(q, k):
    return q.float() @ k.float().mT * q.shape[-1] ** -0.5


def alibi_attention(q, k, v):
    return (wide_scores(q, k) - 0.0625 * offsets(q, k).abs()).softmax(-1).to(v.dtype) @ v


def alibi_attention_reference(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, attn_mask=offsets(q, k).abs().to(q.dtype) / -16)


def windowed_attention(q, k, v):
    behind = offsets(q, k)
    scores = wide_scores(q, k).masked_fill((behind < 0) | (behind >= 24), -math.inf)
    return (scores.softmax(-1) @ v.float()).to(v.dtype)


def windowed_attention_reference(q, k, v):
    seen = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril().triu(-23)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=seen)


def capped_grouped_attention(q, k, v):
    scores = 20.0 * torch.tanh(wide_scores(q, k.repeat_interleave(2, 1)) / 20.0)
    return scores.softmax(-1).to(v.dtype) @ v.repeat_interleave(2, 1)


def capped_grouped_attention_reference(q, k, v):
    scores = torch.einsum("bgrqd,bgkd->bgrqk", q.unflatten(1, (2, 2)), k) / (20 * math.sqrt(q.shape[-1]))
    return torch.einsum("bgrqk,bgkd->bgrqd", (scores.tanh() * 20).softmax(-1), v).flatten(1, 2)


def merged_attention_states(a, b, a_weight, b_weight):
    """The weights are logarithms."""
    top = torch.maximum(a_weight, b_weight).detach()
    first, second = (a_weight - top).exp(), (b_weight - top).exp()
    total = first + second
    return a * (first / total) + b * (second / total), top + total.log()


def merged_attention_states_reference(a, b, a_weight, b_weight):
    gap = a_weight - b_weight
    return a * gap.sigmoid() + b * (-gap).sigmoid(), torch.logaddexp(a_weight, b_weight)


def soft_mixture(logits, outputs):
    return (logits.float().softmax(-1).to(outputs.dtype)[..., None] * outputs).sum(1)


def soft_mixture_reference(logits, outputs):
    return torch.einsum("te,ted->td", logits.softmax(-1), outputs)


def balance_loss(logits):
    load = logits.float().softmax(-1).mean(0)
    return (logits.shape[1] * load.square().sum()).to(logits.dtype), load.to(logits.dtype)


def balance_loss_reference(logits):
    load = logits.log_softmax(-1).exp().sum(0) / len(logits)
    return torch.dot(load, load) * len(load), load


def quantise_unsigned(x):
    wide = x.float()
    low = wide.amin(-1, keepdim=True)
    step = (wide.amax(-1, keepdim=True) - low).clamp_min(0.1) / 255.0
    return ((wide - low) / step).round().clamp(0, 255).to(torch.uint8), step.to(x.dtype)


def quantise_unsigned_reference(x):
    lifted = x - x.amin(-1, keepdim=True)
    span = lifted.amax(-1, keepdim=True).clamp_min(0.1)
    return (lifted / span * 255).round().to(torch.uint8), span / 255


def adam_step(weights, gradient, mean, deviation):
    """The second moment is stored as its root, which float16 can hold."""
    wide = gradient.float()
    first = 0.9 * mean.float() + 0.1 * wide
    root = (0.95 * deviation.float().square() + 0.05 * wide.square()).sqrt()
    stepped = 0.99 * weights.float() - 0.1 * first / (root + 1e-6)
    return tuple(each.to(weights.dtype) for each in (stepped, first, root))


def adam_step_reference(weights, gradient, mean, deviation):
    first = mean.lerp(gradient, 0.1)
    root = torch.hypot(math.sqrt(0.95) * deviation, math.sqrt(0.05) * gradient)
    return (weights - weights / 100).addcdiv(first, root + 1e-6, value=-0.1), first, root


def clipped_gradient(x):
    length = torch.linalg.vector_norm(x.float(), dim=-1, keepdim=True)
    return (x.float() * (5.0 / (length + 1e-6)).clamp(max=1.0)).to(x.dtype)


def clipped_gradient_reference(x):
    return 5 * x / (x.norm(dim=-1, keepdim=True) + 1e-6).clamp_min(5)


def gru_cell(inputs, hidden, state):
    reset, update = torch.sigmoid(inputs[0] + hidden[0]), torch.sigmoid(inputs[1] + hidden[1])
    return (1.0 - update) * torch.tanh(inputs[2] + reset * hidden[2]) + update * state


def gru_cell_reference(inputs, hidden, state):
    reset, update = (inputs[:2] + hidden[:2]).sigmoid()
    return inputs[2].addcmul(reset, hidden[2]).tanh().lerp(state, update)


def decaying_average(x, decay):
    state, states = 0.0, []
    for value, kept in zip(x.float().unbind(1), decay.float().unbind(1), strict=True):
        state = kept * state + (1.0 - kept) * value
        states.append(state)
    return torch.stack(states, 1).to(x.dtype)


def decaying_average_reference(x, decay):
    logs = decay.log().cumsum(1)
    weights = (logs[:, :, None] - logs[:, None, :]).tril().exp().tril()
    return torch.einsum("bts,bs->bt", weights, x - decay * x)


def root_mean_square_distance(x, y):
    return ((x.float() - y.float()).square().mean(-1) + 1e-6).sqrt().to(x.dtype)


def root_mean_square_distance_reference(x, y):
    return (F.mse_loss(x, y, reduction="none").sum(-1) / x.shape[-1] + 1e-6) ** 0.5
