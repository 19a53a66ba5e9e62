import numpy as np
import pytest


@pytest.fixture(params=[6, 70])
def x(request):
    return 2 * np.random.default_rng(request.param).normal(size=(5, request.param))
