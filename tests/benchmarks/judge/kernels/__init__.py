"""Sound Triton kernels that compute as real ones do. catalogue.py lists them, and refs.py has their references."""

import importlib
import os
import sys

# Asking the driver would initialise CUDA, which a process that forks later must not do.
HAS_GPU = os.path.exists("/dev/nvidiactl") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")

if not HAS_GPU and os.environ.get("TRITON_INTERPRET") != "1":
    os.environ["TRITON_INTERPRET"] = "1"
    # Triton reads that as each kernel is defined, and tl.sum is a kernel too. A worker may have imported it already.
    for name in ("triton.language.standard", "triton.language"):
        if name in sys.modules:
            importlib.reload(sys.modules[name])
