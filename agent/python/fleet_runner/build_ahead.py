"""Imports a task's solution with no GPU, so that its extension is built by the time that a runner loads it.

The other side of this is stages/build/compile_ahead.cpp.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from .project import import_path
from .task_files import import_solution


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:0] = map(os.path.abspath, request["search_path"])
    if request["arch"]:
        # It is what PyTorch chooses where it sees the card. With any other flags, the runner would build again.
        os.environ.setdefault("TORCH_CUDA_ARCH_LIST", request["arch"] + "+PTX")
    try:
        import_solution(Path(os.path.abspath(request["path"])), import_path)
    except Exception as error:
        print(f"it is left to the runner, after {type(error).__name__}")


if __name__ == "__main__":
    main()
