"""The errors that one draw of the reference makes: those of rounding, each time somewhere else."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arena import DTYPES


class Format(NamedTuple):
    """How finely a kernel computes."""

    bits: int
    # The dtype whose exponents it has.
    range: str

    @property
    def rounding(self) -> float:
        return 2.0**-self.bits


@functools.cache
def format_of(dtype: str) -> Format:
    known = DTYPES[dtype]
    # Two bits are given up in float32 and float64, since a GPU's fast exp, division and square root err by two steps.
    bits = known["fraction_bits"] + 1 - (2 if known["bytes"] >= 4 else 0)
    return Format(bits, {15: "float16", 127: "float32", 1023: "float64"}[known["bias"]])


# The least positive value, and the largest for which an op that takes the reference's steps is excused.
RANGES = {"float32": (2.0**-149, np.inf), "float16": (2.0**-24, 65504.0)}
TF32 = Format(11, "float32")
# A coarse draw moves a value by up to so many roundings, which is eight times a fine one's usual error.
COARSE_ROUNDINGS = 6
# In elements. So many stay in the cache through the passes that a rounding takes.
CHUNK = 16384

Change = Callable[[Any], Any]


def fill(result: Any, function: Callable[..., Any], *operands: Any) -> None:
    """As `result[...] = function(*operands)` for an elementwise function, and several times as fast if it is large."""
    if result.size <= CHUNK:
        result[...] = function(*operands)
        return
    access: Any = [["writeonly"], *[["readonly"]] * len(operands)]
    with np.nditer([result, *operands], ["external_loop", "buffered"], access, buffersize=CHUNK) as chunks:
        for written, *parts in chunks:
            written[...] = function(*parts)


class Noise:
    """A fine draw really rounds, on a grid that is stretched anew for each step. So equal values stay equal, and their
    errors add up as real ones do. A coarse draw moves each element by itself, and the next one is its mirror image."""

    def __init__(self, seed: int, grain: str, turn: int) -> None:
        self.is_coarse = grain == "coarse"
        # Whether a step has come near float16's largest value. A mask's -1e9 does not count.
        self.has_overflowed = False
        self._turn = turn
        self._side = -1 if self.is_coarse and turn % 2 else 1
        self._random = np.random.default_rng([seed, self.is_coarse, turn // 2 if self.is_coarse else turn])
        self._operands_stretch = self._draw_stretch()

    def for_result(self, to: Format) -> Change:
        return functools.partial(self._round, to=to, stretch=self._draw_stretch())

    def for_error(self, to: Format) -> Change:
        """From sizes to what rounding would add to values of those sizes."""
        rounding = self.for_result(to._replace(range="float64"))

        def error_of(sizes: Any) -> Any:
            error = rounding(sizes) - sizes
            return error if np.isfinite(error.sum()) else np.where(np.isfinite(error), error, 0)

        return error_of

    def round_operand(self, values: Any, to: Format, truncates: bool = False) -> Any:
        """The same value is rounded alike wherever it is used."""
        rounded = np.empty_like(values)
        fill(rounded, lambda part: self._round(part, to, self._operands_stretch, truncates), values)
        return rounded

    def move_input(self, values: Any, to: Format, truncates: bool = False) -> Any:
        """In a coarse draw it also parts equal values, and moves a zero off its kink."""
        if not self.is_coarse:
            return self.round_operand(values, to, truncates)
        # One pair favours the first of equal values and then the last, as kernels do.
        shares = np.linspace(-1, 1, values.size).reshape(values.shape) if self._turn < 2 else self._shares(values)
        steps = self._side * COARSE_ROUNDINGS * to.rounding * (np.abs(values) + 1e-30)
        return np.where(np.isfinite(values), values + shares * steps, values).astype(values.dtype)

    def shuffle(self, size: int) -> Any:
        """An order in which a selection may meet its keys, and so break their ties."""
        if self._turn == 0:
            return np.arange(size)[::-1].copy()
        return self._random.permutation(size)[:: self._side].copy()

    def note_sums(self, values: Any, to: Format) -> None:
        """Unlike other steps, these overflow below 0 as well."""
        if to.range == "float16" and not np.iscomplexobj(values):
            self.has_overflowed |= bool(-np.inf < values.min() < -RANGES[to.range][1] / 2)

    def saturate(self, powers: Any, to: Format) -> None:
        """In float16, 1 / (1 + exp(-x)) is 0 once the exponential overflows, and that loses next to nothing."""
        if to.range == "float16" and self.takes_other_formula() and not np.iscomplexobj(powers):
            most = RANGES[to.range][1] / 1.5
            powers[powers < 1 / most] = 0
            powers[powers > most] = np.inf

    def takes_other_formula(self) -> bool:
        """In every second pair of draws."""
        return self._turn // 2 % 2 == 1

    def sides(self, shape: tuple[int, ...]) -> Any:
        return self._side * self._random.choice([-1.0, 1.0], shape)

    def _draw_stretch(self) -> float:
        return float(2.0 ** self._random.uniform(-0.5, 0.5))

    def _shares(self, values: Any) -> Any:
        return 2 * self._random.random(values.shape, np.float32) - 1

    def _round(self, values: Any, to: Format, stretch: float, truncates: bool = False) -> Any:
        if np.iscomplexobj(values):
            return self._round(values.real, to, stretch) + 1j * self._round(values.imag, to, stretch)
        if self.is_coarse:
            steps = np.multiply(self._shares(values), self._side * COARSE_ROUNDINGS * to.rounding, dtype=np.float64)
            return values * (1 + steps)
        stretched = np.asarray(np.multiply(values, stretch, dtype=np.float64))
        bits, dropped = stretched.view(np.int64), 53 - to.bits
        bits += 0 if truncates else 1 << dropped - 1
        bits &= -1 << dropped
        if to.range != "float64":
            self._keep_in_range(stretched, *RANGES[to.range])
        stretched *= 1 / stretch
        return stretched

    def _keep_in_range(self, values: Any, least: float, most: float) -> None:
        # Beside this, a double has no bits below `least`.
        coarse = 1.5 * least * 2.0**52
        values += coarse
        values -= coarse
        # A sound kernel keeps what is too large for float16 in float32, so the value stays.
        if not values.max(initial=0) <= most / 2:
            self.has_overflowed |= bool(((values > most / 2) & np.isfinite(values)).any())
