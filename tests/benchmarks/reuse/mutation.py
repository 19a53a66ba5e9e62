"""Small faults in Python and in data files, each at one place."""

import ast
import re
from typing import NamedTuple

SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult, ast.FloorDiv: ast.Mult}
SWAPS |= {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
SWAPS |= {ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.And: ast.Or, ast.Or: ast.And}
NUMBER = re.compile(r"(?<![\w.])\d+")


class Mutant(NamedTuple):
    path: str
    line: int
    kind: str
    text: str


def _replacements(node):
    if isinstance(node, ast.Constant) and isinstance(node.value, (bool, int, float)):
        return [ast.Constant(not node.value), ast.Constant(node.value + 2)]
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        return [ast.BinOp(node.left, SWAPS[type(node.op)](), node.right), node.left]
    if isinstance(node, ast.BoolOp):
        return [ast.BoolOp(SWAPS[type(node.op)](), node.values)]
    if isinstance(node, ast.Compare):
        return [ast.Compare(node.left, [SWAPS[type(each)]() for each in node.ops], node.comparators)]
    if isinstance(node, ast.Call) and len(node.args) == 2:
        return [ast.Call(node.func, node.args[::-1], node.keywords)]
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return [ast.Pass()] if is_call or isinstance(node, (ast.Assign, ast.AugAssign, ast.ImportFrom)) else []


def _of_python(path, text):
    lines = text.encode().splitlines(keepends=True)
    for statement in ast.parse(text).body:
        kind = "function" if isinstance(statement, (ast.FunctionDef, ast.ClassDef)) else "module level"
        for node, new in [(each, other) for each in ast.walk(statement) for other in _replacements(each)]:
            before = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
            after = [lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]]
            spelling = f"({ast.unparse(new)})" if isinstance(new, ast.expr) else ast.unparse(new)
            yield Mutant(path, node.lineno, kind, b"".join([*before, spelling.encode(), *after]).decode())


def _of_data(path, text):
    for match in NUMBER.finditer(text):
        changed = f"{text[: match.start()]}{int(match[0]) + 1}{text[match.end() :]}"
        yield Mutant(path, text.count("\n", 0, match.start()) + 1, "data", changed)


def mutants_of(project, patterns):
    for file in sorted({file for pattern in patterns for file in project.glob(pattern) if file.is_file()}):
        yield from (_of_python if file.suffix == ".py" else _of_data)(str(file.relative_to(project)), file.read_text())
