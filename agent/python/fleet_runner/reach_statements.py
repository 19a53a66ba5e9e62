"""Takes a module apart into its top-level statements, and says what each names, runs and changes.

Scopes are ignored: a local variable counts as the global of its name, which can only add dependencies.
"""

from __future__ import annotations

import ast
import copy
import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

Chain = tuple[str, ...]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DOTTED_NAME = re.compile(r"\w+(?:\.\w+)*")
CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)

# With these, code can get at anything without naming it.
REFLECTIVE_FUNCTIONS = {"eval", "exec", "__import__"}
REFLECTIVE_ATTRIBUTES = {"__subclasses__", "__globals__", "f_globals", "f_locals", "getmodule", "get_objects"}
REFLECTIVE_ATTRIBUTES |= {"exec_module", "module_from_spec", "load_module", "run_module", "run_path", "importorskip"}


class Sight(enum.IntEnum):
    """How far a statement sees beyond the names in it."""

    NAMES = 0
    MODULE = 1
    ALL = 2


class Import(NamedTuple):
    # The number of leading dots.
    level: int
    module: Chain
    # What the bound name stands for, from that module on.
    attributes: Chain
    # The module that is loaded, where that is more: `import a.b` binds `a`.
    loads: Chain


class Call(NamedTuple):
    # Empty if it is no chain of names.
    callee: Chain
    arguments: tuple[Chain, ...]
    is_decorator: bool = False
    is_discarded: bool = False


