"""Red cells that were examined, and where the op really is wrong. They are printed, but left out of the sound rate."""

import fnmatch

# Each is (op, dtype, "cpu" or "gpu", why it is a real fault). The first three may be globs.
KNOWN_FAULTS = [
    ("cosine_in_steps", "float16", "*", "it squares in float16, so values in the thousands give 0"),
    ("gelu_by_tanh", "float16", "*", "it cubes in float16, so values in the thousands give a NaN gradient"),
    ("nn.functional.normalize", "float16", "*", "it keeps the norm in float16, so long rows in the thousands give 0"),
    ("special.i0e", "*float16", "cpu", "it sums its series in half precision, and errs by several steps"),
    ("cumsum", "*float16", "gpu", "it carries its total in half precision, is told so, and passes if it declares that"),
    ("logcumsumexp", "*float16", "gpu", "as cumsum"),
    ("*scaled_dot_product_attention", "float32", "gpu", "a misaligned input crashes the device"),
    ("masked_mean_pool", "*", "*", "it multiplies by its mask, so a NaN in an unused slot spoils the mean"),
    ("nn.functional.adaptive_avg_pool3d", "*float16", "cpu", "it sums in half precision: the mean of 1.1 is 1.03"),
    ("nn.functional.avg_pool1d", "*", "gpu", "its gradient is wrong for a transposed input"),
    ("clamped_gated_unit", "float16", "*", "its backward pass overflows on values in the thousands, and gives NaN"),
]


def known_fault(op, dtype, arch):
    """The reason, or "" for a cell that is not listed."""
    cell = (op, dtype, "cpu" if arch == "cpu" else "gpu")
    return next((why for *globs, why in KNOWN_FAULTS if all(map(fnmatch.fnmatchcase, cell, globs))), "")
