"""The kernels as [[ops]] entries of a PyTorch project whose root holds this package.

KERNELS has each entry's keys. INTERPRETED has the keys that replace them where there is no GPU; a kernel that it lacks
needs one.
"""

KERNELS: dict[str, dict] = {}
INTERPRETED: dict[str, dict] = {}

DTYPES = ["float32", "float16", "bfloat16"]
MATRIX = ["rows", "columns"]
COLUMNS = ["columns"]


def add(name, module, reference, inputs, dims, small_dims, dtypes=DTYPES, **keys):
    """`small_dims` replace some of `dims` in the interpreter. With None, the kernel needs a GPU."""
    callables = {"module": f"kernels.{module}", "reference": f"kernels.refs:{reference}"}
    KERNELS[name] = {**callables, "inputs": inputs, "dims": dims, "dtypes": dtypes, **keys}
    if small_dims is not None:
        # The interpreter truncates to bfloat16 where a GPU rounds, and multiplies its bits as integers.
        INTERPRETED[name] = {"dims": {**dims, **small_dims}, "dtypes": [each for each in dtypes if each != "bfloat16"]}


def up_to(most):
    """A range that is also tried empty."""
    return {"max": most}


def one_to(most):
    return {"min": 1, "max": most}


def indices(length, last, first=0):
    return {"shape": [length], "dtype": "int64", "range": [first, last]}


# A range with no `max` is also tried long.
LONG = {"min": 1}

ROWS = {"rows": up_to(48), "columns": one_to(2100)}
LONG_ROWS = {"rows": up_to(24), "columns": LONG}
NARROW_ROWS = {"rows": up_to(96), "columns": one_to(1024)}
SMALL_ROWS = {"rows": up_to(3), "columns": one_to(300)}
X = {"x": MATRIX}

add("online_softmax", "softmaxes:online_softmax", "softmax", X, LONG_ROWS, SMALL_ROWS)
add("softmax", "softmaxes:softmax", "softmax", X, NARROW_ROWS, SMALL_ROWS, gradients=True)
add("softcap_softmax", "softmaxes:softcap_softmax", "softcap_softmax", {**X, "cap": 30.0}, NARROW_ROWS, SMALL_ROWS)
add("log_softmax", "softmaxes:log_softmax", "log_softmax", X, ROWS, SMALL_ROWS, gradients=True)
add("logsumexp", "softmaxes:logsumexp", "logsumexp", X, LONG_ROWS, SMALL_ROWS)
add("fast_logsumexp", "intrinsics:logsumexp", "logsumexp", X, ROWS, None)

LAYER_NORM = {**X, "weight": COLUMNS, "bias": COLUMNS, "eps": 1e-5}
RMS_NORM = {**X, "weight": COLUMNS, "eps": 1e-6}
add("layer_norm", "norms:layer_norm", "layer_norm", LAYER_NORM, ROWS, SMALL_ROWS, gradients=True)
add("layer_norm_welford", "norms:layer_norm_welford", "layer_norm", LAYER_NORM, LONG_ROWS, SMALL_ROWS, gradients=True)
add("rms_norm", "norms:rms_norm", "rms_norm", RMS_NORM, ROWS, SMALL_ROWS, gradients=True)
add("add_rms_norm", "norms:add_rms_norm", "add_rms_norm", {**RMS_NORM, "residual": MATRIX}, ROWS, SMALL_ROWS)

PRODUCT = {"a": ["M", "K"], "b": ["K", "N"]}
LINEAR = {"x": ["M", "K"], "weight": ["N", "K"], "bias": ["N"]}
TILES = {"M": up_to(150), "N": up_to(150), "K": up_to(520)}
DEEP = {"M": up_to(24), "N": up_to(24), "K": LONG}
SMALL_TILES = {"M": up_to(70), "N": up_to(40), "K": up_to(100)}
add("matmul", "matmuls:matmul", "matmul", PRODUCT, TILES, SMALL_TILES)
add("matmul_tf32", "matmuls:matmul_tf32", "matmul", PRODUCT, TILES, None, ["float32"], precision="tf32")
add(
    "matmul_half_accumulator",
    "matmuls:matmul_half_accumulator",
    "matmul",
    PRODUCT,
    {"M": up_to(70), "N": up_to(70), "K": up_to(1100)},
    {"M": up_to(20), "N": up_to(20), "K": up_to(300)},
    ["float16"],
    precision="half_accumulation",
)
add("matmul_split_k", "matmuls:matmul_split_k", "matmul", PRODUCT, DEEP, {"K": one_to(200)})
add("linear_gelu", "matmuls:linear_gelu", "linear_gelu", LINEAR, TILES, SMALL_TILES)
add("gemv", "matmuls:gemv", "gemv", {"a": MATRIX, "x": COLUMNS}, LONG_ROWS, {**SMALL_ROWS, "rows": up_to(12)})

