import numpy as np


def axpy(x, y):
    return -1.5 * x + y


def mixed(x):
    return np.array([-7, 2**53 + 1, 300, 12])


def coordinates(x):
    z, y, x = np.indices((4 * 2, 3 * 3, 2 * 4))
    return x // 4 + 10 * (y // 3) + 100 * (z // 2)


def reverse(x):
    return x[:, ::-1]


def accumulate(x):
    return {"total": 2 * x, "x": 2 * x}


def same(x):
    return x
