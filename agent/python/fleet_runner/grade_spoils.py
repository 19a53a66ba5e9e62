"""The ways in which an output is made wrong. They work alike on numpy's arrays and PyTorch's tensors."""

from __future__ import annotations

from typing import Any

SPOILS = ("zeros", "one_element", "tail", "scale_1_percent", "scale_10_percent", "lower_precision", "nan")
OF_INTEGERS = ("zeros", "one_element", "tail")
FACTORS = {"scale_1_percent": 1.01, "scale_10_percent": 1.1}
# Of a significand.
FLOAT64_BITS, FLOAT16_BITS, BFLOAT16_BITS, FLOAT8_BITS = 53, 11, 8, 4
# With fewer, no sound test could tell the spoil from rounding.
LEAST_BITS = {"scale_1_percent": FLOAT16_BITS, "scale_10_percent": BFLOAT16_BITS, "lower_precision": BFLOAT16_BITS}
TAIL_SHARE = 64
# Away from the first, the middle and the last element, at which spot checks look.
PLACE_OF_ONE = 0.618


def applies(spoil: str, bits: int | None) -> bool:
    """Integers have no `bits`."""
    return spoil in OF_INTEGERS if bits is None else bits >= LEAST_BITS.get(spoil, 0)


def spoil_values(spoil: str, library: Any, values: Any, written: Any, bits: int | None) -> Any:
    """`values` is flat, and stays as it is wherever `written` is false."""
    region = _find_region(spoil, library, written)
    if spoil == "zeros":
        wrong = library.zeros_like(values)
    elif spoil == "nan":
        wrong = library.full_like(values, float("nan"))
    elif spoil in FACTORS:
        wrong = values * FACTORS[spoil]
    elif bits is None:
        wrong = _other_integers(library, values, written)
    elif spoil == "lower_precision":
        wrong = _round(library, values, BFLOAT16_BITS if bits > FLOAT16_BITS else FLOAT8_BITS)
    else:
        wrong = _other_reals(library, values, written)
    return library.where(region, wrong, values)


def _find_region(spoil: str, library: Any, written: Any) -> Any:
    if spoil not in ("one_element", "tail", "nan"):
        return written
    places = library.where(written)[0]
    count = len(places)
    first = count - max(1, count // TAIL_SHARE) if spoil == "tail" else int(PLACE_OF_ONE * count)
    start, end = int(places[first]), int(places[-1 if spoil == "tail" else first]) + 1
    region = library.zeros_like(written)
    region[start:end] = written[start:end]
    return region


def _other_reals(library: Any, values: Any, written: Any) -> Any:
    """Off by the output's largest magnitude, and towards zero, so that nothing overflows."""
    finite = library.where(written & library.isfinite(values), values, library.zeros_like(values))
    step = float(abs(finite).max()) or 1.0
    return library.where(finite > 0, finite - step, finite + step)


def _other_integers(library: Any, values: Any, written: Any) -> Any:
    """They may be indices, so they stay within the output's own range."""
    own = values[written]
    least, most = int(own.min()), int(own.max())
    if least == most:
        return library.full_like(values, least - 1 if least > 0 else least + 1)
    return library.where(
        values > (least + most) // 2, library.full_like(values, least), library.full_like(values, most)
    )


def _round(library: Any, values: Any, bits: int) -> Any:
    """Veltkamp's splitting, which keeps the range of the exponent."""
    stretched = values * float(2 ** ((FLOAT64_BITS if values.dtype == library.float64 else 24) - bits) + 1)
    rounded = stretched - (stretched - values)
    return library.where(library.isfinite(rounded), rounded, values)