TABLE = ["entries", "columns"]
INDEX = indices("rows", "entries - 1")
LOOKUPS = {"entries": one_to(40), "rows": up_to(300), "columns": one_to(300)}
SMALL_LOOKUPS = {"entries": one_to(5), "rows": up_to(6)}
add("sum", "atomics:total", "total", {"x": ["n"]}, {"n": up_to(100_000)}, {"n": up_to(1100)})
add(
    "column_mean",
    "atomics:column_mean",
    "column_mean",
    X,
    {"rows": LONG, "columns": up_to(40)},
    {"rows": one_to(40), "columns": up_to(300)},
)
add(
    "scatter_add",
    "atomics:scatter_add",
    "scatter_add",
    {"base": TABLE, "index": INDEX, "source": MATRIX},
    LOOKUPS,
    SMALL_LOOKUPS,
)
add(
    "embedding",
    "atomics:embedding",
    "embedding",
    {"table": TABLE, "index": INDEX},
    LOOKUPS,
    SMALL_LOOKUPS,
    gradients=["table"],
)

add("cumsum", "scans:cumsum", "cumsum", X, LONG_ROWS, SMALL_ROWS)
add(
    "linear_recurrence",
    "scans:linear_recurrence",
    "linear_recurrence",
    {"decay": {"shape": MATRIX, "range": [0.5, 1.0]}, **X},
    {"rows": up_to(64), "columns": up_to(130)},
    {"rows": up_to(2), "columns": up_to(40)},
)

ELEMENTS = {"rows": up_to(48), "columns": up_to(1100)}
add("gelu", "activations:gelu", "gelu", X, ELEMENTS, SMALL_ROWS, gradients=True)
add("softcap", "activations:softcap", "softcap", {**X, "cap": 5.0}, ELEMENTS, SMALL_ROWS)
add("swiglu", "activations:swiglu", "swiglu", {"gate": MATRIX, "up": MATRIX}, ELEMENTS, SMALL_ROWS, gradients=True)
add("fast_silu", "intrinsics:silu", "silu", X, ELEMENTS, None)

HEADS = {"x": ["tokens", "heads", "head_dim"]}
ROTATIONS = {"tokens": up_to(130), "heads": [1, 3, 4], "head_dim": [16, 80, 128], "half": "head_dim / 2"}
SINES = {"shape": ["tokens", "half"], "range": [-1.0, 1.0]}
FREQUENCIES = {"shape": ["half"], "dtype": "float32", "range": [0.001, 1.0]}
add(
    "rope",
    "rotary:rope",
    "rope",
    {**HEADS, "cos": SINES, "sin": SINES},
    ROTATIONS,
    {"tokens": up_to(7), "heads": [1, 3], "head_dim": [16, 40]},
    gradients=["x"],
)
add(
    "fast_rope",
    "intrinsics:rope",
    "rope_at_positions",
    {**HEADS, "positions": indices("tokens", 511), "frequencies": FREQUENCIES},
    ROTATIONS,
    None,
)

LABELLED = {"logits": MATRIX, "targets": indices("rows", "columns - 1")}
LOSS = {"gradients": ["logits"], "make_inputs": "kernels.inputs:ignore_some_targets"}
add("cross_entropy", "losses:cross_entropy", "cross_entropy", LABELLED, LONG_ROWS, SMALL_ROWS, **LOSS)
add(
    "mean_cross_entropy",
    "losses:mean_cross_entropy",
    "mean_cross_entropy",
    LABELLED,
    {**ROWS, "rows": one_to(48)},
    {**SMALL_ROWS, "rows": one_to(4)},
    **LOSS,
)

QUERIES = ["batch", "heads", "queries", "head_dim"]
KEYS = ["batch", "heads", "keys", "head_dim"]
BATCHES = {"batch": [1, 2], "heads": [1, 3], "head_dim": [32, 40, 64]}
SMALL_BATCHES = {"batch": [1], "heads": [1, 2], "head_dim": [16, 24]}
add(
    "flash_attention",
    "flash:attention",
    "attention",
    {"q": QUERIES, "k": KEYS, "v": KEYS},
    {**BATCHES, "queries": up_to(100), "keys": one_to(160)},
    {**SMALL_BATCHES, "queries": up_to(12), "keys": one_to(40)},
    gradients=True,
)
add(
    "causal_flash_attention",
    "flash:causal_attention",
    "causal_attention",
    {"q": QUERIES, "k": QUERIES, "v": QUERIES},
    {**BATCHES, "queries": up_to(130)},
    {**SMALL_BATCHES, "heads": [1], "queries": up_to(40)},
    gradients=True,
)
add(
    "decode_attention",
    "decoding:decode_attention",
    "decode_attention",
    {"q": ["batch", "heads", "head_dim"], "k": KEYS, "v": KEYS, "lengths": indices("batch", "keys", first=1)},
    {"batch": up_to(3), "heads": [1, 2], "head_dim": [32, 40, 64], "keys": one_to(270)},
    {"batch": up_to(2), "head_dim": [16, 24], "keys": one_to(100)},
)

add("argmax", "integers:argmax", "argmax", X, LONG_ROWS, SMALL_ROWS)
add(
    "route_top_k",
    "integers:route_top_k",
    "route_top_k",
    {"logits": ["tokens", "experts"], "k": 4},
    {"tokens": up_to(300), "experts": {"min": 4, "max": 128}},
    {"tokens": up_to(4)},
)
add("quantise_rows", "integers:quantise_rows", "quantise_rows", X, ROWS, SMALL_ROWS)
