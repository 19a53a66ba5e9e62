"""The errors that one draw of the reference makes: those of rounding, each time somewhere else."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Format(NamedTuple):
    """How finely a kernel computes."""

    bits: int
    # The numpy dtype whose smallest numbers it has.
    range: str

    @property
    def rounding(self) -> float:
        return 2.0**-self.bits


# Two bits are given up in float32 and float64, since a GPU's fast exp, division and square root err by two steps.
FORMATS = {
    "float64": Format(51, "float64"),
    "float32": Format(22, "float32"),
    "float16": Format(11, "float16"),
    "bfloat16": Format(8, "float32"),
}
TF32 = Format(11, "float32")
# A coarse draw moves a value by up to so many roundings, which is eight times a fine one's usual error.
COARSE_ROUNDINGS = 6


class Noise:
    """A fine draw really rounds, on a grid that is stretched anew for each step. So equal values stay equal, and their
    errors add up as real ones do. A coarse draw moves each element by itself, and the next one is its mirror image."""

    def __init__(self, seed: int, grain: str, turn: int) -> None:
        self.is_coarse = grain == "coarse"
        # Whether a step has come near its format's largest value. A mask's -1e9 does not count.
        self.has_overflowed = False
        self._turn = turn
        self._side = -1 if self.is_coarse and turn % 2 else 1
        self._random = np.random.default_rng([seed, self.is_coarse, turn // 2 if self.is_coarse else turn])
        self._operands_stretch = self._draw_stretch()

    def round_result(self, values: Any, to: Format) -> Any:
        return self._round(values, to, self._draw_stretch())

    def round_operand(self, values: Any, to: Format, truncates: bool = False) -> Any:
        """The same value is rounded alike wherever it is used."""
        return self._round(values, to, self._operands_stretch, truncates)

    def error_of(self, sizes: Any, to: Format) -> Any:
        """What rounding would add to values of those sizes."""
        return self._round(sizes, to._replace(range="float64"), self._draw_stretch()) - sizes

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

    def _draw_stretch(self) -> float:
        return float(2.0 ** self._random.uniform(-0.5, 0.5))

    def _shares(self, values: Any) -> Any:
        return 2 * self._random.random(values.shape, np.float32) - 1

    def _round(self, values: Any, to: Format, stretch: float, truncates: bool = False) -> Any:
        if np.iscomplexobj(values):
            return (self._round(values.real, to, stretch) + 1j * self._round(values.imag, to, stretch)).astype(
                values.dtype
            )
        if self.is_coarse:
            change = self._shares(values) * np.float64(self._side * COARSE_ROUNDINGS * to.rounding)
            return np.asarray(values * (1 + np.asarray(change, np.float64)), values.dtype)
        stretched = np.asarray(np.multiply(values, stretch, dtype=np.float64))
        bits, dropped = stretched.view(np.int64), 53 - to.bits
        bits += 0 if truncates else 1 << dropped - 1
        bits &= -1 << dropped
        if to.range != "float64":
            self._keep_in_range(stretched, to)
        stretched /= stretch
        return np.asarray(stretched, values.dtype)

    def _keep_in_range(self, values: Any, to: Format) -> None:
        """A sound kernel keeps what is too large for float16 in float32."""
        sizes, limits = np.abs(values), np.finfo(to.range)
        is_large = sizes > float(limits.max) / 2
        self.has_overflowed |= bool(is_large.any() and ((values[is_large] > 0) & np.isfinite(values[is_large])).any())
        outside = (sizes < float(limits.tiny)) | (sizes > float(np.finfo(np.float32).max))
        if outside.any():
            values[outside] = values[outside].astype(to.range)
