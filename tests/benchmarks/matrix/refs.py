import torch


def relu(x):
    return x.clamp(min=0)


def gelu(x):
    return torch.nn.functional.gelu(x)


def silu(x):
    return torch.nn.functional.silu(x)


def tanh(x):
    return torch.tanh(x)


def sigmoid(x):
    return torch.sigmoid(x)


def softmax(x):
    return torch.softmax(x, -1)


def log_softmax(x):
    return torch.log_softmax(x, -1)


def layer_norm(x):
    return torch.layer_norm(x, x.shape[-1:], eps=1e-5)


def rms_norm(x):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)


def row_sum(x):
    return torch.sum(x, -1)


def cumsum(x):
    return torch.cumsum(x, -1)


def gram(x):
    return torch.mm(x, x.T)
