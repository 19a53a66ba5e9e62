"""The order in which spoils are tried, so that the most is known whenever the time runs out."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Callable, NamedTuple

from .grade_journal import NOTICED, Record


class Trial(NamedTuple):
    record: Record
    kernel: str
    spoil: str

    def is_of_last_kernel(self) -> bool:
        return self.kernel == self.record.targets[-1]


def trials_in_order(records: list[Record]) -> Iterator[Trial]:
    """Each round goes by what those before it have found, and takes the quickest tests first."""

    def left() -> list[Trial]:
        quickest_first = sorted(records, key=lambda record: record.seconds)
        return [Trial(record, *pair) for record in quickest_first for pair in record.untried()]

    def unnoticed() -> list[Trial]:
        outcomes = [each for record in records for each in record.outcomes.items()]
        noticed = {(kernel, spoil) for kernel, own in outcomes for spoil in own if own[spoil] == NOTICED}
        return [trial for trial in left() if (trial.kernel, trial.spoil) not in noticed]

    def until_noticed(trials: list[Trial]) -> Iterator[Trial]:
        noticed = set()
        for trial in trials:
            if (trial.kernel, trial.spoil) not in noticed:
                yield trial
            if trial.record.outcome(trial.kernel, trial.spoil) == NOTICED:
                noticed.add((trial.kernel, trial.spoil))

    rounds: list[Callable[[], Iterator[Trial]]] = [
        lambda: _first_of_each(left(), lambda trial: (trial.kernel, trial.spoil)),
        lambda: (trial for trial in left() if trial.spoil == "zeros" and trial.is_of_last_kernel()),
        lambda: _first_of_each(left(), lambda trial: (trial.record.name.partition("[")[0], trial.kernel, trial.spoil)),
        lambda: until_noticed(unnoticed()),
        lambda: (trial for trial in left() if trial.is_of_last_kernel()),
        lambda: iter(left()),
    ]
    for choose in rounds:
        for trial in choose():
            if not trial.record.obstacle and trial.record.outcome(trial.kernel, trial.spoil) is None:
                yield trial


def _first_of_each(trials: list[Trial], key: Callable[[Trial], Hashable]) -> Iterator[Trial]:
    firsts: dict[Hashable, Trial] = {}
    for trial in trials:
        firsts.setdefault(key(trial), trial)
    return iter(firsts.values())
