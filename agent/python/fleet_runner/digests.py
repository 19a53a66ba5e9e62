"""Stands a megabyte or so in for a tensor of gigabytes, so that it can be compared without leaving its device."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from .gradients import Outputs

MOST_WHOLE = 1 << 20
COLUMNS = 1 << 19
# In elements, which are widened together.
CHUNK = 1 << 26


def digest(tensor: Any) -> Any:
    """A column for each stretch of elements: its first, and their sum with random signs, at the scale of one of them.

    Every element counts, and a NaN shows. The stretch is odd, so that its first elements do not lie in one column.
    """
    torch: Any = sys.modules["torch"]
    flat = tensor.detach().reshape(-1)
    stretch = -(-len(flat) // COLUMNS) | 1
    signs = _signs(stretch).to(flat.device)
    sums = []
    for chunk in flat.split(max(CHUNK // stretch, 1) * stretch):
        whole = len(chunk) // stretch * stretch
        sums.append(chunk[:whole].view(-1, stretch).double() @ signs)
        if whole < len(chunk):
            sums.append(chunk[None, whole:].double() @ signs[: len(chunk) - whole])
    if not flat.is_floating_point():
        return torch.stack([flat[::stretch].long(), torch.cat(sums).long()])
    return torch.stack([flat[::stretch], (torch.cat(sums) / math.sqrt(stretch)).to(flat.dtype)])


def is_large(value: Any) -> bool:
    return bool(sys.modules["torch"].is_tensor(value) and value.numel() > MOST_WHOLE and not value.is_complex())


def condense(outputs: Outputs) -> Outputs:
    """With a digest in place of each large one, and its shape beside it."""
    torch: Any = sys.modules["torch"]
    shapes = [(f"#shape:{name}", torch.tensor(value.shape)) for name, value in outputs if is_large(value)]
    return [(name, digest(value) if is_large(value) else value) for name, value in outputs] + shapes


@functools.cache
def _signs(count: int) -> Any:
    torch: Any = sys.modules["torch"]
    return 2 * torch.randint(2, (count,), generator=torch.Generator().manual_seed(count), device="cpu").double() - 1
