import kernels
import pytest
import torch
import triton
from torch.nn import functional

REFERENCES = {
    "softmax": lambda x: x.softmax(1),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[1:]),
    "rms_norm": lambda x: functional.rms_norm(x, x.shape[1:], eps=1e-5),
    "gelu": functional.gelu,
    "cumsum": lambda x: x.cumsum(1),
}


def draw(rows, width, dtype):
    torch.manual_seed(width)
    x = torch.randn(rows, width, dtype=dtype, device="cuda")
    return x, torch.empty_like(x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("width", [7, 16, 50, 64, 127, 256, 500, 1000, 1024, 2047, 4096, 8192])
@pytest.mark.parametrize("name", REFERENCES)
def test_rows(name, width, dtype):
    x, out = draw(33, width, dtype)
    getattr(kernels, name)[(33,)](x, out, width, triton.next_power_of_2(width))
    torch.testing.assert_close(out.float(), REFERENCES[name](x.float()), rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("block", [32, 64])
@pytest.mark.parametrize("width", [32, 64, 128])
@pytest.mark.parametrize("length", [100, 512])
def test_attention(length, width, block, dtype):
    x, out = draw(length, width, dtype)
    kernels.attention[(triton.cdiv(length, block),)](x, out, length, width, block)
    x = x.float()
    torch.testing.assert_close(out.float(), (x @ x.T / width).softmax(1) @ x, rtol=2e-2, atol=5e-3)
