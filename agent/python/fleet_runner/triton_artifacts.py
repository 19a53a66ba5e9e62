"""What the Triton kernels that a process launches were compiled to, for an op's artifact checks."""

from __future__ import annotations

import functools
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .after_import import after_import
from .messages import Compiled, Resources

ITEMS_IN_A_REPLY = 400


class TritonArtifacts:
    """An autotuner launches each of its configs, so all count: which one wins depends on the machine's load."""

    def __init__(self) -> None:
        self._launched: dict[str, Any] = {}
        self._patterns: Sequence[str] = ()
        self._told: set[str] = set()
        after_import({"triton.compiler.compiler": self._watch})

    def _watch(self, compiler: Any) -> None:
        original = compiler.CompiledKernel.launch_metadata

        @functools.wraps(original)
        def noting(kernel: Any, *arguments: Any) -> Any:
            self._launched[kernel.hash] = kernel
            return original(kernel, *arguments)

        compiler.CompiledKernel.launch_metadata = noting

    def begin(self, patterns: Sequence[str]) -> None:
        """A tuner that has chosen launches no others, so those of earlier trials are told again."""
        self._patterns, self._told = patterns, set()

    def news(self) -> list[Compiled]:
        keys = [key for key in self._launched if key not in self._told][:ITEMS_IN_A_REPLY]
        self._told.update(keys)
        # One that needs more than the card has was never loaded.
        return [describe(self._launched[key], self._patterns) for key in keys if hasattr(self._launched[key], "n_regs")]


def describe(kernel: Any, patterns: Sequence[str]) -> Compiled:
    """In the units of native kernels. Of its assembly, only the patterns that it holds are told."""
    options, local_memory = kernel.metadata, 4 * kernel.n_spills
    resources = Resources(registers=kernel.n_regs, spills=None, local_memory=local_memory, shared_memory=options.shared)
    code = None
    if "ptx" in kernel.asm:
        resources["spills"] = _ask_ptxas(kernel) if local_memory else 0
        code = re.sub(r"//.*|^\s*\.(file|loc)\s.*", "", kernel.asm["ptx"].split(".section\t.debug")[0], flags=re.M)
    elif "amdgcn" in kernel.asm:
        counts = re.findall(r"\.[sv]gpr_spill_count:\s*(\d+)", kernel.asm["amdgcn"])
        resources["spills"] = sum(map(int, counts)) if counts else None
        code = re.sub(r";.*|^\s*\.(file|loc)\s.*", "", kernel.asm["amdgcn"].split("\t.section\t.rodata")[0], flags=re.M)
    else:  # Intel's back end counts in other units.
        resources.update({"registers": None, "local_memory": None, "spills": kernel.n_spills})
    if code is not None:
        # Its name does not count, but an instruction of the same name does.
        name = re.escape(kernel.name)
        code = re.sub(rf"\b{name}_param_\d+|^{name}:|^\s*\.(visible \.entry|globl|type|size)\s.*", "", code, flags=re.M)
    return Compiled(
        symbol=f"{kernel.name[:100]} (num_warps={options.num_warps}, num_stages={getattr(options, 'num_stages', 1)})",
        resources=resources,
        assembly=None if code is None else "\n".join(each for each in patterns if each in code),
    )


def _ask_ptxas(kernel: Any) -> int | None:
    """Triton calls all local memory spills, but a sine keeps a table there too."""
    options, ptx = kernel.metadata, kernel.asm["ptx"]
    target = re.search(r"^\.target\s+(\w+)", ptx, re.M)
    try:
        tool = sys.modules["triton.backends.nvidia.compiler"].get_ptxas(options.target.arch).path
    except (KeyError, AttributeError, TypeError):
        return None  # Another version finds it another way.
    flags = [f"--fmad={str(options.enable_fp_fusion).lower()}", *(getattr(options, "ptx_options", "") or "").split()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [tool, "-v", "-lineinfo", *flags, f"--gpu-name={target[1] if target else ''}", "kernel.ptx"]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stderr
    stores = re.findall(r"(\d+) bytes spill stores", log)
    return sum(map(int, stores)) if stores else None
