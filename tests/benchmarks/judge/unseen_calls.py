"""The group "unseen": ops that were added after the judge had been tuned. Written as in calls.py."""

from .calls import IMAGE, INDEXED, LINE, LONG, LONG_PAIR, PAIR, ROWS, SAMPLE, SQUARE, SYSTEM, VOLUME

MASKED = ROWS + " m[few,cols]:mask"
# PyTorch sums and squares these in the input's dtype, where large values would overflow float16.
BOUNDED_MASKED = "x[few,many]:angle m[few,many]:mask"
# A row with nothing selected has no defined result, so each keeps at least its first two elements.
KEPT = "(m | (m.cumsum(1) < 2))"
COMPLEX_IMAGE = IMAGE + " y[batch,C,H,W]"
ATTENTION = "q[batch,queries,head] k[batch,keys,head] v[batch,keys,head]"

POLYNOMIALS = {
    **{f"special.chebyshev_polynomial_{kind}": ("x[few,cols]:signed", "f(x, 4)") for kind in "uvw"},
    **{f"special.shifted_chebyshev_polynomial_{kind}": ("x[few,cols]:unit", "f(x, 3)") for kind in "tuvw"},
    "special.hermite_polynomial_h": ("x[few,cols]:angle", "f(x, 4)"),
}

