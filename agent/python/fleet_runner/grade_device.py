"""What a GPU can tell of a test."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Callable

from .runtimes import Cuda, runtime_of

# From here on, a runtime's errors are those of a kernel, after which every call in the process fails.
FIRST_FATAL_ERROR = 700
RUNTIME = runtime_of(os.environ.get("FLEET_VENDOR", ""))


def is_context_broken() -> bool:
    """Also waits for the kernels that are under way."""
    return RUNTIME.find_wait()() >= FIRST_FATAL_ERROR


def is_idle_during(run: Callable[[], bool]) -> bool:
    """Whether a test surely launches nothing on the GPU, of anybody's. `run` says whether it passed."""
    if os.environ.get("FLEET_VENDOR") == "nvidia" and not Cuda().is_in_use():
        return True
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return False
    try:
        probe = torch.zeros(1, device="cuda")
        torch.cuda.synchronize()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
                has_passed = run()
                # A profiler that sees nothing, as in some containers, does not see this either.
                probe.add_(1)
                torch.cuda.synchronize()
            names = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    except RuntimeError:
        return False
    return has_passed and sum(not name.startswith(("Memcpy", "Memset")) for name in names) == 1
