"""How to call op_db's ops where their class does not say. In a call, `f` is the op's own function."""

ROWS = "x[few,cols]"
LONG = "x[few,long]"
SAMPLE = "x[few,sample]"
PAIR = "x[few,cols] y[few,cols]"
LONG_PAIR = "x[few,long] y[few,long]"
LINE, IMAGE, VOLUME = "x[batch,C,many]", "x[batch,C,H,W]", "x[batch,C,D,H,W]"
PRODUCT = "a[M,K] b[K,N]"
BATCHED = "a[batch,M,inner] b[batch,inner,N]"
SQUARE = "a[batch,side,side]:signed"
SYSTEM = SQUARE + " b[batch,side,N]"
CLASSES = "x[few,long] t[few]:index(long)"
SCATTERED = "x[few,cols] i[few,picks]:index(cols) y[few,picks]"
INDEXED = "x[few,cols] i[picks]:index(cols) y[few,picks]"

# Casts, constant results, and results that depend on the dtype by definition.
LEFT_OUT = {
    *("bfloat16", "bool", "byte", "char", "double", "float", "half", "int", "long", "short", "cdouble", "cfloat"),
    *("chalf", "fill", "real", "imag", "conj", "conj_physical", "positive", "complex", "polar", "float_power"),
    *("isfinite", "isinf", "isposinf", "isneginf", "isreal", "isnan", "isclose", "eq", "ne", "all", "any"),
    *("logical_not", "logical_and", "logical_or", "logical_xor", "nextafter", "hash_tensor", "count_nonzero"),
    "nn.functional.rrelu",
}

# Where op_db gives no domain, though the op has poles or no real value on part of the line.
POSITIVE = {
    *("digamma", "lgamma", "special.entr", "special.bessel_y0", "special.bessel_y1", "igamma", "igammac"),
    *("special.modified_bessel_k0", "special.modified_bessel_k1", "xlogy", "special.xlog1py"),
    *("special.scaled_modified_bessel_k0", "special.scaled_modified_bessel_k1"),
}

ELEMENTWISE = {
    "add": (PAIR, "f(x, y, alpha=0.75)"),
    "sub": ("x[few,cols] y[cols]", "f(x, y, alpha=1.5)"),
    "pow": ("x[few,cols]:positive y[few,cols]:signed", "f(x, y)"),
    "polygamma": ("x[few,cols]:positive", "f(1, x)"),
    "special.polygamma": ("x[few,cols]:above_one", "f(2, x)"),
    "mvlgamma": ("x[few,cols]:above_one", "f(x, 3)"),
    "special.zeta": ("x[few,cols]:above_one y[few,cols]:above_one", "f(x, y)"),
    "special.chebyshev_polynomial_t": ("x[few,cols]:signed", "f(x, 5)"),
    "special.hermite_polynomial_he": (ROWS, "f(x, 3)"),
    "special.legendre_polynomial_p": ("x[few,cols]:signed", "f(x, 4)"),
    "special.laguerre_polynomial_l": ("x[few,cols]:positive", "f(x, 3)"),
    "addcmul": (PAIR + " z[few,cols]", "f(x, y, z, value=0.3)"),
    "addcdiv": (PAIR + " z[few,cols]:positive", "f(x, y, z, value=0.3)"),
    "lerp": (PAIR, "f(x, y, 0.3)"),
    "clamp": (ROWS, "f(x, -0.5, 0.75)"),
    "logaddexp2": (PAIR, "f(x, y)"),
    "where": (PAIR + " m[few,cols]:mask", "f(m, x, y)"),
    "masked_fill": (ROWS + " m[few,cols]:mask", "f(x, m, -2.5)"),
    "nn.functional.elu": (ROWS, "f(x, 1.25)"),
    "nn.functional.celu": (ROWS, "f(x, 0.75)"),
    "nn.functional.leaky_relu": (ROWS, "f(x, 0.2)"),
    "nn.functional.prelu": (ROWS + " w[cols]", "f(x, w)"),
    "nn.functional.threshold": (ROWS, "f(x, 0.25, -1.5)"),
    "nn.functional.softplus": (ROWS, "f(x, 1.5)"),
    "nn.functional.softshrink": (ROWS, "f(x, 0.25)"),
    "nn.functional.hardtanh": (ROWS, "f(x, -0.75, 1.5)"),
    "nn.functional.hardswish": (ROWS, "f(x)"),
    "nn.functional.gelu": (ROWS, "f(x)"),
    "nn.functional.glu": ("x[few,even]", "f(x)"),
}

