"""What grading has found. It is kept in a file, so that the next process can go on where a spoil has ended one."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import time
from dataclasses import dataclass, field
from typing import Any

from .grade_spoils import SPOILS, applies

NOTICED, MISSED, VOID = "noticed", "missed", "void"


@dataclass
class Record:
    """Of one test."""

    name: str
    # Why it cannot be graded; empty if it can.
    obstacle: str = ""
    # All that it launches, the last one last, and those of them that are to be spoiled.
    kernels: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    is_wanted: bool = True
    bits: int = 0
    fills: bool = True
    seconds: float = 0
    launches_nothing: bool = False
    compares_with_itself: bool = False
    # It has passed a rerun, so a failure under a spoil is the spoil's doing.
    has_repeated: bool = False
    outcomes: dict[str, dict[str, str]] = field(default_factory=dict)

    def outcome(self, kernel: str, spoil: str) -> str | None:
        return self.outcomes.get(kernel, {}).get(spoil) if applies(spoil, self.bits) else VOID

    def untried(self) -> list[tuple[str, str]]:
        pairs = [] if self.obstacle else [(kernel, spoil) for kernel in self.targets for spoil in SPOILS]
        return [pair for pair in pairs if self.outcome(*pair) is None]

    def needs_control(self) -> bool:
        has_failed = any(NOTICED in each.values() for each in self.outcomes.values())
        return has_failed and not self.has_repeated and not self.obstacle

    def misses(self, spoil: str) -> bool:
        """An earlier kernel may only prepare the inputs of both sides, which no test could notice."""
        outcomes = [self.outcome(kernel, spoil) for kernel in self.kernels]
        return MISSED in outcomes and not self.obstacle and (outcomes[-1] == MISSED or {*outcomes} <= {MISSED, VOID})

    def _spoils_with(self, kernel: str, wanted: str | None) -> list[str]:
        if self.obstacle:
            return [spoil for spoil in SPOILS if wanted is None and applies(spoil, self.bits)]
        outcomes = {spoil: self.outcome(kernel, spoil) for spoil in SPOILS}
        doubted = None if self.has_repeated else NOTICED
        return [spoil for spoil, outcome in outcomes.items() if (None if outcome == doubted else outcome) == wanted]

    def as_grade(self) -> dict[str, Any]:
        lists = {"notices": NOTICED, "misses": MISSED, "untried": None}
        kernels: list[dict[str, Any]] = [
            {"name": kernel, **{key: self._spoils_with(kernel, wanted) for key, wanted in lists.items()}}
            for kernel in self.targets
        ]
        is_graded = any(each["notices"] or each["misses"] for each in kernels)
        unfinished = "out_of_time" if any(each["untried"] for each in kernels) else "nothing_to_spoil"
        misses = [spoil for spoil in SPOILS if self.misses(spoil)]
        # Beside a comparison that works, one with itself does no harm.
        is_blind = not self.kernels or not {"zeros", "one_element"}.isdisjoint(misses)
        flaws = {
            "launches_nothing": self.launches_nothing,
            "compares_with_itself": self.compares_with_itself and is_blind,
        }
        return {
            "name": self.name,
            "state": self.obstacle or ("graded" if is_graded else unfinished),
            "misses": misses,
            "findings": [flaw for flaw, is_found in flaws.items() if is_found],
            "kernels": kernels,
        }


class Journal:
    def __init__(self, path: str) -> None:
        self.records: dict[str, Record] = {}
        self.kernels: set[str] = set()
        self.troubles: list[str] = []
        # To hangs, and to starting again after them and after crashes.
        self.lost_seconds = 0.0
        self._begun: dict[str, Any] | None = None
        with contextlib.suppress(FileNotFoundError), open(path) as lines:
            for line in lines:
                self._apply(json.loads(line))
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        if self._begun:
            self._bury(self._begun)

    def _bury(self, run: dict[str, Any]) -> None:
        """A crash or a hang would have turned the test red too."""
        self._add("lost", seconds=time.time() - run["at"])
        if run["spoil"]:
            self.end_trial(run["test"], run["kernel"], [run["spoil"]], NOTICED, None)
        else:
            self.give_up(run["test"])

    def begin(self, test: str, kernel: str, spoil: str | None) -> None:
        self._add("begun", test=test, kernel=kernel, spoil=spoil, at=time.time())

    def add_record(self, record: Record) -> None:
        self._add("record", record=dataclasses.asdict(record))

    def end_trial(self, test: str, kernel: str, spoils: list[str], outcome: str, passed_in: float | None) -> None:
        self._add("trial", test=test, kernel=kernel, outcomes=dict.fromkeys(spoils, outcome), passed_in=passed_in)

    def give_up(self, test: str) -> None:
        self._add("unrepeatable", test=test)

    def add_kernels(self, names: set[str]) -> None:
        if not names <= self.kernels:
            self._add("kernels", names=sorted(names))

    def add_trouble(self, text: str) -> None:
        if text not in self.troubles:
            self._add("trouble", text=text)

    def _add(self, kind: str, **entry: Any) -> None:
        os.write(self._file, f"{json.dumps({'kind': kind, **entry})}\n".encode())
        self._apply({"kind": kind, **entry})

    def _apply(self, entry: dict[str, Any]) -> None:
        kind = entry["kind"]
        self._begun = entry if kind == "begun" else None
        if kind == "record":
            self.records[entry["record"]["name"]] = Record(**entry["record"])
        elif kind == "trial":
            record = self.records[entry["test"]]
            record.outcomes.setdefault(entry["kernel"], {}).update(entry["outcomes"])
            if entry["passed_in"] is not None:
                record.has_repeated, record.seconds = True, min(record.seconds, entry["passed_in"])
        elif kind == "unrepeatable":
            self.records.setdefault(entry["test"], Record(entry["test"])).obstacle = "unrepeatable"
        elif kind == "kernels":
            self.kernels.update(entry["names"])
        elif kind == "trouble":
            self.troubles.append(entry["text"])
        elif kind == "lost":
            self.lost_seconds += entry["seconds"]

    def write_report(self, path: str, tests: list[str], is_over: bool) -> None:
        """As agent/stages/grade reads it."""
        records = [self.records.get(name) or Record(name, "out_of_time") for name in tests]
        grade = {
            "tests": [record.as_grade() for record in records if record.is_wanted],
            "kernels": [{"name": name} for name in sorted(self.kernels)],
            # One that broke off may have had more to launch.
            "watched": sum(record.bits > 0 for record in records),
            "troubles": self.troubles,
        }
        with open(f"{path}.new", "w") as file:
            json.dump(_storable({"grade": grade, "is_over": is_over}), file)
        os.replace(f"{path}.new", path)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
