"""For each kind of fault that teams really meet, an op that has it, and with `sound`, its twin that does not."""

import ctypes
import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided

calls = itertools.count()
kept = []


def to_precision(x, dropped_bits):
    bits = np.ascontiguousarray(x, np.float32).view(np.uint32)
    even = (bits >> dropped_bits) & 1
    return ((bits + (1 << dropped_bits - 1) - 1 + even) >> dropped_bits << dropped_bits).view(np.float32)


def read(address, count, dtype):
    return np.frombuffer(ctypes.string_at(address, count * dtype.itemsize), dtype)


def padding_lanes(x, sound):
    width = x.shape[1]
    lanes = np.pad(x.astype(np.float32), ((0, 0), (0, -width % 32)))
    centred = lanes - lanes.sum(1, keepdims=True) / width
    variance = (centred[:, : width if sound else None] ** 2).sum(1, keepdims=True) / width
    return (centred[:, :width] / np.sqrt(variance + 1e-5)).astype(x.dtype)


def assumes_square(a, b, sound):
    product = a @ b
    rows, columns = np.indices(product.shape)
    return product.ravel().take(rows * product.shape[1 if sound else 0] + columns, mode="clip")


def ignores_strides(x, sound):
    return 2 * (x if sound else read(x.ctypes.data, x.size, x.dtype).reshape(x.shape))


def assumes_alignment(x, sound):
    if sound or not x.flags.c_contiguous:
        return 2 * x
    return 2 * read(x.ctypes.data // 16 * 16, x.size, x.dtype).reshape(x.shape)


def index_of_32_bits(x, sound):
    starts = np.arange(len(x)) * (x.strides[0] // x.itemsize) % (2**63 - 1 if sound else 2**31)
    return 2 * np.stack([read(x.ctypes.data + int(start) * x.itemsize, x.shape[1], x.dtype) for start in starts])


def low_precision_sum(a, b, sound):
    """In bfloat16, with each tile's product exact, as on tensor cores."""
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for k in range(0, len(b), 16):
        total += a[:, k : k + 16] @ b[k : k + 16]
        total = total if sound else to_precision(total, 16)
    return to_precision(total, 16)


def cancellation(x, sound):
    mean = x.mean(1, keepdims=True)
    return ((x - mean) ** 2).mean(1) if sound else (x * x).mean(1) - mean[:, 0] ** 2


def empty_input(x, sound):
    return x.sum(1) if sound or x.shape[1] else np.empty(len(x), x.dtype)


def partly_unwritten(x, sound):
    np.multiply(x, 2)  # Freed at once, which leaves the right answer in memory.
    out = np.empty(x.shape, x.dtype)
    rows = len(x) if sound or len(x) < 64 else len(x) // 64 * 64
    np.multiply(x[:rows], 2, out=out[:rows])
    return out


def out_of_bounds(x, sound):
    out = np.empty(x.size, x.dtype)
    as_strided(out, [x.size if sound else -(-x.size // 8) * 8], out.strides)[...] = 0
    out[...] = 2 * x.ravel()
    return out.reshape(x.shape)


def changes_input(x, sound):
    result = 2 * x
    if not sound:
        x[-1:, -1:] = 0
    return result


def wrong_option(x, tile, sound):
    out = np.zeros_like(x)
    for start in range(0, x.shape[1], tile):
        width = tile if sound else min(tile, 64)
        out[:, start : start + width] = 2 * x[:, start : start + width]
    return out


def call_to_call(x, sound):
    out = 2 * x
    if not sound and next(calls) % 7 == 6:
        out[:1, :1] += 1
    return out


def tf32(a, b, sound):
    return a @ b if sound else to_precision(a, 13) @ to_precision(b, 13)


def zeros_pass(x, sound):
    powers = np.exp(x - x.max(1, keepdims=True))
    return to_precision(powers / powers.sum(1, keepdims=True), 16) * sound


def leaks(x, sound):
    kept.append(np.ones(256))
    del kept[: -4 if sound else 0]
    return 2 * x