PRODUCTS = {
    "mm": (PRODUCT, "f(a, b)"),
    "matmul": ("a[batch,M,K] b[K,N]", "f(a, b)"),
    "bmm": ("a[batch,M,K] b[batch,K,N]", "f(a, b)"),
    "mv": ("a[M,K] b[K]", "f(a, b)"),
    "dot": ("a[long] b[long]", "f(a, b)"),
    "vdot": ("a[long] b[long]", "f(a, b)"),
    "inner": ("a[M,K] b[N,K]", "f(a, b)"),
    "outer": ("a[few] b[cols]", "f(a, b)"),
    "kron": ("a[C,D] b[M,N]", "f(a.contiguous(), b.contiguous())"),
    "addmm": (PRODUCT + " c[M,N]", "f(c, a, b, beta=0.5, alpha=1.5)"),
    "addmv": ("a[M,K] b[K] c[M]", "f(c, a, b, beta=0.5, alpha=1.5)"),
    "addr": ("a[few] b[cols] c[few,cols]", "f(c, a, b, beta=0.5, alpha=1.5)"),
    "addbmm": (BATCHED + " c[M,N]", "f(c, a, b, alpha=0.5)"),
    "baddbmm": (BATCHED + " c[batch,M,N]", "f(c, a, b, alpha=0.5)"),
    "einsum": ("a[batch,M,K] b[batch,N,K]", "f('bmk,bnk->bmn', a, b)"),
    "tensordot": ("a[M,C,inner] b[C,inner,N]", "f(a, b, 2)"),
    "cross": ("a[cols,3] b[cols,3]", "f(a, b, dim=1)"),
    "cdist": ("a[M,inner] b[N,inner]", "f(a, b)"),
    "cov": (SAMPLE, "f(x)"),
    "linalg.vecdot": (LONG_PAIR, "f(x, y)"),
    "linalg.multi_dot": ("a[M,inner] b[inner,N] c[N,few]", "f([a, b, c])"),
    "nn.functional.linear": ("x[M,K] w[N,K] b[N]", "f(x, w, b)"),
    "nn.functional.bilinear": ("x[M,H] y[M,W] w[filters,H,W]", "f(x, y, w)"),
    "nn.functional.scaled_dot_product_attention": (
        "q[batch,2,queries,head] k[batch,2,keys,head] v[batch,2,keys,head]",
        "f(q, k, v, scale=0.2)",
    ),
}

WINDOWS = {
    "nn.functional.conv1d": (LINE + " w[filters,C,5] b[filters]", "f(x, w, b, padding=2)"),
    "nn.functional.conv2d": (IMAGE + " w[filters,C,3,3] b[filters]", "f(x, w, b, padding=1)"),
    "nn.functional.conv3d": (VOLUME + " w[filters,C,2,3,3]", "f(x, w, stride=2)"),
    "nn.functional.conv_transpose1d": (LINE + " w[C,filters,4]", "f(x, w, stride=2)"),
    "nn.functional.conv_transpose2d": (IMAGE + " w[C,filters,3,3]", "f(x, w, stride=2, padding=1)"),
    "nn.functional.conv_transpose3d": (VOLUME + " w[C,2,2,2,2]", "f(x, w)"),
    "nn.functional.avg_pool1d": (LINE, "f(x, 4, 2, 1)"),
    "nn.functional.avg_pool2d": (IMAGE, "f(x, 3, 2, 1, count_include_pad=False)"),
    "nn.functional.avg_pool3d": (VOLUME, "f(x, 2)"),
    "nn.functional.max_pool1d": (LINE, "f(x, 3, 2)"),
    "nn.functional.max_pool2d": (IMAGE, "f(x, 2, return_indices=True)"),
    "nn.functional.max_pool3d": (VOLUME, "f(x, 2, ceil_mode=True)"),
    "nn.functional.adaptive_avg_pool1d": (LINE, "f(x, 5)"),
    "nn.functional.adaptive_avg_pool2d": (IMAGE, "f(x, (3, 4))"),
    "nn.functional.adaptive_avg_pool3d": (VOLUME, "f(x, 2)"),
    "nn.functional.adaptive_max_pool1d": (LINE, "f(x, 5)"),
    "nn.functional.adaptive_max_pool2d": (IMAGE, "f(x, (3, 4))"),
    "nn.functional.adaptive_max_pool3d": (VOLUME, "f(x, 2)"),
    "nn.functional.interpolate": (IMAGE, "f(x, scale_factor=2, mode='bilinear')"),
    "nn.functional.unfold": (IMAGE, "f(x, 2)"),
    "nn.functional.pad": (LINE, "f(x, (2, 3), 'reflect')"),
    "nn.functional.grid_sample": (IMAGE + " g[batch,D,picks,2]:signed", "f(x, g, align_corners=False)"),
    "nn.functional.pixel_shuffle": ("x[batch,8,H,W]", "f(x, 2)"),
    "nn.functional.pixel_unshuffle": ("x[batch,C,6,even]", "f(x, 2)"),
    "nn.functional.channel_shuffle": ("x[batch,6,H,W]", "f(x, 3)"),
}

