"""Says which of the units that ran on an earlier snapshot rest on the same code in this one.

The other side of this is stages/reuse/comparison.cpp. It runs none of the project's code.
"""

from __future__ import annotations

import functools
import gc
import json
import os
import posixpath
import sys
from collections.abc import Iterable
from typing import Any

from .reach_effects import Effects
from .reach_names import PACKAGE, Meaning, Names
from .reach_statements import Module, Statement

Document = dict[str, Any]
# By module, the text of each statement that matters, in their order.
Essence = dict[str, list[str]]

PYTEST_NAMES = ("pytest", "setup", "teardown", "setUp", "tearDown")


class Snapshot:
    """The files under `root`, but for those `replaced`, which are None if it lacks them."""

    def __init__(self, root: str, replaced: dict[str, str | None], others: Snapshot | None = None) -> None:
        self._root, self._replaced, self._others = root, replaced, others
        self._modules: dict[str, Module | None] = {}

    def module(self, path: str) -> Module | None:
        if self._others and path not in self._replaced:
            return self._others.module(path)
        if path not in self._modules:
            source = self.source(path)
            self._modules[path] = None if source is None else Module(path, source)
        return self._modules[path]

    def source(self, path: str) -> bytes | None:
        if path in self._replaced:
            text = self._replaced[path]
            return None if text is None else bytes.fromhex(text)
        if not os.path.isfile(whole := os.path.join(self._root, path)):
            return None
        with open(whole, "rb") as file:
            return file.read()

    def is_folder(self, path: str) -> bool:
        was_there = any(each.startswith(f"{path}/") and text is not None for each, text in self._replaced.items())
        return was_there or os.path.isdir(os.path.join(self._root, path))

    def has_files_in(self, folder: str) -> bool:
        walk = os.walk(os.path.join(self._root, folder))
        paths = (os.path.relpath(os.path.join(place, name), self._root) for place, _, names in walk for name in names)
        return any("__pycache__" not in path and self._replaced.get(path, "") is not None for path in paths)


class Process:
    """What a footprint's process is made of in one snapshot."""

    def __init__(self, names: Names, entries: set[str], footprint: Document) -> None:
        self.names = names
        self.modules = find_imported(names, entries)
        self._effects = Effects(names, self.modules)
        self.settings = self._effects.settings
        # The modules that statements got at by their names as text.
        self.fetches: dict[tuple[str, str], list[str]] = {}
        self._footprint = footprint
        self._with_changers = functools.cache(self._add_changers)

    def _add_changers(self, meaning: Meaning) -> set[Statement]:
        return meaning.statements.union(*(self._effects.changers.get(end[:2], ()) for end in meaning.ends))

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
        return self.close([Meaning(self._effects.importers)], follows_fetches=False)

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
        meanings, heads = [Meaning(self._effects.of_process), *self.of_roots(roots)], set()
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


def essence_of(statements: set[Statement], heads: set[Statement] | None = None) -> Essence:
    essence: Essence = {}
    for statement in sorted(statements | (heads or set()), key=lambda each: each.place):
        essence.setdefault(statement.path, []).append(
            statement.text if statement in statements else statement.head_text
        )
    return essence


