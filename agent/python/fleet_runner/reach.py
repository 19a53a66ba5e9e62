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
from collections.abc import Iterator

from .reach_names import PACKAGE, Meaning, Names
from .reach_process import Document, Process, find_entries
from .reach_statements import Module, Statement

# By module, the text of each statement that matters, in their order.
Essence = dict[str, list[str]]
# As Process.shared gives it.
Shared = tuple[set[Statement], set[Statement]]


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
        self._changed, self._run = question["old_sources"], question["run"]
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
        is_of_tests = "test" in name or folder in {posixpath.dirname(root) for root in roots}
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

    def _is_reordered(self, path: str) -> bool:
        """Whether a module has its imports, and what acts on the process, in another order."""
        old, new = (
            [each.text for each in side.names.statements(path) if each.is_import() or each in side.effects.of_process]
            for side in (self._before, self._now)
        )
        return [each for each in old if each in new] != [each for each in new if each in old]

    def _has_lost_a_module(self, path: str) -> bool:
        old, new = self._before.names, self._now.names
        for statement in new.statements(path):
            imports = statement.whole.imports.values()
            if old.imported_by(statement, imports) - new.imported_by(statement, imports):
                return True
        return False

    def _find_changes_for_all(self, old: Shared, new: Shared) -> Iterator[str]:
        before, now = self._before.effects, self._now.effects
        yield from (f"{path} hides a library" for path in self._added if self._hides_a_library(path))
        if self._imports_other_modules():
            yield "other modules may be imported by name"
        if before.settings != now.settings:
            yield "a library's settings or os.environ are changed in another way"
        for name in (before.unnamed_libraries - now.libraries) | (now.unnamed_libraries - before.libraries):
            yield f"the import of {'.'.join(name)}, which is there only for its effect, has come or gone"
        for path in sorted(self._before.modules):
            if path in self._changed and self._is_reordered(path):
                yield f"{path} has its imports in another order"
            if self._has_lost_a_module(path):
                yield f"{path} imports a module that is gone"
        # A new file of tests often begins as the others do, and doing that once more changes nothing.
        known = {each.text for each in old[0]}
        repeated = {each for each in new[0] if each.path in self._added and each.text in known}
        was, has = essence_of(*old), essence_of(new[0] - repeated, new[1])
        spoilt = self._spoilt & (old[0] | {each for each in old[1] if not each.is_definition()})
        for path in sorted({each for each in {*was, *has} if was.get(each) != has.get(each)}):
            yield f"{path} has changed in what the whole process rests on"
        for statement in spoilt:
            yield f"what {statement.path}:{statement.node.lineno} reads for the whole process has changed"

    def _find_refilled_stores(self) -> set[Statement]:
        """The lists and dicts of modules that new code may fill in another way, by the functions that it calls."""
        now, fresh = self._now, set()
        for path in now.modules.intersection([*self._changed, *self._added]):
            known = {each.text for each in self._before.names.statements(path)}
            fresh |= {each for each in now.names.statements(path) if each.is_definition() and each.text not in known}
        called = filter(Statement.is_definition, now.close([Meaning(fresh)]))
        stores = filter(now.effects.is_store, set().union(*map(now.effects.find_written, called)))
        return {each for store in stores for each in now.names.binders(*store)}

    def unchanged_units(self) -> list[str]:
        roots = self._footprint["roots"]
        hooks = [{"path": path, "name": ""} for path in self._arrivals if posixpath.basename(path) == "conftest.py"]
        old, new = self._before.shared(roots), self._now.shared(roots + hooks)
        if obstacle := next(self._find_changes_for_all(old, new), None):
            print(f"no verdict of run {self._run} is reused: {obstacle}")
            return []

        refilled = self._find_refilled_stores()

        @functools.cache
        def is_unchanged(listed: str) -> bool:
            own = json.loads(listed)
            before = self._before.close(self._before.of_roots(own), old[0])
            now = self._now.close(self._now.of_roots(own), new[0])
            # With what all share, since the order of the two can matter.
            paths = {each.path for each in before | now}
            before |= {each for each in old[0] if each.path in paths}
            now |= {each for each in new[0] if each.path in paths}
            return not before & self._spoilt and not now & refilled and essence_of(before) == essence_of(now)

        return [unit["name"] for unit in self._footprint["units"] if is_unchanged(json.dumps(unit["roots"]))]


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
