"""Products of matrices, with any strides."""

import triton
import triton.language as tl

from .common import BLOCK, gelu_gate, kernel, load, zeros_float32

TILE = tl.constexpr(64)
TILE_K = tl.constexpr(32)
SPLIT = tl.constexpr(128)
GEMV_ROWS = tl.constexpr(8)


def tiles(a, b):
    return triton.cdiv(a.shape[0], TILE.value), triton.cdiv(b.shape[1], TILE.value)


def geometry(a, b):
    return *a.shape, b.shape[1], *a.stride(), *b.stride()


@triton.jit
def own_tile():
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)
    return m[:, None], n[None, :]


@triton.jit
def tile_product(a, b, begin, end, M, N, a_m, a_k, b_k, b_n, PRECISION: tl.constexpr, ACCUMULATOR: tl.constexpr):
    """This program's tile of a[:, begin:end] @ b[begin:end]."""
    m, n = own_tile()
    total = tl.zeros((TILE, TILE), ACCUMULATOR)
    for start in range(begin, end, TILE_K):
        k = start + tl.arange(0, TILE_K)
        left = tl.load(a + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < end), other=0.0)
        right = tl.load(b + k[:, None] * b_k + n * b_n, mask=(k[:, None] < end) & (n < N), other=0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=ACCUMULATOR)
    return total


@kernel
def matmul_kernel(a, b, c, M, K, N, a_m, a_k, b_k, b_n, PRECISION: tl.constexpr, ACCUMULATOR: tl.constexpr):
    m, n = own_tile()
    total = tile_product(a, b, 0, K, M, N, a_m, a_k, b_k, b_n, PRECISION, ACCUMULATOR)
    tl.store(c + m * N + n, total, mask=(m < M) & (n < N))


def tiled(a, b, precision, accumulator):
    c = a.new_empty(a.shape[0], b.shape[1])
    matmul_kernel[tiles(a, b)](a, b, c, *geometry(a, b), precision, accumulator)
    return c


def matmul(a, b):
    return tiled(a, b, "ieee", tl.float32)


def matmul_tf32(a, b):
    return tiled(a, b, "tf32", tl.float32)


def matmul_half_accumulator(a, b):
    return tiled(a, b, "ieee", tl.float16)


@kernel
def split_k_kernel(a, b, c, M, K, N, a_m, a_k, b_k, b_n):
    m, n = own_tile()
    begin = tl.program_id(2) * SPLIT
    total = tile_product(a, b, begin, tl.minimum(begin + SPLIT, K), M, N, a_m, a_k, b_k, b_n, "ieee", tl.float32)
    tl.atomic_add(c + m * N + n, total, mask=(m < M) & (n < N), sem="relaxed")


def matmul_split_k(a, b):
    c = zeros_float32(a, a.shape[0], b.shape[1])
    split_k_kernel[(*tiles(a, b), triton.cdiv(a.shape[1], SPLIT.value))](a, b, c, *geometry(a, b))
    return c.to(a.dtype)


@kernel
def linear_gelu_kernel(a, b, bias, c, M, K, N, a_m, a_k, b_k, b_n):
    m, n = own_tile()
    total = tile_product(a, b, 0, K, M, N, a_m, a_k, b_k, b_n, "ieee", tl.float32) + load(bias + n, n < N)
    tl.store(c + m * N + n, total * gelu_gate(total), mask=(m < M) & (n < N))


def linear_gelu(x, weight, bias):
    y, b = x.new_empty(len(x), len(weight)), weight.T
    linear_gelu_kernel[tiles(x, b)](x, b, bias.contiguous(), y, *geometry(x, b))
    return y


@kernel
def gemv_kernel(a, x, y, M, K, a_m, a_k, x_k):
    m = tl.program_id(0) * GEMV_ROWS + tl.arange(0, GEMV_ROWS)
    lanes = tl.zeros((GEMV_ROWS, BLOCK), tl.float32)
    for start in range(0, K, BLOCK):
        k = start + tl.arange(0, BLOCK)[None, :]
        lanes += load(a + m[:, None] * a_m + k * a_k, (m[:, None] < M) & (k < K)) * load(x + k * x_k, k < K)
    tl.store(y + m, tl.sum(lanes, 1), mask=m < M)


def gemv(a, x):
    y = a.new_empty(len(a))
    gemv_kernel[(triton.cdiv(len(a), GEMV_ROWS.value),)](a, x, y, *a.shape, *a.stride(), x.stride(0))
    return y
