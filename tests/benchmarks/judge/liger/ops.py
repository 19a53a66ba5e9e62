"""Calls of Liger's autograd functions, with its defaults.

Several of them overwrite an input or the incoming gradient to save memory. Each of those has a second form here that
does not, so that its values are judged too.
"""

import torch
from liger_kernel import ops as liger


def copy(x):
    return x.clone(memory_format=torch.contiguous_format)


def on_copies(rotary):
    """Gives a rotary embedding copies of q and k, and in the backward pass, of their gradients."""

    def call(q, k, cos, sin):
        outputs = rotary(copy(q), copy(k), cos, sin)
        for each in outputs:
            if each.requires_grad:
                each.register_hook(copy)
        return outputs

    return call


def rms_norm(x, weight, eps):
    return liger.LigerRMSNormFunction.apply(x, weight, eps)


def rms_norm_out_of_place(x, weight, eps):
    return liger.LigerRMSNormFunction.apply(x, weight, eps, 0.0, "llama", False)


def gemma_rms_norm(x, weight, eps):
    return liger.LigerRMSNormFunction.apply(x, weight, eps, 1.0, "gemma", False)


def fused_add_rms_norm(x, residual, weight, eps):
    return liger.LigerFusedAddRMSNormFunction.apply(x, residual, weight, eps)


def layer_norm(x, weight, bias, eps):
    return liger.LigerLayerNormFunction.apply(x, weight, bias, eps)


def group_norm(x, weight, bias, groups, eps):
    return liger.LigerGroupNormFunction.apply(x, weight, bias, x.shape[1], groups, eps)


def dyt(x, alpha, gamma, beta):
    return liger.LigerDyTFunction.apply(x, alpha, gamma, beta)


def poly_norm(x, weight, bias, eps):
    return liger.LigerPolyNormFunction.apply(x, weight, bias, eps)


def poly_norm_out_of_place(x, weight, bias, eps):
    return liger.LigerPolyNormFunction.apply(x, weight, bias, eps, False)


def swiglu(gate, up):
    return liger.LigerSiLUMulFunction.apply(gate, up)


def swiglu_on_copies(gate, up):
    return swiglu(copy(gate), copy(up))


def fused_gate_up_swiglu(x):
    return liger.LigerFusedGateUpSiLUMulFunction.apply(x)


def geglu(gate, up):
    return liger.LigerGELUMulFunction.apply(gate, up)


def geglu_on_copies(gate, up):
    return geglu(copy(gate), copy(up))


def relu_squared(x):
    return liger.LigerReLUSquaredFunction.apply(x)


def softmax(x):
    return liger.LigerSoftmaxFunction.apply(x)


def sparsemax(x):
    return liger.LigerSparsemaxFunction.apply(x, -1)


def cross_entropy(logits, targets):
    return liger.LigerCrossEntropyFunction.apply(logits, targets, None)[0]


def cross_entropy_on_copies(logits, targets):
    return cross_entropy(copy(logits), targets)


def softcap_cross_entropy_on_copies(logits, targets, cap):
    return liger.LigerCrossEntropyFunction.apply(copy(logits), targets, None, -100, 0.0, 0.0, "none", cap)[0]


def fused_linear_cross_entropy(x, weight, targets):
    return liger.LigerFusedLinearCrossEntropyFunction.apply(x, weight, targets)[0]


def fused_linear_cross_entropy_on_copies(x, weight, targets):
    return fused_linear_cross_entropy(copy(x), copy(weight), targets)


def kl_div(log_q, p):
    return liger.LigerKLDivLossFunction.apply(log_q, p)


def jsd(log_q, log_p):
    return liger.LigerJSDFunction.apply(log_q, log_p)


def tvd(p, q):
    return liger.LigerTVDLossFunction.apply(p, q)


def both_halves(table):
    """Liger takes tables as wide as a head, whose two halves are equal."""
    return torch.cat([table, table], -1)


def rope(q, k, cos, sin):
    return liger.LigerRopeFunction.apply(q, k, both_halves(cos)[None], both_halves(sin)[None])


def qwen2vl_mrope(q, k, cos, sin):
    eighth = cos.shape[-1] // 8
    sections = [2 * eighth, 3 * eighth, 3 * eighth]
    return liger.LigerQwen2VLMRopeFunction.apply(q, k, both_halves(cos), both_halves(sin), sections)


def llama4_rope(q, k, cos, sin):
    return liger.LigerLlama4RopeFunction.apply(q, k, torch.complex(cos.float(), sin.float()))


rope_on_copies = on_copies(rope)
qwen2vl_mrope_on_copies = on_copies(qwen2vl_mrope)
llama4_rope_on_copies = on_copies(llama4_rope)
