"""Has the watch see the project's Triton kernels, PyTorch ops and native extensions."""

from __future__ import annotations

import functools
import importlib.machinery
import inspect
import os
import re
import sys
import traceback
from typing import Any

from .grade_sources import Sources
from .grade_watch import Kernel, Watch

STOCK_NAMESPACES = {"aten", "prim", "prims", "profiler", "quantized"}


class Hooks:
    """It is made before the tests are imported, since they may take functions out of an extension."""

    def __init__(self, watch: Watch, sources: Sources) -> None:
        self._watch, self._sources = watch, sources
        self._waiting = {
            "triton.runtime.jit": lambda module: self._hook_launches(module.JITFunction),
            "triton.runtime.interpreter": lambda module: self._hook_launches(module.InterpretedFunction),
            "triton.runtime.autotuner": self._hook_tuning,
            "torch._ops": self._hook_ops,
        }
        self._extension_kernels: list[Kernel] = []
        self._ops: dict[str, Kernel | None] = {}
        # Triton kernels that are subjects, by their Python functions.
        self.named: dict[Any, Kernel] = {}
        self._hook_extensions()

    def attach(self) -> bool:
        """To the frameworks that have been imported. True if one of them is new."""
        arrived = [name for name in self._waiting if name in sys.modules]
        for name in arrived:
            self._waiting.pop(name)(sys.modules[name])
        return bool(arrived)

    def kernels(self) -> list[Kernel]:
        """The ops and extensions that have been loaded."""
        torch = sys.modules.get("torch")
        names = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()} if torch else set()
        return [kernel for name in names if (kernel := self._own_op(name))] + self._extension_kernels

    def _hook_launches(self, kind: Any) -> None:
        """Autotuners and heuristics end in this method too."""
        original = kind.run

        @functools.cache
        def identify(function: Any) -> Kernel | None:
            file = function.__code__.co_filename
            own = self._sources.kernel_at(file, function.__name__) if self._sources.is_own(file) else None
            return self.named.get(function, own)

        @functools.wraps(original)
        def run(jitted: Any, /, *arguments: Any, **keywords: Any) -> Any:
            call = functools.partial(original, jitted, *arguments, **keywords)
            kernel = None if keywords.get("warmup") else identify(inspect.unwrap(jitted.fn))
            return self._watch.launch(kernel, call, (arguments, keywords)) if kernel else call()

        kind.run = run

    def _hook_tuning(self, module: Any) -> None:
        original = module.Autotuner._bench

        def bench(*arguments: Any, **keywords: Any) -> Any:
            with self._watch.looking_away():
                return original(*arguments, **keywords)

        module.Autotuner._bench = bench

    def _hook_ops(self, module: Any) -> None:
        def hook(kind: Any, name_of: Any) -> None:
            original = kind.__call__

            def call_op(op: Any, /, *arguments: Any, **keywords: Any) -> Any:
                kernel = self._own_op(name_of(op))
                if kernel is None:
                    return original(op, *arguments, **keywords)
                call = functools.partial(original, op, *arguments, **keywords)
                return self._watch.launch(kernel, call, (arguments, keywords))

            kind.__call__ = call_op

        hook(module.OpOverload, lambda op: op._schema.name)
        hook(module.OpOverloadPacket, lambda op: op._qualified_op_name)

    def _own_op(self, name: str) -> Kernel | None:
        if name not in self._ops:
            self._ops[name] = None if name.partition("::")[0] in STOCK_NAMESPACES else self._trace_op(name)
        return self._ops[name]

    def _trace_op(self, name: str) -> Kernel | None:
        """Another package's op may be the reference, so it counts only if it was registered in the project."""
        definition = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(name)
        body = getattr(inspect.unwrap(definition._init_fn), "__code__", None) if definition else None
        registry = sys.modules["torch"]._C
        overloads = [schema.overload_name for schema in registry._jit_get_schemas_for_operator(name)]
        dumps = [registry._dispatch_dump(f"{name}.{overload}".rstrip(".")) for overload in overloads]
        places = re.findall(r"^debug: registered at (.+?):\d+", "\n".join(dumps), re.MULTILINE)
        for file in ([body.co_filename] if body else []) + places:
            if self._sources.is_own(file):
                return Kernel(name, self._sources.resolve(file) if file.endswith(".py") else "")
        return Kernel(name) if name.partition("::")[0] in self._sources.namespaces else None

    def _hook_extensions(self) -> None:
        loader: Any = importlib.machinery.ExtensionFileLoader
        original = loader.exec_module

        def execute(own_loader: Any, module: Any) -> None:
            original(own_loader, module)
            if self._sources.is_own(own_loader.path) or self._is_built_on_demand():
                self._wrap_functions(module)

        loader.exec_module = execute
        for module in list(sys.modules.values()):
            own = inspect.getattr_static(module, "__loader__", None)
            if isinstance(own, loader) and self._sources.is_own(own.path):
                self._wrap_functions(module)

    def _is_built_on_demand(self) -> bool:
        """Whether the project itself is loading this module, through torch.utils.cpp_extension."""
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2))]
        builder = os.path.join("torch", "utils", "cpp_extension.py")
        callers = [file for file in files if not file.endswith(builder)]
        return files[0].endswith(builder) and bool(callers) and self._sources.is_own(callers[0])

    def _wrap_functions(self, module: Any) -> None:
        for name, function in list(vars(module).items()):
            if inspect.isbuiltin(function) and not name.startswith("__"):
                kernel = Kernel(f"{module.__name__}:{name}")
                setattr(module, name, watched(self._watch, kernel, function, takes_numbers=False))
                # pybind11 writes the signature there. The others may be any kind of helper.
                if re.search("Tensor|ndarray|NDArray", function.__doc__ or ""):
                    self._extension_kernels.append(kernel)


def watched(watch: Watch, kernel: Kernel, function: Any, takes_numbers: bool) -> Any:
    @functools.wraps(function, updated=())
    def launch(*arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(function, *arguments, **keywords)
        return watch.launch(kernel, call, (arguments, keywords), takes_numbers)

    return launch
