"""Finds the statements that matter to code which never names them: those that change a variable, or the process."""

from __future__ import annotations

import ast
import functools
import posixpath
import re
import sys

from .reach_escapes import changes_in
from .reach_names import PACKAGE, Names
from .reach_statements import Call, Chain, Facts, Statement, chain_of, root_of

# A module's path, and a name in it.
Variable = tuple[str, str]

# Others' functions that leave nothing behind for a later test. Any other is taken to.
HARMLESS = re.compile(
    r"""(pytest|triton|typing|typing_extensions|functools|itertools|operator|collections|dataclasses|enum|abc|math|re|json
        |contextlib|inspect|platform|pathlib|logging|packaging|numba|hypothesis|parameterized|textwrap|copy|shutil\.which
        |importlib\.(util|metadata|import_module)
        |os\.(path|getenv)|warnings\.warn|unittest\.(skip\w*|expectedFailure)
        |jax\.(jit|vmap|numpy)|torch\.(\w+\.)?amp|torch\.(compile|compiler|jit|no_grad|inference_mode|enable_grad|_dynamo\.disable)
        |(torch|numpy)\.(tensor|array|asarray|zeros|ones|full|eye|arange|linspace|device|dtype|[fi]info|float\d+|random\.default_rng)
        |torch\.\w+\.(synchronize|device_count|current_device)|torch\.autograd\.function\.once_differentiable
        )(\.|$) | .*\.(get|(is|get|has)_\w+|[A-Z]\w*|split|startswith|lower)$
        # The languages in which kernels are written.
        | (cutlass|cuda\.tile|tilelang|helion|warp|taichi|nki|neuronxcc|jax\.experimental\.pallas)\.
          (\w+\.)*(jit|kernel|func|function|prim_func|macro|struct|autotune|dsl_user_op)$""",
    re.VERBOSE,
)
# Others' functions whose very purpose is to change the process for whatever runs after them.
SETTERS = re.compile(
    r".*\.(set_\w+|seterr|use_\w+|(en|dis)able_\w+)|os\.(environ\.(?!get|copy|items)\w+|chdir|putenv)|sys\.path\.\w+"
)
# As functions that register are called. Others that are handed on are mostly dtypes, versions and the like.
FUNCTION_NAME = re.compile(r"\w*(register|custom_op|triton_op|impl|define|dispatch|patch|hook)\w*")
READING_METHODS = re.compile(
    r"get|items|keys|values|copy|index|count|format|join|split|(starts|ends)with|(is|get|has)_\w+"
    r"|debug|info|warn(ing)?(_once)?|error|exception"
    r"|exec_module"  # What it runs is recorded as a module.
)


def _imports_by_name(statement: Statement) -> bool:
    return any(call.callee[-1:] in (("import_module",), ("__import__",)) for call in statement.whole.calls)


def _is_own_thing(statement: Statement) -> bool:
    return statement.is_definition() or statement.is_variable()


