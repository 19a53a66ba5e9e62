import torch


def cumsum(x):
    """As PyTorch does on a GPU: a scan of each 32 elements, and their total carried on, all in the cell's dtype."""
    out = torch.nn.functional.pad(x, (0, -x.shape[1] % 32)).clone()
    for start in range(0, out.shape[1], 32):
        tile = out[:, start : start + 32]
        if start:
            tile[:, 0] += out[:, start - 1]
        for half in (1, 2, 4, 8, 16):
            pairs = tile.unflatten(1, (-1, 2, half))
            pairs[:, :, 1] += pairs[:, :, 0, -1:].clone()
    return out[:, : x.shape[1]]
