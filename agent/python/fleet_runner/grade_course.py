"""Grades tests: watches each once, reruns it with one spoil after another, and keeps to the time that it has."""

from __future__ import annotations

import contextlib
import gc
import os
import random
import resource
import sys
import time
from dataclasses import dataclass
from typing import Callable, NamedTuple

from .grade_buffers import filled_allocations
from .grade_comparisons import Comparisons
from .grade_device import is_context_broken, is_idle_during
from .grade_hooks import Hooks
from .grade_journal import MISSED, NOTICED, VOID, Journal, Record
from .grade_order import Trial, trials_in_order
from .grade_sources import Sources
from .grade_spoils import SPOILS
from .grade_subjects import UnknownSubjectError, watch_subject
from .grade_watch import Aim, Kernel, Sighting, Watch

# Of the budget, for seeing what the tests launch.
SHARE_FOR_WATCHING = 0.6
# A spoiled test hangs if it takes so many times as long as it did, and so many seconds at least.
HANG_FACTOR, SHORTEST_HANG = 10, 5
REPORT_INTERVAL = 10


@dataclass
class Request:
    """As agent/stages/grade writes it."""

    tests: list[str]
    subjects: list[str]
    # None: everything is graded.
    changed_files: list[str] | None
    root: str
    directory: str
    journal: str
    report: str
    on_gpu: bool
    started_at: float
    # None: every spoil is to be tried.
    budget: float | None
    timeout: float
    test_timeout: float


class Test(NamedTuple):
    file: str
    # Takes the seconds after which it hangs. True if it passed, False if it failed, and None if it skipped.
    run: Callable[[float], bool | None]


class Run(NamedTuple):
    has_passed: bool | None
    sighting: Sighting
    seconds: float


