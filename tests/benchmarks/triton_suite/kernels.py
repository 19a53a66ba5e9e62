import triton
import triton.language as tl


@triton.jit
def load_wide(pointers, mask, other):
    return tl.load(pointers, mask=mask, other=other).to(tl.float32)


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    at, mask = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    x = load_wide(source + at, mask, -float("inf"))
    weights = tl.exp(x - tl.max(x, 0))
    tl.store(target + at, weights / tl.sum(weights, 0), mask=mask)


@triton.jit
def layer_norm(source, target, width, BLOCK: tl.constexpr):
    at, mask = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    x = load_wide(source + at, mask, 0.0)
    centred = tl.where(mask, x - tl.sum(x, 0) / width, 0.0)
    tl.store(target + at, centred * tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5), mask=mask)


@triton.jit
def rms_norm(source, target, width, BLOCK: tl.constexpr):
    at, mask = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    x = load_wide(source + at, mask, 0.0)
    tl.store(target + at, x * tl.rsqrt(tl.sum(x * x, 0) / width + 1e-5), mask=mask)


@triton.jit
def gelu(source, target, width, BLOCK: tl.constexpr):
    at, mask = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    x = load_wide(source + at, mask, 0.0)
    tl.store(target + at, 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)), mask=mask)


@triton.jit
def cumsum(source, target, width, BLOCK: tl.constexpr):
    at, mask = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    tl.store(target + at, tl.cumsum(load_wide(source + at, mask, 0.0), 0), mask=mask)


@triton.jit
def attention(source, target, length, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """A sequence attends to itself."""
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, WIDTH)[None, :]
    kind = source.dtype.element_ty
    queries = load_wide(source + rows * WIDTH + columns, rows < length, 0.0).to(kind)
    peak, total = tl.full([BLOCK], -1e30, tl.float32), tl.zeros([BLOCK], tl.float32)
    out = tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, length, BLOCK):
        others = start + tl.arange(0, BLOCK)
        keys = load_wide(source + others[:, None] * WIDTH + columns, others[:, None] < length, 0.0).to(kind)
        scores = tl.where(others[None, :] < length, tl.dot(queries, tl.trans(keys)) / WIDTH, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * decay + tl.sum(weights, 1)
        out = out * decay[:, None] + tl.dot(weights.to(kind), keys)
        peak = higher
    tl.store(target + rows * WIDTH + columns, out / total[:, None], mask=rows < length)
