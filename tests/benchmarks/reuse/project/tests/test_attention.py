import numpy as np
import pytest
from kernels import attend


@pytest.mark.parametrize("is_causal", [False, True])
def test_attend(x, is_causal):
    weights = np.exp(x.T @ x / np.sqrt(5))
    weights = np.tril(weights) if is_causal else weights
    np.testing.assert_allclose(attend(x.T, x.T, -x.T, is_causal), weights @ -x.T / weights.sum(1, keepdims=True))
