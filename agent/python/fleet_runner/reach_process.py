"""What a pytest session or a runner is made of, in one snapshot."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from .reach_effects import Effects
from .reach_names import Meaning, Names
from .reach_statements import Statement

Document = dict[str, Any]

PYTEST_NAMES = ("pytest", "setup", "teardown", "setUp", "tearDown")


class Process:
    """What a footprint's process is made of in one snapshot."""

    def __init__(self, names: Names, entries: set[str], footprint: Document) -> None:
        self.names = names
        self.modules = find_imported(names, entries)
        self.effects = Effects(names, self.modules)
        # The modules that statements got at by their names as text.
        self.fetches: dict[tuple[str, str], list[str]] = {}
        self._footprint = footprint
        self._with_changers = functools.cache(self._add_changers)

    def _add_changers(self, meaning: Meaning) -> set[Statement]:
        return meaning.statements.union(*(self.effects.changers.get(end[:2], ()) for end in meaning.ends))

    def close(
        self, meanings: Iterable[Meaning], known: set[Statement] | None = None, follows_fetches: bool = True
    ) -> set[Statement]:
        """With all that they use, and all that changes that. `known` is closed already, and is left out."""
        found: set[Statement] = set()
        waiting, seen = list(meanings), set()
        for meaning in waiting:
            if meaning in seen:
                continue
            seen.add(meaning)
            for statement in self._with_changers(meaning) - found - (known or set()):
                found.add(statement)
                waiting += self.names.used_by(statement)
                if follows_fetches and self.fetches:
                    waiting += map(self.names.of_module, self.fetches.get((statement.path, statement.text), []))
        return found

    def choice_of_modules(self) -> set[Statement]:
        """What decides which modules are imported by name. It is without those modules themselves."""
        return self.close([Meaning(self.effects.importers)], follows_fetches=False)

    def of_roots(self, roots: list[Document]) -> list[Meaning]:
        return [self._of_root(root["path"], root["name"]) for root in roots]

    def _of_root(self, path: str, name: str) -> Meaning:
        if not self._footprint["has_collected"] or self.names.binders(path, "*"):
            return self.names.of_module(path, "" if self._footprint["has_collected"] else name)
        is_one_test = any(each.is_definition() for each in self.names.binders(path, name))
        meaning = Meaning()
        for statement in self.names.statements(path):
            if not statement.is_definition() or not is_one_test or name in statement.binds:
                meaning.statements.add(statement)
            # pytest finds these by itself, also among what the module imports.
            for bound in statement.binds:
                found = self.names.meaning(statement, (bound,))
                is_test = bound == name or (not is_one_test and bound.lower().startswith("test"))
                if is_test or bound.startswith(PYTEST_NAMES) or any(map(_is_fixture, found.statements)):
                    meaning.statements |= found.statements
                    meaning.ends |= found.ends
        return meaning

    def shared(self, roots: list[Document]) -> tuple[set[Statement], set[Statement]]:
        """What every unit rests on: whole statements, and those of which only the part that runs on import counts."""
        meanings, heads = [Meaning(self.effects.of_process), *self.of_roots(roots)], set()
        # Nothing will show beforehand whether these can still be imported.
        for path in self._footprint["late_modules"]:
            for statement in self.names.statements(path):
                if statement.cannot_raise() or not statement.runs_on_import:
                    continue
                heads.add(statement)
                meanings += (self.names.meaning(statement, call.callee) for call in statement.head.calls)
                named = [*statement.head.mentions]
                named += [(name,) for name, own in statement.head.imports.items() if own[0].attributes]
                for chain in named:
                    heads |= self.names.meaning(statement, chain).statements
        return self.close(meanings), heads


def _is_fixture(statement: Statement) -> bool:
    return any("fixture" in call.callee[-1] for call in statement.head.calls if call.callee)


def find_imported(names: Names, entries: set[str]) -> set[str]:
    found, waiting = set(entries), list(entries)
    for path in waiting:
        for statement in names.statements(path):
            imports = statement.head.imports.values() if statement.runs_on_import else ()
            new = names.imported_by(statement, imports) - found
            found |= new
            waiting += new
    return found


def find_entries(names: Names, roots: set[str]) -> set[str]:
    """The modules from which imports lead to all that were loaded."""
    imported = {
        path
        for importer in names.loaded
        for statement in names.statements(importer)
        for path in names.imported_by(statement, statement.head.imports.values() if statement.runs_on_import else ())
    }
    entries = roots | (set(names.loaded) - imported)
    return entries | (set(names.loaded) - find_imported(names, entries))