class Course:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._sources = Sources(request.root, request.directory, request.changed_files)
        self._watch = Watch()
        self._hooks = Hooks(self._watch, self._sources)
        self._comparisons = Comparisons(self._sources.is_own, self._watch.is_in_kernel)
        self._tests: dict[str, Test] = {}
        self._warm: set[str] = set()
        self._reported_at = 0.0

    def grade(self, tests: dict[str, Test]) -> None:
        self._tests = tests
        self._journal = journal = Journal(self._request.journal)
        self._report(is_over=False)
        self._hooks.attach()
        self._add_kernels(self._sources.kernels() + self._hooks.kernels() + self._watch_subjects())
        is_touched = journal.kernels or self._sources.has_native_change()
        for name, test in tests.items():
            if name in journal.records:
                continue
            if not is_touched and not self._sources.has_changed(test.file):
                journal.add_record(Record(name, is_wanted=False))
            elif self._seconds_left(SHARE_FOR_WATCHING) > 0:
                self._watch_test(name)
        self._add_kernels(self._hooks.kernels())
        self._try_spoils([journal.records[name] for name in tests if name in journal.records])
        self._report(is_over=True)

    def _add_kernels(self, kernels: list[Kernel]) -> None:
        renamed = {self._sources.kernel_at(each.__code__.co_filename, each.__name__) for each in self._hooks.named}
        subjects = self._request.subjects
        kept = [each for each in kernels if each not in renamed or each.name in subjects]
        self._journal.add_kernels({each.name for each in kept if self._sources.is_touched(each)})

    def _watch_subjects(self) -> list[Kernel]:
        kernels = []
        for subject in self._request.subjects:
            try:
                kernels.append(watch_subject(subject, self._watch, self._hooks, self._sources))
            except UnknownSubjectError as error:
                self._journal.add_trouble(str(error))
        return kernels

    def _seconds_left(self, share: float = 1) -> float:
        request, spent = self._request, time.time() - self._request.started_at
        if request.budget is None:
            return request.timeout - spent
        return min(request.timeout - spent, share * request.budget - spent + self._journal.lost_seconds)

    def _report(self, is_over: bool) -> None:
        self._journal.write_report(self._request.report, self._request.tests, is_over)
        self._reported_at = time.monotonic()

    def _run(self, name: str, aim: Aim | None, fills: bool, patience: float) -> Run:
        if time.monotonic() - self._reported_at > REPORT_INTERVAL:
            self._report(is_over=False)
        self._journal.begin(name, aim.kernel if aim else "", aim.spoil if aim else None)
        start = time.monotonic()
        _seed()
        filling = filled_allocations(self._sources.is_own) if fills else contextlib.nullcontext()
        with filling, self._watch.during_run(aim) as sighting:
            has_passed = self._tests[name].run(patience)
        if is_context_broken():
            os._exit(1)
        # A failure's frames hold its tensors. What lives on is frozen, or each collection would go through it again.
        if not has_passed:
            gc.collect()
        gc.freeze()
        self._warm.add(name)
        return Run(has_passed, sighting, time.monotonic() - start)

    def _watch_test(self, name: str) -> None:
        def run_plainly(fills: bool) -> Run:
            with self._comparisons.tracing():
                return self._run(name, None, fills, self._request.test_timeout)

        fills, children = True, _work_of_children()
        run = run_plainly(fills)
        has_children = _work_of_children() != children
        if self._hooks.attach():
            run = run_plainly(fills)
        if not run.has_passed:
            # Compilers such as numba know the allocating functions, and not ours.
            run = run_plainly(fills := False)
        if not run.has_passed:
            self._journal.give_up(name)
            return
        kernels = run.sighting.kernels
        is_new = self._sources.has_changed(self._tests[name].file)
        targets = [each.name for each in kernels.values() if is_new or self._sources.is_touched(each)]
        record = Record(
            name, "", list(kernels), targets, is_new or bool(targets), run.sighting.bits, fills, run.seconds
        )
        record.compares_with_itself = self._comparisons.has_seen_one_with_itself
        if not kernels:
            record.obstacle = "other_process" if has_children else "no_kernel"
        if record.is_wanted and not has_children:
            record.launches_nothing = self._launches_nothing(record, run.sighting)
        self._journal.add_record(record)

    def _launches_nothing(self, record: Record, sighting: Sighting) -> bool:
        if not self._request.on_gpu:
            return not sighting.kernels
        timeout = self._request.test_timeout
        return not sighting.has_used_gpu and is_idle_during(
            lambda: bool(self._run(record.name, None, record.fills, timeout).has_passed)
        )

    def _try_spoils(self, records: list[Record]) -> None:
        # The time for the controls that are owed is set aside.
        owed = {record.name: record.seconds for record in records if record.needs_control()}
        reserve = sum(owed.values())
        for trial in trials_in_order(records):
            record = trial.record
            if self._seconds_left() - reserve < record.seconds * (1 if record.has_repeated else 2):
                continue
            if record.name in self._warm or self._control(record):
                self._try(trial)
            reserve -= owed.pop(record.name, 0)
            if record.needs_control():
                reserve += owed.setdefault(record.name, record.seconds)
        for record in records:
            if record.needs_control():
                self._control(record)
        if self._request.budget is None and any(record.untried() for record in records):
            self._journal.add_trouble(f"it would take longer than grade.timeout = {self._request.timeout:g} s")

    def _control(self, record: Record) -> bool:
        """A test that fails whenever it runs again would seem to notice everything."""
        kernel = record.targets[-1]
        # Its first run in a process shows nothing of that, and may have to compile.
        for _ in range(1 if record.name in self._warm or record.has_repeated else 2):
            run = self._run(record.name, Aim(kernel, None, record.bits), record.fills, self._request.test_timeout)
        if run.has_passed:
            self._journal.end_trial(record.name, kernel, [], VOID, run.seconds)
        else:
            self._journal.give_up(record.name)
        return bool(run.has_passed)

    def _try(self, trial: Trial) -> None:
        record, kernel, spoil = trial
        patience = min(self._request.test_timeout, max(SHORTEST_HANG, HANG_FACTOR * record.seconds))
        has_passed, sighting, seconds = self._run(record.name, Aim(kernel, spoil, record.bits), record.fills, patience)
        spoils, outcome = [spoil], VOID
        if has_passed is False and not sighting.has_spoiled:
            self._journal.give_up(record.name)
            return
        if has_passed is False:
            outcome = NOTICED
        # A test that skips on a wrong result has not failed either.
        elif sighting.has_spoiled and not sighting.was_hindered:
            outcome = MISSED
        elif has_passed and not sighting.has_output:
            spoils = [each for each in SPOILS if record.outcome(kernel, each) is None]
        self._journal.end_trial(record.name, kernel, spoils, outcome, seconds if has_passed else None)


def _seed() -> None:
    """So that the spoil is all that differs between two runs of a test."""
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


def _work_of_children() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