NORMS = {
    "softmax": (LONG, "f(x, -1)"),
    "log_softmax": (LONG, "f(x, -1)"),
    "nn.functional.softmin": (ROWS, "f(x, 0)"),
    "logsumexp": (LONG, "f(x, -1)"),
    "nn.functional.layer_norm": (LONG + " w[long] b[long]", "f(x, w.shape, w, b, 1e-5)"),
    "nn.functional.rms_norm": (LONG + " w[long]", "f(x, w.shape, w, 1e-5)"),
    "nn.functional.group_norm": ("x[batch,6,many] w[6] b[6]", "f(x, 3, w, b)"),
    "nn.functional.instance_norm": (IMAGE, "f(x)"),
    "nn.functional.batch_norm": (IMAGE + " w[C] b[C]", "f(x, None, None, w, b, training=True)"),
    "nn.functional.local_response_norm": (IMAGE, "f(x, 3, alpha=0.1)"),
    "nn.functional.normalize": (LONG, "f(x, eps=1e-4)"),
    "nn.functional.cosine_similarity": (LONG_PAIR, "f(x, y, eps=1e-4)"),
    "nn.functional.pairwise_distance": (LONG_PAIR, "f(x, y)"),
    "nn.functional.pdist": ("x[side,cols]", "f(x)"),
    "renorm": (ROWS, "f(x, 2, 0, 3.0)"),
    "norm": (LONG, "f(x, 1, -1)"),
    "dist": (LONG_PAIR, "f(x, y)"),
    "linalg.norm": (LONG, "f(x, dim=-1)"),
    "linalg.matrix_norm": ("x[batch,few,cols]", "f(x)"),
}

LOSSES = {
    "nn.functional.cross_entropy": (CLASSES, "f(x, t, reduction='none', label_smoothing=0.1)"),
    "nn.functional.nll_loss": (CLASSES, "f(x, t)"),
    "nn.functional.multi_margin_loss": ("x[few,many] t[few]:index(many)", "f(x, t, reduction='none')"),
    "nn.functional.mse_loss": (LONG_PAIR, "f(x, y)"),
    "nn.functional.l1_loss": (LONG_PAIR, "f(x, y)"),
    "nn.functional.smooth_l1_loss": (PAIR, "f(x, y, reduction='none', beta=0.5)"),
    "nn.functional.huber_loss": (PAIR, "f(x, y, delta=0.75)"),
    "nn.functional.kl_div": (ROWS + " t[few,cols]:unit", "f(x, t, reduction='none')"),
    "nn.functional.binary_cross_entropy": ("x[few,cols]:unit t[few,cols]:unit", "f(x, t, reduction='none')"),
    "nn.functional.binary_cross_entropy_with_logits": (ROWS + " t[few,cols]:unit", "f(x, t, reduction='none')"),
    "nn.functional.multilabel_soft_margin_loss": (ROWS + " t[few,cols]:unit", "f(x, t, reduction='none')"),
    "nn.functional.soft_margin_loss": ("x[few,cols]:angle m[few,cols]:mask", "f(x, signs(m, x), reduction='none')"),
    "nn.functional.hinge_embedding_loss": (ROWS + " m[few,cols]:mask", "f(x, signs(m, x), 0.5, reduction='none')"),
    "nn.functional.margin_ranking_loss": (PAIR + " m[few,cols]:mask", "f(x, y, signs(m, x), 0.5, reduction='none')"),
    "nn.functional.poisson_nll_loss": (ROWS + " t[few,cols]:positive", "f(x, t, reduction='none')"),
    "nn.functional.gaussian_nll_loss": (PAIR + " v[few,cols]:positive", "f(x, y, v, reduction='none')"),
    "nn.functional.triplet_margin_loss": (PAIR + " z[few,cols]", "f(x, y, z, 2.0, reduction='none')"),
}

