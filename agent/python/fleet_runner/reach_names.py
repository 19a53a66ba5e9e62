"""Follows names through the modules of one snapshot, to the statements that bind them."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from .reach_statements import Chain, Import, Module, Sight, Statement

PACKAGE = "__init__.py"


class Files(Protocol):
    def module(self, path: str) -> Module | None: ...
    def is_folder(self, path: str) -> bool: ...


@dataclass(eq=False)
class Meaning:
    """All that a name may stand for."""

    statements: set[Statement] = field(default_factory=set)
    # The project's own things at which it ends: a module's path, a name in it, and the attributes that follow.
    ends: set[tuple[str, str, Chain]] = field(default_factory=set)
    # The whole names of those from elsewhere, such as "torch.manual_seed".
    foreign: set[str] = field(default_factory=set)
    visited: set[tuple[str, Chain]] = field(default_factory=set)


class Names:
    """A package goes by the path of its __init__.py, even if it has none."""

    def __init__(self, files: Files, search_path: list[str], loaded: list[str]) -> None:
        self._files, self.loaded = files, loaded
        self.search_path = sorted({*search_path, *map(self._top_of, loaded)})
        self.meaning = functools.cache(self._meaning)
        self.used_by = functools.cache(self._used_by)
        self.of_module = functools.cache(self._of_module)
        self.binders = functools.cache(self._binders)
        self.modules_on_the_way = functools.cache(self._modules_on_the_way)
        self._children = functools.cache(self._find_children)

    def statements(self, path: str) -> list[Statement]:
        module = self._files.module(path)
        return module.statements if module else []

    def _binders(self, path: str, name: str) -> list[Statement]:
        module = self._files.module(path)
        return module.binders.get(name, []) if module else []

    def _top_of(self, path: str) -> str:
        folder = posixpath.dirname(path)
        while folder and self._files.module(posixpath.join(folder, PACKAGE)):
            folder = posixpath.dirname(folder)
        return folder

    def _find_in(self, folder: str, name: str) -> list[str]:
        path = posixpath.join(folder, name)
        found = [f"{path}.py"] if self._files.module(f"{path}.py") else []
        return found + ([posixpath.join(path, PACKAGE)] if self._files.is_folder(path) else [])

    def _find_children(self, path: str, name: str) -> list[str]:
        return self._find_in(posixpath.dirname(path), name) if posixpath.basename(path) == PACKAGE else []

    def _modules_on_the_way(self, importer: str, level: int, module: Chain) -> list[list[str]]:
        """For each part of its name, the files that it may be: the search path has changed as the process ran."""
        folder = importer
        for _ in range(level):
            folder = posixpath.dirname(folder)
        tops = [folder] if level else self.search_path
        steps = [[posixpath.join(top, PACKAGE) for top in tops]]
        for name in module:
            steps.append([child for parent in steps[-1] for child in self._children(parent, name)])
        return steps if level else steps[1:]

    def _follow(self, importer: str, bound: Import, rest: Chain, meaning: Meaning) -> None:
        paths = self.modules_on_the_way(importer, bound.level, bound.module)[-1]
        for path in paths:
            self._look_into(path, bound.attributes + rest, meaning)
        # A mere folder gives way to an installed package of its name.
        if not bound.level and not any(map(self._files.module, paths)):
            meaning.foreign.add(".".join(bound.module + bound.attributes + rest))

    def _look_into(self, path: str, chain: Chain, meaning: Meaning) -> None:
        """From outside the module. Without a name, all of it."""
        if (path, chain) in meaning.visited or len(chain) > 50:
            return
        meaning.visited.add((path, chain))
        if not chain or chain[0] == "__dict__":
            self._take_whole(path, meaning)
            return
        self._look_up(path, chain, meaning)
        if all(each.is_for_types for each in self.binders(path, chain[0])) and not self._children(path, chain[0]):
            meaning.statements.update(self.binders(path, "__getattr__"))
            meaning.ends.add((path, chain[0], chain[1:]))

    def _take_whole(self, path: str, meaning: Meaning) -> None:
        meaning.statements.update(self.statements(path))
        for statement in self.statements(path):
            for bound in statement.head.imports.get("*", []):
                self._follow(path, bound, (), meaning)
            for name in statement.binds:
                self._look_up(path, (name,), meaning)
        if posixpath.basename(path) == PACKAGE:
            for other in self.loaded:
                if other.startswith(path.removesuffix(PACKAGE)):
                    self._look_into(other, (), meaning)

    def _look_up(self, path: str, chain: Chain, meaning: Meaning) -> None:
        name, rest = chain[0], chain[1:]
        for statement in self.binders(path, name):
            meaning.statements.add(statement)
            for bound in statement.head.imports.get(name, []):
                self._follow(path, bound, rest, meaning)
            if name in statement.head.assigned:
                meaning.ends.add((path, name, rest))
        for statement in self.binders(path, "*"):
            meaning.statements.add(statement)
            for bound in statement.head.imports["*"]:
                self._follow(path, bound, chain, meaning)
                for source in self.modules_on_the_way(path, bound.level, bound.module)[-1]:
                    self._look_up_all(source, meaning)
        for child in self._children(path, name):
            self._look_into(child, rest, meaning)

    def _look_up_all(self, path: str, meaning: Meaning) -> None:
        if binders := self.binders(path, "__all__"):
            meaning.statements.update(binders)
            meaning.ends.add((path, "__all__", ()))

    def _of_module(self, path: str, name: str = "") -> Meaning:
        meaning = Meaning()
        self._look_into(path, (name,) if name else (), meaning)
        return meaning

    def _meaning(self, statement: Statement, chain: Chain) -> Meaning:
        meaning = Meaning()
        if not chain:
            return meaning
        self._look_up(statement.path, chain, meaning)
        for bound in statement.whole.imports.get(chain[0], []):
            self._follow(statement.path, bound, chain[1:], meaning)
        if not self.binders(statement.path, chain[0]):
            meaning.ends.add((statement.path, chain[0], chain[1:]))  # A `global` statement may bind it.
        return meaning

    def _used_by(self, statement: Statement) -> list[Meaning]:
        facts = statement.whole
        meanings = [self.meaning(statement, chain) for chain in facts.mentions]
        for bound in facts.imports.get("", []):
            meanings.append(whole := Meaning())
            self._follow(statement.path, bound, (), whole)
        seen: dict[Sight, list[str]] = {Sight.NAMES: [], Sight.MODULE: [statement.path], Sight.ALL: self.loaded}
        return meanings + [self.of_module(path) for path in seen[facts.sight]]

    def imported_by(self, statement: Statement, imports: Iterable[list[Import]]) -> set[str]:
        """The files that these imports of a statement load."""
        ways = [self.modules_on_the_way(statement.path, each.level, each.loads) for own in imports for each in own]
        return {path for way in ways for step in way for path in step if self._files.module(path)}
