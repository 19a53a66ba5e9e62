"""Finds the statements that matter to code which never names them: those that change a variable, or the process."""

from __future__ import annotations

import ast
import functools
import posixpath
import re

from .reach_names import PACKAGE, Names
from .reach_statements import Call, Chain, Statement, chain_of, root_of

# A module's path, and a name in it.
Variable = tuple[str, str]

# Others' functions that leave nothing behind for a later test. Any other is taken to.
HARMLESS = re.compile(
    r"""(pytest|triton|typing|typing_extensions|functools|itertools|operator|collections|dataclasses|enum|abc|math|re|json
        |contextlib|inspect|platform|pathlib|logging|packaging|numba|hypothesis|parameterized|textwrap|copy|shutil\.which
        |importlib\.(util\.find_spec|metadata|import_module)|os\.(path|getenv)|warnings\.warn|unittest\.(skip\w*|expectedFailure)
        |jax\.(jit|vmap|numpy)|torch\.(\w+\.)?amp|torch\.(compile|compiler|jit|no_grad|inference_mode|enable_grad|_dynamo\.disable)
        |(torch|numpy)\.(tensor|array|asarray|zeros|ones|full|eye|arange|linspace|device|dtype|[fi]info|float\d+|random\.default_rng)
        |torch\.\w+\.(synchronize|device_count|current_device)|torch\.autograd\.function\.once_differentiable
        )(\.|$) | .*\.(get|(is|get|has)_\w+|[A-Z]\w*|split|startswith|lower)$""",
    re.VERBOSE,
)
# Others' functions whose very purpose is to change the process for whatever runs after them.
SETTERS = re.compile(
    r".*\.(set_?\w+|use_\w+|(en|dis)able_\w+)|os\.(environ\.(?!get|copy|items)\w+|chdir|putenv)|sys\.path\.\w+"
)
READING_METHODS = re.compile(
    r"get|items|keys|values|copy|index|count|format|join|split|(starts|ends)with|(is|get|has)_\w+"
    r"|debug|info|warn(ing)?(_once)?|error|exception"
)


def _imports_by_name(statement: Statement) -> bool:
    return any(call.callee[-1:] in (("import_module",), ("__import__",)) for call in statement.whole.calls)


class Effects:
    def __init__(self, names: Names, modules: set[str]) -> None:
        """`modules` are those that a process has."""
        self._names = names
        self._changed_by = functools.cache(self._find_changed)
        self._run_by = functools.cache(self._find_run)
        self._changes_process = functools.cache(self._find_change_of_process)
        self.changers: dict[Variable, set[Statement]] = {}
        self.of_process: set[Statement] = set()
        # These choose, as their module is imported, which other modules are.
        self.importers: set[Statement] = set()
        # By module, the assignments and calls with which one test may leave a library's setting behind for another.
        self.settings: dict[str, list[str]] = {}
        for path in modules:
            statements = names.statements(path)
            mentioned = {chain[0] for each in statements for chain in each.whole.mentions if chain}
            for statement in statements:
                self._enter(statement, mentioned)

    def _enter(self, statement: Statement, mentioned: set[str]) -> None:
        run = self._run_on_import(statement) if statement.runs_on_import else set()
        for variable in self._changed_by(statement).union(*map(self._changed_by, run)):
            self.changers.setdefault(variable, set()).add(statement)
        if statement.runs_on_import and (self._acts(statement, mentioned) or any(map(self._changes_process, run))):
            self.of_process.add(statement)
        if statement.runs_on_import and not statement.is_definition() and any(map(_imports_by_name, {statement, *run})):
            self.importers.add(statement)
        if settings := self._find_settings(statement):
            self.settings.setdefault(statement.path, []).extend(settings)

    def _find_settings(self, statement: Statement) -> list[str]:
        def foreign(chain: Chain) -> set[str]:
            return self._names.meaning(statement, chain).foreign

        stores = {chain for chain in statement.whole.stores if foreign(chain)}
        setters = {call.callee for call in statement.whole.calls if any(map(SETTERS.fullmatch, foreign(call.callee)))}
        if not (stores or setters) or not statement.runs_on_import:
            return []
        return [
            ast.dump(node)
            for node in ast.walk(statement.node)
            if (isinstance(node, ast.Call) and root_of(node.func) in setters)
            or (isinstance(node, (ast.Assign, ast.Delete)) and stores.intersection(map(root_of, node.targets)))
        ]

    def _find_changed(self, statement: Statement) -> set[Variable]:
        def ends(chain: Chain) -> set[tuple[str, str, Chain]]:
            return self._names.meaning(statement, chain).ends

        def is_variable(path: str, name: str) -> bool:
            return any(each.is_variable() for each in self._names.binders(path, name))

        facts = statement.whole
        changed = {(statement.path, name) for name in facts.globals}
        for chain in facts.stores:
            # A name that its own module does not bind is a local one.
            changed |= {(path, name) for path, name, _ in ends(chain) if self._is_global(statement, path, name)}
        for call in facts.calls:
            for path, name, rest in ends(call.callee):
                is_method = bool(rest) and not READING_METHODS.fullmatch(rest[-1])
                if is_method and (is_variable(path, name) or (len(rest) > 1 and self._names.binders(path, name))):
                    changed.add((path, name))
            if self._is_own(statement, call.callee):
                changed |= {end[:2] for each in call.arguments for end in ends(each) if is_variable(*end[:2])}
        return changed

    def _is_global(self, statement: Statement, path: str, name: str) -> bool:
        return path != statement.path or bool(self._names.binders(path, name))

    def _is_own(self, statement: Statement, chain: Chain) -> bool:
        return any(self._names.binders(path, name) for path, name, _ in self._names.meaning(statement, chain).ends)

    def _run_on_import(self, statement: Statement) -> set[Statement]:
        chains = [call.callee for call in statement.head.calls]
        chains += [each for call in statement.head.calls if not call.is_decorator for each in call.arguments]
        run: set[Statement] = set()
        for chain in chains:
            for each in self._names.meaning(statement, chain).statements:
                run |= self._run_by(each) if each.is_definition() else set()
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
                new = {each for each in meaning.statements if each.is_definition()} - found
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
        )

    def _acts(self, statement: Statement, mentioned: set[str]) -> bool:
        """Whether it may change the process by itself, as its module is imported."""
        head = statement.head
        if head.binds_unknown_names or any(self._names.meaning(statement, chain).foreign for chain in head.stores):
            return True
        if isinstance(statement.node, (ast.Import, ast.ImportFrom)):
            # What a module imports and never names is there for its effect, unless it is for others to import.
            is_future = getattr(statement.node, "module", "") == "__future__"
            is_unused = not statement.binds & {*mentioned, "*"} and posixpath.basename(statement.path) != PACKAGE
            return is_future or (is_unused and not self._names.imported_by(statement, head.imports.values()))
        return any(self._is_foreign_act(statement, call) or self._is_opaque(statement, call) for call in head.calls)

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
