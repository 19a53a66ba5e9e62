"""The baseline: the plain cases of fleet.toml, as someone would write them for pytest."""

from pathlib import Path

import ops
import pytest
import refs
import tomllib
import torch

CONFIG = tomllib.loads(Path(__file__).with_name("fleet.toml").read_text())
DIMS = CONFIG["ops"][0]["dims"]


@pytest.mark.parametrize("columns", DIMS["columns"])
@pytest.mark.parametrize("rows", DIMS["rows"])
@pytest.mark.parametrize("dtype", CONFIG["validation"]["dtypes"])
@pytest.mark.parametrize("op", CONFIG["ops"], ids=lambda op: op["name"])
def test_op(op, dtype, rows, columns):
    x = torch.randn(rows, columns, generator=torch.Generator().manual_seed(rows * columns)).to(getattr(torch, dtype))
    actual = getattr(ops, op["name"])(x.cuda()).cpu().double()
    expected = getattr(refs, op["name"])(x.double())
    rtol = 32 * torch.finfo(x.dtype).eps
    assert actual.shape == expected.shape
    assert torch.allclose(actual, expected, rtol=rtol, atol=rtol * float(expected.square().mean().sqrt().clamp(min=1)))
