import math

import numpy as np

from .helpers import in_double
from .registry import register
from .tuning import table

GELU_SCALE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715
SELU_ALPHA, SELU_GAIN = 1.6732632423543772, 1.0507009873554805


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@register("gelu")
@in_double
def gelu(x):
    return 0.5 * x * (1 + np.tanh(GELU_SCALE * (x + GELU_CUBIC * x**3)))


@register("silu")
def silu(x):
    return x * sigmoid(x)


@register("selu", gain=SELU_GAIN)
def elu(x, alpha=SELU_ALPHA):
    return np.where(x > 0, x, alpha * (np.exp(x) - 1))


def hard_swish(x):
    return x * np.clip(x + 3, 0, 6) / 6


def swiglu(x):
    half = x.shape[-1] // 2
    return silu(x[..., :half]) * x[..., half:]


def fast_exp(x):
    return sum(x**power / divisor for power, divisor in enumerate(table("exp")))


register("hard_swish")(hard_swish)
