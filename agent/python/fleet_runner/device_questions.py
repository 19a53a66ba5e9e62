"""Code for a GPU asks whether it has one. On the CPU those questions are rewritten, so that its kernels are reached."""

from __future__ import annotations

import ast
import builtins
import copy
import importlib.machinery
import os
import re
from collections.abc import Callable
from typing import Any

MENTIONS = re.compile(rb"\.is_cuda|\.is_cpu|\.type\b|cuda\.is_available")
# Rewritten code finds these among the builtins.
CHOOSES, NEEDS_GPU = "_fleet_takes_gpu_path", "_fleet_needs_gpu"


def rewrite_imports(root: str, takes_gpu_path: Callable[[bool], bool]) -> None:
    """`takes_gpu_path` hears of each choice between a path for a GPU and another, and whether its file uses Triton."""
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_rewritten(own: Any, name: str) -> Any:
        source = own.get_data(own.path) if own.path.startswith(root + os.sep) else b""
        if not MENTIONS.search(source):
            return get_code(own, name)
        # It is never cached, since the same file also runs on a GPU.
        tree = _Rewriter(b"triton" in source).visit(ast.parse(source, own.path))
        return compile(ast.fix_missing_locations(tree), own.path, "exec", dont_inherit=True)

    loader.get_code = get_rewritten
    vars(builtins).update({CHOOSES: takes_gpu_path, NEEDS_GPU: _needs_gpu})


def _needs_gpu() -> None:
    raise NotImplementedError("only a GPU gets past its check of the device")


class _Rewriter(ast.NodeTransformer):
    """A guard that only a GPU would pass lets Triton code through, and tells of other code that it needs one."""

    def __init__(self, uses_triton: bool) -> None:
        self._uses_triton = uses_triton

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        if on_gpu := _as_on_gpu(node.test, has_card=True):
            passes = on_gpu if self._uses_triton else ast.BoolOp(ast.And(), [on_gpu, _call(NEEDS_GPU)])
            node.test = ast.copy_location(ast.BoolOp(ast.Or(), [node.test, passes]), node.test)
        return node

    def visit_If(self, node: ast.If) -> ast.If:
        self.generic_visit(node)
        if isinstance(node.body[0], ast.Raise) and (on_gpu := _as_on_gpu(node.test, has_card=True)):
            raises = on_gpu if self._uses_triton else ast.BoolOp(ast.Or(), [on_gpu, _call(NEEDS_GPU)])
            node.test = ast.copy_location(ast.BoolOp(ast.And(), [node.test, raises]), node.test)
        else:
            node.test = self._choose(node.test)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.IfExp:
        self.generic_visit(node)
        node.test = self._choose(node.test)
        return node

    def _choose(self, test: ast.expr) -> ast.expr:
        """Code that believed in a card would move its tensors there, so only questions about tensors count."""
        if not (on_gpu := _as_on_gpu(test, has_card=False)):
            return test
        return ast.copy_location(ast.IfExp(_call(CHOOSES, self._uses_triton), on_gpu, test), test)


def _as_on_gpu(test: ast.expr, has_card: bool) -> ast.expr | None:
    """None if it asks nothing about a device."""
    answered: ast.expr = _Answerer(has_card).visit(copy.deepcopy(test))
    return answered if ast.dump(answered) != ast.dump(test) else None


class _Answerer(ast.NodeTransformer):
    def __init__(self, has_card: bool) -> None:
        self._has_card = has_card

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("is_cuda", "is_cpu"):
            return ast.Constant(node.attr == "is_cuda")
        is_kind = node.attr == "type" and ast.unparse(node.value).endswith(("device", "dev"))
        return ast.Constant("cuda") if is_kind else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        asks = self._has_card and ast.unparse(node.func).endswith("cuda.is_available")
        return ast.Constant(True) if asks else self.generic_visit(node)


def _call(name: str, *flags: bool) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [ast.Constant(each) for each in flags], [])
