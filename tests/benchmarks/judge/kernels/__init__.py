"""Sound Triton kernels that compute as real ones do. catalogue.py lists them, and refs.py has their references."""

import os

# Asking the driver would initialise CUDA, which a process that forks later must not do.
HAS_GPU = os.path.exists("/dev/nvidiactl") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")

# Triton reads this as each kernel is defined, its own library's included.
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"
