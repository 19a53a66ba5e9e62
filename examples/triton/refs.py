from torch import Tensor


def scaled_add(x: Tensor, y: Tensor, alpha: float) -> Tensor:
    return x + alpha * y


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)