class Comparison:
    def __init__(self, now: Snapshot, before: Snapshot, question: Document) -> None:
        self._footprint = footprint = question["footprint"]
        self._added: list[str] = question["added"]
        self._old_files = before
        loaded = footprint["modules"]
        old, new = (Names(each, footprint["search_path"], loaded) for each in (before, now))
        roots = {root["path"] for unit in [footprint, *footprint["units"]] for root in unit["roots"]}
        entries = find_entries(old, roots)
        self._arrivals = [path for path in self._added if self._may_be_loaded(path, roots) or self._is_listed(path)]
        self._before = Process(old, entries, footprint)
        self._now = Process(new, entries | set(self._arrivals), footprint)
        self._spoilt = {each for place in question["spoilt_places"] for each in self._statements_at(place)}
        for touch in footprint["touches"]:
            for statement in (each for place in touch["places"] for each in self._statements_at(place)):
                if touch["kind"] == "module":
                    self._before.fetches.setdefault((statement.path, statement.text), []).append(touch["path"])
        self._now.fetches = self._before.fetches

    def _statements_at(self, place: Document) -> list[Statement]:
        return [each for each in self._before.names.statements(place["path"]) if each.holds_line(place["line"])]

    def _may_be_loaded(self, path: str, roots: set[str]) -> bool:
        """Whether pytest or Python may load a new file that nothing imports."""
        folder, name = posixpath.split(path)
        if name == PACKAGE:
            return any(each.startswith(f"{folder}/") for each in self._footprint["modules"])
        is_of_tests = "test" in name or folder in map(posixpath.dirname, roots)
        return name in ("sitecustomize.py", "usercustomize.py") or (is_of_tests and self._footprint["has_collected"])

    def _is_listed(self, path: str) -> bool:
        """Whether code that looks for plugins would come upon a new file."""
        folder = posixpath.dirname(path)
        while folder and not self._old_files.has_files_in(folder):
            folder = posixpath.dirname(folder)
        return any((touch["kind"], touch["path"]) == ("folder", folder) for touch in self._footprint["touches"])

    def _imports_other_modules(self) -> bool:
        old = self._before.choice_of_modules()
        reads = [place for touch in self._footprint["touches"] if touch["kind"] == "file" for place in touch["places"]]
        readers = {each for place in reads for each in self._statements_at(place)}
        return bool(old & readers & self._spoilt) or essence_of(old) != essence_of(self._now.choice_of_modules())

    def _hides_a_library(self, path: str) -> bool:
        folder, name = posixpath.split(path.removesuffix(f"/{PACKAGE}").removesuffix(".py"))
        installed = {posixpath.basename(each).partition(".")[0] for each in self._footprint["outside"]}
        is_taken = name in installed or name in getattr(sys, "stdlib_module_names", (name,))
        return is_taken and folder in self._now.names.search_path

    def unchanged_units(self) -> list[str]:
        if any(map(self._hides_a_library, self._added)) or self._imports_other_modules():
            return []
        if self._before.settings != self._now.settings:
            return []
        roots = self._footprint["roots"]
        hooks = [{"path": path, "name": ""} for path in self._arrivals if posixpath.basename(path) == "conftest.py"]
        old, new = self._before.shared(roots), self._now.shared(roots + hooks)
        if essence_of(*old) != essence_of(*new) or self._spoilt & old[0] or self._breaks_an_import(old[1]):
            return []

        @functools.cache
        def is_unchanged(listed: str) -> bool:
            own = json.loads(listed)
            before = self._before.close(self._before.of_roots(own), old[0])
            now = self._now.close(self._now.of_roots(own), new[0])
            # With what all share, since the order of the two can matter.
            paths = {each.path for each in before | now}
            before |= {each for each in old[0] if each.path in paths}
            now |= {each for each in new[0] if each.path in paths}
            return not before & self._spoilt and essence_of(before) == essence_of(now)

        return [unit["name"] for unit in self._footprint["units"] if is_unchanged(json.dumps(unit["roots"]))]

    def _breaks_an_import(self, heads: set[Statement]) -> bool:
        return any(not each.is_definition() for each in self._spoilt & heads)


def answer(request: Document) -> list[list[str]]:
    now, answers = Snapshot(request["root"], {}), []
    for question in request["questions"]:
        replaced = {**question["old_sources"], **dict.fromkeys(question["added"])}
        try:
            for path in set(replaced).intersection(question["footprint"]["modules"]):
                compile(now.source(path) or b"", path, "exec", dont_inherit=True)
            answers.append(Comparison(now, Snapshot(request["root"], replaced, now), question).unchanged_units())
        except (SyntaxError, ValueError, RecursionError):
            answers.append([])
    return answers


def main() -> None:
    sys.setrecursionlimit(10_000)
    gc.disable()  # All that it makes is needed to the end.
    print(f"\n{json.dumps(answer(json.load(sys.stdin)))}")
