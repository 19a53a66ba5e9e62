from torch.nn import functional


def relu(x):
    return functional.relu(x)


def gelu(x):
    return functional.gelu(x)


def silu(x):
    return functional.silu(x)


def tanh(x):
    return x.tanh()


def sigmoid(x):
    return x.sigmoid()


def softmax(x):
    return x.softmax(-1)


def log_softmax(x):
    return x.log_softmax(-1)


def layer_norm(x):
    return functional.layer_norm(x, x.shape[-1:], eps=1e-5)


def rms_norm(x):
    return functional.rms_norm(x, x.shape[-1:], eps=1e-5)


def row_sum(x):
    return x.sum(-1)


def cumsum(x):
    return x.cumsum(-1)


def gram(x):
    return x @ x.T