def chain_of(node: ast.AST) -> Chain:
    """`a.b.c`, also where `getattr` spells it out. Empty for anything else."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute):
        owner = chain_of(node.value)
        return owner and (*owner, node.attr)
    if isinstance(node, ast.Call) and chain_of(node.func) in (("getattr",), ("hasattr",)) and len(node.args) > 1:
        owner, name = chain_of(node.args[0]), node.args[1]
        return (*owner, str(name.value)) if owner and isinstance(name, ast.Constant) else ()
    return ()


def root_of(node: ast.AST) -> Chain:
    """The chain with which something like `a.b[0].c().d` begins."""
    while not chain_of(node) and isinstance(node, (ast.Attribute, ast.Subscript, ast.Call, ast.Starred)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return chain_of(node)


def _is_call_of(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and not node.args and chain_of(node.func) in [(name,) for name in names]


class Facts(ast.NodeVisitor):
    """Of some nodes, with all that they hold."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self.mentions: set[Chain] = set()
        self.calls: set[Call] = set()
        self.stores: set[Chain] = set()
        self.assigned: set[str] = set()
        self.globals: set[str] = set()
        # By the name that each binds, or by "*". Those under "" are used whole.
        self.imports: dict[str, list[Import]] = {}
        self.sight = Sight.NAMES
        self.binds_unknown_names = False
        for node in nodes:
            self.visit(node)

    def _see(self, sight: Sight) -> None:
        self.sight = max(self.sight, sight)

    def _mention(self, node: ast.expr) -> None:
        chain = chain_of(node)
        is_reflective = REFLECTIVE_ATTRIBUTES.intersection(chain) or (chain and chain[0] in REFLECTIVE_FUNCTIONS)
        if is_reflective or chain[:2] == ("sys", "modules") or getattr(node, "attr", "") in REFLECTIVE_ATTRIBUTES:
            self._see(Sight.ALL)
        if not chain:
            self.generic_visit(node)
        elif not isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and len(chain) == 1:
            self.assigned.add(chain[0])
        else:
            self.mentions.add(chain)

    def visit_Name(self, node: ast.Name) -> None:
        self._mention(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if not isinstance(node.ctx, ast.Load):
            self.stores.add(root_of(node))
        self._mention(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        is_store = not isinstance(node.ctx, ast.Load)
        if is_store and _is_call_of(node.value, "globals", "vars", "locals"):
            self.binds_unknown_names = True
            self.visit(node.slice)
        elif chain_of(node.value) == ("sys", "modules") and chain_of(node.slice) == ("__name__",) and not is_store:
            self._see(Sight.MODULE)
            self.binds_unknown_names = True
        else:
            self.stores.update([root_of(node)] if is_store else [])
            self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> None:
        asks_for_module = [chain_of(each) for each in node.comparators] == [("sys", "modules")]
        self.visit(node.left) if asks_for_module else self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.mentions.add(root_of(node.target))
        self.stores.add(root_of(node.target))
        self.generic_visit(node)

    def _annotate(self, node: ast.arg | ast.AnnAssign | ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        annotation = node.returns if isinstance(node, FUNCTIONS) else node.annotation
        for each in ast.walk(annotation) if annotation else ():
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                self.mentions.update(tuple(name.split(".")) for name in DOTTED_NAME.findall(each.value))

    def visit_arg(self, node: ast.arg | ast.AnnAssign) -> None:
        self._annotate(node)
        self.generic_visit(node)

    visit_AnnAssign = visit_arg

    def visit_Global(self, node: ast.Global) -> None:
        self.globals.update(node.names)

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit_Call(node.value, is_discarded=True) if isinstance(node.value, ast.Call) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call, is_decorator: bool = False, is_discarded: bool = False) -> None:
        callee, values = root_of(node.func), [*node.args, *(each.value for each in node.keywords)]
        first = node.args[0] if node.args else None
        if chain_of(node):
            self._mention(node)
            values = values[2:]
        elif callee[-1:] == ("importorskip",) and isinstance(first, ast.Constant):
            module = tuple(str(first.value).split("."))
            self.imports.setdefault("", []).append(Import(0, module, (), module))
        else:
            # In `make().to(device)`, `make` does not get them.
            given = values if chain_of(node.func) or not isinstance(node.func, ast.Attribute) else []
            self.calls.add(Call(callee, tuple(filter(None, map(root_of, given))), is_decorator, is_discarded))
            self.visit(node.func)
        if callee in (("setattr",), ("delattr",)) and first:
            self.stores.add((*root_of(first), ""))
        if _is_call_of(node, "globals", "vars", "locals"):
            self._see(Sight.MODULE)
            self.binds_unknown_names |= callee == ("globals",)
        for value in values:
            self.visit(value)

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        self.assigned.add(node.name)
        if not isinstance(node, ast.ClassDef):
            self._annotate(node)
        for decorator in node.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            self.visit_Call(call, is_decorator=True)
        for child in ast.iter_child_nodes(node):
            if child not in node.decorator_list:
                self.visit(child)

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _define

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = tuple(alias.name.split("."))
            bound = Import(0, module if alias.asname else module[:1], (), module)
            self.imports.setdefault(alias.asname or module[0], []).append(bound)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            names = () if alias.name == "*" else (alias.name,)
            self.imports.setdefault(alias.asname or alias.name, []).append(
                Import(node.level, module, names, module + names)
            )
            if (module, names) == (("sys",), ("modules",)):
                self._see(Sight.ALL)


def _without_bodies(node: ast.AST) -> ast.AST:
    """What of it runs when its module is imported."""
    if not isinstance(node, (ast.stmt, ast.ExceptHandler)):
        return node
    bare = copy.copy(node)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            is_body = name == "body" and isinstance(node, FUNCTIONS)
            setattr(bare, name, [] if is_body else [_without_bodies(each) for each in value])
    return bare


def _is_literal(node: ast.AST | None) -> bool:
    parts = (ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Load)
    return node is None or all(isinstance(each, parts) for each in ast.walk(node))


class Guard(NamedTuple):
    test: ast.expr
    holds: bool


class Statement:
    """One under `if` stands by itself, with the conditions as part of it."""

    def __init__(self, path: str, place: int, node: ast.stmt, guards: tuple[Guard, ...]) -> None:
        self.path, self.place, self.node, self._guards = path, place, node, guards
        self.head = Facts([*(guard.test for guard in guards), _without_bodies(node)])
        self.binds = {node.name} if isinstance(node, ast.ClassDef) else self.head.assigned | set(self.head.imports)
        self.value = node.value if isinstance(node, (ast.Assign, ast.AnnAssign)) else None
        conditions = [ast.unparse(guard.test) for guard in guards if guard.holds]
        self.is_for_types = any(each in ("TYPE_CHECKING", "typing.TYPE_CHECKING") for each in conditions)
        self.runs_on_import = not self.is_for_types and "__name__ == '__main__'" not in conditions

    @functools.cached_property
    def whole(self) -> Facts:
        return Facts([*(guard.test for guard in self._guards), self.node])

    @functools.cached_property
    def text(self) -> str:
        """Without comments and layout."""
        return self._dump(self.node)

    @functools.cached_property
    def head_text(self) -> str:
        return self._dump(_without_bodies(self.node))

    def _dump(self, node: ast.AST) -> str:
        return "".join(f"{ast.dump(guard.test)}{guard.holds}" for guard in self._guards) + ast.dump(node)

    def holds_line(self, line: int) -> bool:
        nodes = [self.node, *getattr(self.node, "decorator_list", []), *(guard.test for guard in self._guards)]
        return any(node.lineno <= line <= (node.end_lineno or node.lineno) for node in nodes)

    def is_definition(self) -> bool:
        return isinstance(self.node, (*FUNCTIONS, ast.ClassDef))

    def is_variable(self) -> bool:
        """Whether it binds something that a call could change."""
        return not self.is_definition() and not self.is_import() and not isinstance(self.value, ast.Constant)

    def is_alias(self) -> bool:
        """Whether it may give a second name to something that has one."""
        return isinstance(self.value, (ast.Name, ast.Attribute, ast.Subscript, ast.Call))

    def is_import(self) -> bool:
        return isinstance(self.node, (ast.Import, ast.ImportFrom))

    def is_container(self) -> bool:
        return isinstance(self.value, CONTAINERS)

    def cannot_raise(self) -> bool:
        node = self.node
        if self.head.mentions or self.head.calls or self.head.imports:
            return False
        if isinstance(node, FUNCTIONS):
            return all(map(_is_literal, [*node.args.defaults, *node.args.kw_defaults]))
        if isinstance(node, ast.Assign):
            return all(isinstance(each, ast.Name) for each in node.targets) and _is_literal(node.value)
        return isinstance(node, ast.Expr) and _is_literal(node.value)


def _flatten(body: list[ast.stmt], guards: tuple[Guard, ...]) -> Iterator[tuple[ast.stmt, tuple[Guard, ...]]]:
    for node in body:
        if isinstance(node, ast.If):
            yield from _flatten(node.body, (*guards, Guard(node.test, True)))
            yield from _flatten(node.orelse, (*guards, Guard(node.test, False)))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield single, guards
        else:
            yield node, guards


class Module:
    def __init__(self, path: str, source: bytes) -> None:
        """Raises SyntaxError or ValueError."""
        nodes = _flatten(ast.parse(source).body, ())
        self.statements = [Statement(path, place, *each) for place, each in enumerate(nodes)]
        self.binders: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.binds:
                self.binders.setdefault(name, []).append(statement)