class Effects:
    def __init__(self, names: Names, modules: set[str]) -> None:
        """`modules` are those that a process has."""
        self._names = names
        self._changed_by = functools.cache(self._find_changed)
        self._run_by = functools.cache(self._find_run)
        self._changes_process = functools.cache(self._find_change_of_process)
        self._changes_something = functools.cache(lambda statement: any(changes_in(statement.node)))
        self.changers: dict[Variable, set[Statement]] = {}
        self.of_process: set[Statement] = set()
        # These choose, as their module is imported, which other modules are.
        self.importers: set[Statement] = set()
        # The assignments and calls with which one test may leave a library's setting behind for another.
        self.settings: set[str] = set()
        # Others' modules that are imported, and those among them that are there only for their effect.
        self.libraries: set[Chain] = set()
        self.unnamed_libraries: set[Chain] = set()
        for path in modules:
            statements = names.statements(path)
            mentioned = {chain[0] for each in statements for chain in each.whole.mentions if chain}
            for statement in statements:
                self._enter(statement, mentioned)

    def _enter(self, statement: Statement, mentioned: set[str]) -> None:
        run = self._run_on_import(statement) if statement.runs_on_import else set()
        for variable in self._changed_by(statement).union(*map(self._changed_by, run)):
            self.changers.setdefault(variable, set()).add(statement)
        if not statement.runs_on_import:
            return
        if self._acts(statement) or any(map(self._changes_process, run)):
            self.of_process.add(statement)
        if not statement.is_definition() and any(map(_imports_by_name, {statement, *run})):
            self.importers.add(statement)
        self.settings.update(self._find_settings(statement))
        imports = statement.head.imports.values()
        if imports and not self._names.imported_by(statement, imports):
            self._enter_library(statement, mentioned)

    def _enter_library(self, statement: Statement, mentioned: set[str]) -> None:
        modules = {each.loads for own in statement.head.imports.values() for each in own}
        self.libraries |= modules
        # What a module imports and never names is there for its effect, unless it is for others to import.
        if not statement.binds & {*mentioned, "*"} and posixpath.basename(statement.path) != PACKAGE:
            standard = getattr(sys, "stdlib_module_names", ())
            self.unnamed_libraries.update(each for each in modules if each and each[0] not in standard)

    def _find_settings(self, statement: Statement) -> list[str]:
        def foreign(chain: Chain) -> set[str]:
            return self._names.meaning(statement, chain).foreign

        stores = {chain for chain in statement.whole.stores if foreign(chain)}
        setters = {call.callee for call in statement.whole.calls if any(map(SETTERS.fullmatch, foreign(call.callee)))}
        if not (stores or setters):
            return []
        return [
            ast.dump(node)
            for node in ast.walk(statement.node)
            if (isinstance(node, ast.Call) and root_of(node.func) in setters)
            or (isinstance(node, (ast.Assign, ast.Delete)) and stores.intersection(map(root_of, node.targets)))
        ]

    def _is_variable(self, path: str, name: str) -> bool:
        return any(each.is_variable() for each in self._names.binders(path, name))

    def find_written(self, statement: Statement) -> set[Variable]:
        """What its own text assigns to, or calls a method of."""
        facts = statement.whole
        written = {(statement.path, name) for name in facts.globals}
        for chain in facts.stores:
            ends = self._names.meaning(statement, chain).ends
            # A name that its own module does not bind is a local one.
            written |= {(path, name) for path, name, _ in ends if self._is_global(statement, path, name)}
        for call in facts.calls:
            for path, name, rest in self._names.meaning(statement, call.callee).ends:
                is_method = bool(rest) and not READING_METHODS.fullmatch(rest[-1])
                if is_method and (self._is_variable(path, name) or (len(rest) > 1 and self._names.binders(path, name))):
                    written.add((path, name))
        return written

    def _find_changed(self, statement: Statement) -> set[Variable]:
        changed = self.find_written(statement)
        for call in statement.whole.calls:
            ends = {end[:2] for each in call.arguments for end in self._names.meaning(statement, each).ends}
            given = {end for end in ends if self._is_variable(*end)}
            if given and self._may_change_arguments(statement, call):
                changed |= given
        return changed

    def is_store(self, variable: Variable) -> bool:
        """Whether it is a list, a dict or a set that one test can fill for another."""
        return any(each.is_container() for each in self._names.binders(*variable))

    def _is_global(self, statement: Statement, path: str, name: str) -> bool:
        return path != statement.path or bool(self._names.binders(path, name))

    def _may_change_arguments(self, statement: Statement, call: Call) -> bool:
        callees = self._names.meaning(statement, call.callee).statements
        run = set().union(*(self._run_by(each) for each in callees if _is_own_thing(each)))
        return call.callee == ("next",) or any(map(self._changes_something, run))

    def _run_on_import(self, statement: Statement) -> set[Statement]:
        """With the variables that are called, since those say what is run."""
        run: set[Statement] = set()
        for call in statement.head.calls:
            callee = self._names.meaning(statement, call.callee)
            is_named = call.is_decorator or call.is_discarded
            called = {each for each in callee.statements if each.is_definition() or (is_named and each.is_variable())}
            only_keeps = call.is_decorator or (callee.foreign and not self._is_foreign_act(statement, call))
            for argument in () if only_keeps else call.arguments:
                called.update(filter(Statement.is_definition, self._names.meaning(statement, argument).statements))
            run = run.union(*map(self._run_by, called))
        if isinstance(statement.node, ast.ClassDef) and self._is_made_by_code(statement, set()):
            run |= self._run_by(statement)
        return run

    def _is_made_by_code(self, statement: Statement, seen: set[Statement]) -> bool:
        """Whether a class, or a base of it, has a metaclass or hears of its subclasses."""
        node = statement.node
        if statement in seen or not isinstance(node, ast.ClassDef):
            return False
        seen.add(statement)
        bases = [each for base in node.bases for each in self._names.meaning(statement, chain_of(base)).statements]
        is_told = bool(node.keywords) or "__init_subclass__" in statement.head.assigned
        return is_told or any(self._is_made_by_code(base, seen) for base in bases)

    def _find_run(self, start: Statement) -> set[Statement]:
        found, waiting = {start}, [start]
        for statement in waiting:
            for meaning in self._names.used_by(statement):
                is_followed = Statement.is_definition if statement.is_definition() else _is_own_thing
                new = set(filter(is_followed, meaning.statements)) - found
                found |= new
                waiting += new
        return found

    def _is_foreign_act(self, statement: Statement, call: Call) -> bool:
        return any(not HARMLESS.match(name) for name in self._names.meaning(statement, call.callee).foreign)

    def _find_change_of_process(self, statement: Statement) -> bool:
        """Of a function's calls only those count that can have no other purpose."""
        facts = statement.whole
        calls = [call for call in facts.calls if call.is_discarded or call.is_decorator]
        return (
            facts.binds_unknown_names
            or any(self._names.meaning(statement, chain).foreign for chain in facts.stores)
            or any(self._is_foreign_act(statement, call) for call in calls)
            or any(self._is_of_unknown_object(statement, *change) for change in changes_in(statement.node))
            or self._hands_on_foreign_function(statement)
        )

    def _is_of_unknown_object(self, statement: Statement, chain: Chain, method: str) -> bool:
        """A list or a dict that a module has written out is known: whoever uses it names it."""
        meaning = self._names.meaning(statement, chain)
        if meaning.foreign or READING_METHODS.fullmatch(method):
            return False
        binders = [each for path, name, _ in meaning.ends for each in self._names.binders(path, name)]
        is_function = bool(binders) and all(each.is_definition() for each in binders)
        is_module = bool(meaning.statements) and not any(map(_is_own_thing, binders)) and bool(method)
        return not (binders and all(each.is_container() for each in binders)) and not is_function and not is_module

    def _hands_on_foreign_function(self, statement: Statement) -> bool:
        """As `register = torch.library.custom_op` does."""
        if statement.is_definition():
            values = [node.value for node in ast.walk(statement.node) if isinstance(node, ast.Return) and node.value]
            values = [each for each in values if not isinstance(each, ast.Call) or root_of(each)[-1:] == ("partial",)]
        else:
            values = [node.value for node in ast.walk(statement.node) if isinstance(node, ast.Assign)]
        chains = {chain for chain in Facts(list(values)).mentions if FUNCTION_NAME.fullmatch(chain[-1])}
        return any(not HARMLESS.match(name) for each in chains for name in self._names.meaning(statement, each).foreign)

    def _acts(self, statement: Statement) -> bool:
        """Whether it may change the process by itself, as its module is imported."""
        head, node = statement.head, statement.node
        if head.binds_unknown_names or any(self._names.meaning(statement, chain).foreign for chain in head.stores):
            return True
        changes = [] if statement.is_definition() else list(changes_in(node))
        if isinstance(node, ast.AugAssign) and any(map(Statement.is_alias, self._binders_of(statement, node.target))):
            return True
        return any(self._is_of_unknown_object(statement, *change) for change in changes) or any(
            self._is_foreign_act(statement, call) or self._is_opaque(statement, call) for call in head.calls
        )

    def _binders_of(self, statement: Statement, target: ast.AST) -> set[Statement]:
        return self._names.meaning(statement, root_of(target)).statements

    def _is_opaque(self, statement: Statement, call: Call) -> bool:
        """As `library.define(...)` and `@op.register_fake` are: nothing says what the object does with it."""
        if not call.is_discarded and not call.is_decorator:
            return False
        if call.callee[:1] in (("exec",), ("eval",), ("__import__",)):
            return True
        for path, name, rest in self._names.meaning(statement, call.callee).ends:
            binders = self._names.binders(path, name)
            is_read = bool(rest) and READING_METHODS.fullmatch(rest[-1])
            if rest and not is_read and not all(each.is_container() for each in binders):
                return True
            if call.is_discarded and not rest and any(each.is_variable() for each in binders):
                return True
        return False