REDUCTIONS = {
    "prod": ("x[few,inner]:near_one", "f(x, -1)"),
    "std": (SAMPLE, "f(x, -1)"),
    "var": (SAMPLE, "f(x, -1)"),
    "std_mean": (SAMPLE, "f(x, -1)"),
    "var_mean": (SAMPLE, "f(x, -1)"),
    "max": (LONG, "f(x, -1)"),
    "min": (LONG, "f(x, -1)"),
    "aminmax": (LONG, "f(x, dim=-1)"),
    "median": (ROWS, "f(x, -1)"),
    "nanmedian": (ROWS, "f(x, -1)[0]"),
    "quantile": (ROWS, "f(x, 0.3, -1)"),
    "kthvalue": ("x[few,many]", "f(x, 3)"),
    "topk": ("x[few,many]", "f(x, 4)"),
    "sort": (ROWS, "f(x)"),
    "argsort": (ROWS, "f(x)"),
    "msort": (ROWS, "f(x)"),
    "trace": ("x[inner,inner]", "f(x)"),
    "trapezoid": (SAMPLE, "f(x, dx=0.25)"),
    "cumsum": (LONG, "f(x, -1)"),
    "cumprod": ("x[few,inner]:near_one", "f(x, -1)"),
    "cummax": (ROWS, "f(x, -1)"),
    "cummin": (ROWS, "f(x, -1)"),
    "logcumsumexp": (ROWS, "f(x, -1)"),
    "cumulative_trapezoid": ("x[few,many]", "f(x, dx=0.25)"),
    "diff": ("x[few,many]", "f(x, 2)"),
    "gradient": ("x[few,many]", "f(x, spacing=0.5, dim=1)"),
    "masked.sum": (LONG + " m[few,long]:mask", "f(x, 1, mask=m)"),
    "masked.cumsum": (ROWS + " m[few,cols]:mask", "f(x, 1, mask=m)"),
}

INDEXING = {
    "gather": (ROWS + " i[few,picks]:index(cols)", "f(x, 1, i)"),
    "take_along_dim": (ROWS + " i[few,picks]:index(cols)", "f(x, i, 1)"),
    "take": (ROWS + " i[picks]:index(cols)", "f(x, i)"),
    "index_select": (ROWS + " i[picks]:index(cols)", "f(x, 1, i)"),
    "index_fill": (ROWS + " i[C]:index(cols)", "f(x, 1, i, 1.5)"),
    "index_add": (INDEXED, "f(x, 1, i, y, alpha=0.5)"),
    "index_copy": (PAIR + " i[cols]:index(cols)", "f(x, 1, distinct(i), y)"),
    "index_put": ("x[cols,few] i[picks]:index(cols) y[picks,few]", "f(x, (i,), y, accumulate=True)"),
    "scatter": (PAIR + " i[few,cols]:index(cols)", "f(x, 1, distinct(i), y)"),
    "scatter_add": (SCATTERED, "f(x, 1, i, y)"),
    "scatter_reduce": (SCATTERED, "f(x, 1, i, y, 'amax')"),
    "masked_scatter": (PAIR + " m[few,cols]:mask", "f(x, m, y)"),
    "masked_select": (ROWS + " m[few,cols]:mask", "f(x, m)"),
    "bucketize": (ROWS + " edges[picks]", "f(x.contiguous(), edges.sort().values)"),
    "searchsorted": (ROWS + " edges[picks]", "f(edges.sort().values, x.contiguous(), right=True)"),
    "nn.functional.embedding": ("w[cols,inner] i[few,C]:index(cols)", "f(i, w)"),
    "nn.functional.embedding_bag": ("w[cols,inner] i[few,picks]:index(cols)", "f(i, w, mode='mean')"),
}

