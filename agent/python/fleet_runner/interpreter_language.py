"""Has Triton's interpreter read a kernel as the compiler does, where it does not by itself."""

from __future__ import annotations

import ast
import dataclasses
import importlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .interpreter_maths import NARROW


class StaticAssertionError(AssertionError):
    """A compiler would have turned the kernel down."""


def is_static_assertion(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, StaticAssertionError) or is_static_assertion(error.__cause__))


def mend_language(interpreter: Any) -> None:
    _mend_builtins(interpreter)
    _mend_statements(interpreter)
    _mend_debugging(interpreter)
    _mend_autotuner(importlib.import_module("triton.runtime").Autotuner)


def _mend_builtins(interpreter: Any) -> None:
    """It replaces these for each launch. It then knows no FNUZ, and indexes as numpy 2.4 no longer allows."""
    patch_tensor, patch_core = interpreter._patch_lang_tensor, interpreter._patch_lang_core

    def assert_statically(holds: Any, msg: str = "") -> None:
        if not holds:
            raise StaticAssertionError(msg)

    def mend_tensor(tensor: Any, *more: Any) -> None:
        patch_tensor(tensor, *more)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    def mend_core(language: Any, *more: Any) -> None:
        patch_core(language, *more)
        to_ir = language.dtype.to_ir
        language.dtype.to_ir = lambda self, builder: self if self.name in NARROW else to_ir(self, builder)
        language.static_assert = assert_statically

    interpreter._patch_lang_tensor, interpreter._patch_lang_core = mend_tensor, mend_core


def _mend_statements(interpreter: Any) -> None:
    """A loop counts in a tensor, unless it is static. An assert is the device's, which only debugging turns on."""
    language: Any = interpreter.tl

    def count(steps: range, *bounds: Any) -> Iterator[Any]:
        is_wide = any(isinstance(each, language.tensor) and each.dtype.primitive_bitwidth == 64 for each in bounds)
        dtype = language.int64 if is_wide or max(abs(steps.start), abs(steps.stop)) >= 2**31 else language.int32
        return (language.tensor(interpreter.TensorHandle(np.array([each], dtype.name), dtype), dtype) for each in steps)

    def visit_loop(transformer: Any, node: ast.For) -> ast.For:
        transformer.generic_visit(node)
        if isinstance(call := node.iter, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "range":
            node.iter = ast.Call(ast.Name("_fleet_count", ast.Load()), [call.func, *call.args], call.keywords)
        return node

    def visit_assert(_transformer: Any, node: ast.Assert) -> ast.Assert:
        node.test = ast.Call(ast.Name("_fleet_holds", ast.Load()), [node.test], [])
        return node

    def holds(test: Any) -> bool:
        values = test.handle.data if isinstance(test, language.tensor) else bool(test)
        return not interpreter.interpreter_builder.options.debug or bool(np.all(values))

    # Kernels get the interpreter's globals.
    interpreter._fleet_count = lambda make, *bounds, **more: count(make(*bounds, **more), *bounds)
    interpreter._fleet_holds = holds
    interpreter.ASTTransformer.visit_For, interpreter.ASTTransformer.visit_Assert = visit_loop, visit_assert


def _mend_debugging(interpreter: Any) -> None:
    run, builder = interpreter.InterpretedFunction.run, interpreter.interpreter_builder

    def run_as_asked(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        debugs = keywords.get("debug", kernel.kwargs.get("debug")) or os.environ.get("TRITON_DEBUG") == "1"
        builder.options = dataclasses.replace(builder.options, debug=bool(debugs))
        return run(kernel, *arguments, **keywords)

    interpreter.InterpretedFunction.run = run_as_asked


def _mend_autotuner(autotuner: Any) -> None:
    """The first config wins that a compiler would take."""
    run = autotuner.run

    def bench(tuner: Any, *_arguments: Any, config: Any, **_keywords: Any) -> list[float]:
        return [float(config in tuner.refused_configs)] * 3

    def run_first_sound(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        tuner.refused_configs = []
        while True:
            try:
                return run(tuner, *arguments, **keywords)
            except Exception as error:
                if not is_static_assertion(error) or tuner.best_config in tuner.refused_configs:
                    raise
                tuner.refused_configs.append(tuner.best_config)
                tuner.cache.clear()

    autotuner._bench, autotuner.run = bench, run_first_sound