MASKED_OPS = {
    "masked.amax": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.amin": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.argmax": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.logsumexp": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.softmax": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.softmin": (MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.log_softmax": (MASKED, f"f(x, 1, mask={KEPT}).masked_fill(~{KEPT}, 0)"),
    "masked.mean": (BOUNDED_MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.var": (BOUNDED_MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.std": (BOUNDED_MASKED, f"f(x, 1, mask={KEPT})"),
    "masked.norm": (BOUNDED_MASKED, f"f(x, 2.0, 1, mask={KEPT})"),
    "masked.normalize": (BOUNDED_MASKED, f"f(x, 2.0, 1, eps=1e-4, mask={KEPT})"),
    "masked.prod": ("x[few,inner]:near_one m[few,inner]:mask", f"f(x, 1, mask={KEPT})"),
    "masked.cumprod": ("x[few,inner]:near_one m[few,inner]:mask", "f(x, 1, mask=m)"),
}

LINEAR_ALGEBRA = {
    "cholesky_inverse": (SQUARE, "f(dominant(a).tril())"),
    "logdet": (SQUARE, "f(dominant(a))"),
    "pinverse": (SQUARE, "f(dominant(a))"),
    "triangular_solve": (SYSTEM, "f(b, dominant(a).triu())[0]"),
    "lu_solve": (SYSTEM, "f(b, *torch.linalg.lu_factor(dominant(a)))"),
    "linalg.cholesky_ex": (SQUARE, "f(dominant(symmetric(a)), upper=True)[0]"),
    "linalg.cond": (SQUARE, "f(dominant(a))"),
    "linalg.cross": ("a[few,picks,3] b[few,picks,3]", "f(a, b)"),
    "linalg.eigh": (SQUARE, "f(symmetric(a))[0]"),
    "linalg.householder_product": (SQUARE + " tau[batch,side]:unit", "f(a / 4, tau)"),
    "linalg.inv_ex": (SQUARE, "f(dominant(a))[0]"),
    "linalg.lstsq": (SYSTEM, "f(dominant(a), b, driver='gels')[0]"),
    # A dominant diagonal leaves no choice of pivots.
    "linalg.lu": (SQUARE, "f(dominant(a))[1:]"),
    "linalg.lu_factor": (SQUARE, "f(dominant(a))[0]"),
    "linalg.lu_solve": (SYSTEM, "f(*torch.linalg.lu_factor(dominant(a)), b, adjoint=True)"),
    "linalg.pinv": (SQUARE, "f(dominant(a)[:, :, 1:])"),
    "linalg.solve_ex": (SYSTEM, "f(dominant(a), b.mT, left=False)[0]"),
    "linalg.svd": ("a[batch,M,N]:signed", "f(a, full_matrices=False)[1]"),
    "linalg.tensorinv": ("a[side,side]:signed", "f(dominant(a), ind=1)"),
    "linalg.tensorsolve": ("a[side,side]:signed b[side]", "f(dominant(a), b)"),
}

FOURIER = {
    "fft.fftn": (VOLUME, "pairs(f(x, dim=(2, 3, 4)))"),
    "fft.ifft2": (COMPLEX_IMAGE, "pairs(f(torch.complex(x, y)))"),
    "fft.ifftn": (IMAGE, "pairs(f(x, norm='ortho'))"),
    "fft.rfftn": (IMAGE, "pairs(f(x, dim=(1, 2, 3)))"),
    "fft.ihfft": (LONG, "pairs(f(x))"),
    "fft.ihfft2": (IMAGE, "pairs(f(x))"),
    "fft.ihfftn": (VOLUME, "pairs(f(x, dim=(2, 3, 4), norm='ortho'))"),
    # These four are defined only for Hermitian input.
    "fft.irfft2": (IMAGE, "f(torch.fft.rfft2(x), s=x.shape[2:], norm='ortho')"),
    "fft.irfftn": (COMPLEX_IMAGE, "f(torch.fft.rfftn(x) * torch.fft.rfftn(y), s=x.shape)"),
    "fft.hfft2": (IMAGE, "f(torch.fft.ihfft2(x), s=x.shape[2:], norm='ortho')"),
    "fft.hfftn": (COMPLEX_IMAGE, "f(torch.fft.ihfftn(x) * torch.fft.ihfftn(y), s=x.shape)"),
    "stft": ("x[batch,many] w[16]:unit", "pairs(f(x, 16, 4, window=w, pad_mode='constant', return_complex=True))"),
}

LAYERS = {
    "native_layer_norm": (ROWS + " w[cols] b[cols]", "f(x, w.shape, w, b, 1e-3)[0]"),
    "native_batch_norm": (LINE + " w[C] b[C]", "f(x, w, b, None, None, True, 0.1, 1e-3)[0]"),
    "_softmax_backward_data": ("g[few,cols] x[few,cols]", "f(g, x.softmax(-1), 1, x.dtype)"),
    "grid_sampler_2d": (IMAGE + " g[batch,D,picks,2]:signed", "f(x, g, 2, 1, True)"),
    "grid_sampler_3d": (VOLUME + " g[batch,2,3,picks,3]:signed", "f(x, g, 0, 0, False)"),
    "nn.functional.upsample_bilinear": (IMAGE, "f(x, size=(9, 23))"),
    "nn.functional.upsample_nearest": (IMAGE, "f(x, scale_factor=2)"),
    "nn.functional.cosine_embedding_loss": (
        "x[few,many]:signed y[few,many]:signed m[few]:mask",
        "f(x, y, signs(m, x), -0.25, reduction='none')",
    ),
    "nn.functional.ctc_loss": (
        "x[keys,batch,C] blank[keys,batch,1] t[batch,1]:index(C)",
        "f(torch.cat([blank, x], 2).log_softmax(2), t + 1, [len(x)] * len(t), [1] * len(t), reduction='none')",
    ),
    "nn.functional.multilabel_margin_loss": (
        "x[few,short]:angle t[few,short]:index(short)",
        "f(x, distinct(t).masked_fill(torch.arange(t.shape[1], device=t.device) >= t.shape[1] // 2, -1))",
    ),
    "nn.functional.triplet_margin_with_distance_loss": (
        PAIR + " z[few,cols]",
        "f(x, y, z, margin=1.5, swap=True, reduction='none')",
    ),
}

OTHERS = {
    "corrcoef": ("x[side,many]:angle", "f(x)"),
    "nanquantile": (ROWS, "f(x, 0.65, -1)"),
    "trapz": ("y[few,many] x[many]:unit", "f(y, x)"),
    "index_reduce": (INDEXED, "f(x, 1, i, y, 'mean')"),
    "put": (ROWS + " i[picks]:index(cols) y[picks]", "f(x, i, y, accumulate=True)"),
    "polar": ("r[few,cols]:positive a[few,cols]:angle", "pairs(f(r, a))"),
    "diagonal_scatter": ("x[inner,inner] y[inner]", "f(x, y)"),
}

CALLS = {**POLYNOMIALS, **MASKED_OPS, **LINEAR_ALGEBRA, **FOURIER, **LAYERS, **OTHERS}
# Complex numbers have no bfloat16, and in float16 few ops take them.
ONLY_FLOAT32 = {*FOURIER, "polar"}

# The inputs of the functions in harness/unseen_composites.py.
COMPOSITES = {
    "offset_rms_norm": LONG + " w[long]",
    "group_norm_in_steps": "x[batch,6,many] w[6] b[6]",
    "modulated_layer_norm": "x[batch,few,many] scale[batch,1,many]:signed shift[batch,1,many]",
    "weight_norm_in_steps": "v[few,many] g[few,1]",
    "dynamic_tanh": ROWS + " w[cols] b[cols]",
    "quick_gelu": "x[rows,width]",
    "mish_in_steps": "x[rows,width]",
    "clamped_gated_unit": "gate[rows,width] up[rows,width]",
    "snake": ROWS + " alpha[cols]:near_one",
    "focal_loss": ROWS + " target[few,cols]:unit",
    "z_loss": SAMPLE + " target[few]:index(sample)",
    "preference_loss": "chosen[few,cols] rejected[few,cols]",
    "entropy_of_logits": LONG,
    "dice_loss": LONG + " target[few,long]:unit",
    "alibi_attention": ATTENTION,
    "windowed_attention": "q[batch,keys,head] k[batch,keys,head] v[batch,keys,head]",
    "capped_grouped_attention": "q[batch,4,queries,head] k[batch,2,keys,head] v[batch,2,keys,head]",
    "merged_attention_states": "a[few,head] b[few,head] a_weight[few,1] b_weight[few,1]",
    "soft_mixture": "logits[few,short] outputs[few,short,inner]",
    "balance_loss": "logits[cols,short]",
    "quantise_unsigned": "x[few,many]",
    "adam_step": "weights[few,cols] gradient[few,cols] mean[few,cols] deviation[few,cols]:positive",
    "clipped_gradient": LONG,
    "gru_cell": "inputs[3,few,cols] hidden[3,few,cols] state[few,cols]",
    "decaying_average": "x[few,picks] decay[few,picks]:unit",
    "root_mean_square_distance": LONG_PAIR,
}