SHAPES = {
    "cat": (PAIR, "f([x, y], 1)"),
    "stack": (PAIR, "f([x, y], 1)"),
    "block_diag": ("a[M,N] b[C,W]", "f(a, b)"),
    "flip": (ROWS, "f(x, [1])"),
    "roll": (ROWS, "f(x, 3, 1)"),
    "rot90": (ROWS, "f(x)"),
    "tril": (ROWS, "f(x, 1)"),
    "triu": (ROWS, "f(x)"),
    "tile": (ROWS, "f(x, (2, 2))"),
    "repeat_interleave": (ROWS, "f(x, 2, 1)"),
    "permute": (IMAGE, "f(x, (0, 2, 3, 1))"),
    "transpose": (ROWS, "f(x, 0, 1)"),
    "flatten": (IMAGE, "f(x, 1)"),
    "narrow": ("x[few,many]", "f(x, 1, 1, 3)"),
    "chunk": ("x[few,even]", "f(x, 2, 1)"),
    "diagonal": ("x[batch,inner,inner]", "f(x, 0, 1, 2)"),
    "diag_embed": ("x[few,picks]", "f(x)"),
    "constant_pad_nd": (ROWS, "f(x, (1, 2), 0.5)"),
}

LINEAR_ALGEBRA = {
    "linalg.inv": (SQUARE, "f(dominant(a))"),
    "linalg.solve": (SYSTEM, "f(dominant(a), b)"),
    "linalg.solve_triangular": (SYSTEM, "f(dominant(a).triu(), b, upper=True)"),
    "linalg.cholesky": (SQUARE, "f(dominant(symmetric(a)))"),
    "cholesky_solve": (SYSTEM, "f(b, dominant(a).tril())"),
    "linalg.det": (SQUARE, "f(dominant(a))"),
    "linalg.slogdet": (SQUARE, "f(dominant(a))"),
    "linalg.matrix_power": (SQUARE, "f(a, 3)"),
    "matrix_exp": (SQUARE, "f(a)"),
    "linalg.qr": (SQUARE, "f(dominant(a))"),
    "linalg.eigvalsh": (SQUARE, "f(symmetric(a))"),
    "linalg.svdvals": ("a[batch,M,N]:signed", "f(a)"),
    "linalg.vander": ("x[few,short]:signed", "f(x)"),
}

FOURIER = {
    "fft.fft": (ROWS, "pairs(f(x))"),
    "fft.ifft": (ROWS, "pairs(f(x))"),
    "fft.rfft": (LONG, "pairs(f(x))"),
    "fft.fft2": (IMAGE, "pairs(f(x))"),
    "fft.rfft2": (IMAGE, "pairs(f(x, norm='ortho'))"),
    "fft.irfft": ("x[few,many] y[few,many]", "f(torch.complex(x, y))"),
    "fft.hfft": ("x[few,many]", "f(x)"),
    "fft.fftshift": (ROWS, "f(x)"),
}

CALLS = {
    **ELEMENTWISE,
    **PRODUCTS,
    **WINDOWS,
    **NORMS,
    **LOSSES,
    **REDUCTIONS,
    **INDEXING,
    **SHAPES,
    **LINEAR_ALGEBRA,
    **FOURIER,
}

# The inputs of the functions in harness/composites.py.
COMPOSITES = {
    "rms_norm_in_steps": LONG + " w[long]",
    "add_rms_norm": LONG + " residual[few,long] w[long]",
    "layer_norm_in_steps": LONG + " w[long] b[long]",
    "gelu_by_erf": "x[rows,width]",
    "gelu_by_tanh": "x[rows,width]",
    "swiglu": "gate[rows,width] up[rows,width]",
    "softcap": "x[rows,width]",
    "rope": "x[batch,queries,even] angles[queries,half]:angle",
    "softmax_in_steps": LONG,
    "logsumexp_in_steps": LONG,
    "kl_div_of_logits": LONG_PAIR,
    "cross_entropy_in_steps": LONG + " target[few]:index(long)",
    "attention_in_steps": "q[batch,queries,head] k[batch,keys,head] v[batch,keys,head]",
    "causal_attention_in_steps": "q[batch,keys,head] k[batch,keys,head] v[batch,keys,head]",
    "topk_routing": "logits[few,many]",
    "quantise_int8": ROWS,
    "dequantised_linear": "x[M,K] w[K,N]:int8 scales[N]:unit",
    "mlp": "x[M,inner] up[inner,cols] down[cols,N]",
    "cosine_in_steps": LONG_PAIR,
    "masked_mean_pool": LONG + " mask[few,long]:mask",
    "lstm_cell": "gates[4,few,cols] state[few,cols]",
    "momentum_step": "weights[rows,width] gradient[rows,width] velocity[rows,width]",
}
