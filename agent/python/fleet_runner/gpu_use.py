"""Whether code that takes and returns host values has used the GPU at all."""

from __future__ import annotations

import glob
import os
import secrets
import tempfile
from pathlib import Path

from .runtimes import runtime_of


class GpuWatch:
    """This process shows it by the state of the vendor's runtime, and a program that it runs by loading the driver."""

    def __init__(self, vendor: str) -> None:
        self._runtime = runtime_of(vendor)
        self._prefix = os.path.join(tempfile.gettempdir(), f"gpufleet-loaded-{secrets.token_hex(8)}")
        os.environ.update(LD_DEBUG="libs", LD_DEBUG_OUTPUT=self._prefix)

    def has_seen_use(self) -> bool:
        seen = self._runtime.is_in_use()
        for log in map(Path, glob.glob(glob.escape(self._prefix) + ".*")):
            loaded = [line for line in log.read_text(errors="replace").splitlines() if "calling init:" in line]
            seen = seen or any(os.path.basename(line).startswith(self._runtime.drivers) for line in loaded)
            log.unlink()
        return seen
