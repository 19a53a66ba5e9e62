"""Keeps the byte code of this package, and of those that were installed without it, as uv installs them.

Their folders are read-only to a job, so each process would compile all of PyTorch again.
"""

from __future__ import annotations

import os
import sys
from typing import Any


def keep_bytecode() -> None:
    machinery: Any = sys.modules["_frozen_importlib_external"]
    beside_source, cache = machinery.cache_from_source, os.path.expanduser("~/.cache/pycache")
    own = os.path.dirname(__file__) + os.sep

    def find_bytecode(*arguments: Any, **keywords: Any) -> str:
        path: str = beside_source(*arguments, **keywords)
        # Python tells sources apart by their time and size, which is enough only for what stays in place.
        is_installed = path.startswith(own) or ("/site-packages/" in path and not path.startswith("/tmp/pytest-"))
        return cache + path if is_installed and not os.path.exists(path) else path

    machinery.cache_from_source = find_bytecode
