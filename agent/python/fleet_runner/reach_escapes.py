"""Finds code that changes an object of which its text does not say whose it is, as `table[name] = f` may."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .reach_statements import CONTAINERS, FUNCTIONS, Chain, chain_of, root_of

CONSTRUCTORS = ("__init__", "__post_init__")


def _within(scope: ast.AST) -> Iterator[ast.AST]:
    """Without what its functions hold."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, FUNCTIONS):
            yield from _within(child)


def _is_new(value: ast.AST | None) -> bool:
    is_made = isinstance(value, ast.Call) and chain_of(value.func) in (("list",), ("dict",), ("set",))
    return is_made or isinstance(value, (*CONTAINERS, ast.Constant, ast.JoinedStr, ast.BinOp))


def _own_names(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    """Those that can only stand for what this very call has made."""
    arguments = function.args
    given = [each.arg for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    own = {each.arg for each in (arguments.vararg, arguments.kwarg) if each}
    if function.name in CONSTRUCTORS:
        own.update(given[:1])
        del given[:1]
    explained: set[ast.AST] = set()
    for node in _within(function):
        if isinstance(node, FUNCTIONS):
            own.add(node.name)
        elif isinstance(node, ast.AugAssign):
            explained.add(node.target)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and _is_new(node.value):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            explained.update(targets)
            own.update(target.id for target in targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in explained:
            given.append(node.id)
    return own.difference(given)


def _change_by(node: ast.AST) -> tuple[ast.AST, str] | None:
    """The object, and the method that is called on it for its effect alone, if one is."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return node.value, ""
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if isinstance(call.func, ast.Attribute):
            return call.func.value, call.func.attr
        if chain_of(call.func) in (("setattr",), ("delattr",)) and call.args:
            return call.args[0], ""
    return None


def changes_in(statement: ast.stmt) -> Iterator[tuple[Chain, str]]:
    """Leaves out objects that a function has made itself. The chain is empty for one that has no name."""
    functions = [node for node in ast.walk(statement) if isinstance(node, FUNCTIONS)]
    outside = [] if isinstance(statement, FUNCTIONS) else [(set[str](), [statement, *_within(statement)])]
    for own, nodes in outside + [(_own_names(each), list(_within(each))) for each in functions]:
        for changed, method in filter(None, map(_change_by, nodes)):
            is_result = any(isinstance(each, ast.Call) for each in ast.walk(changed))
            chain = root_of(changed)
            if chain != ("super",) and (is_result or not own.intersection(chain[:1])):
                yield () if is_result else chain, method
