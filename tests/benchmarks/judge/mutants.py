"""Makes an op's cells: the sound ones, and for each a few mutants that the oracle says differ."""

import collections
import functools
import importlib
import sys
import warnings
from typing import NamedTuple

import torch

from .harness.mutations import mutated, mutations
from .oracle import Oracle
from .subjects import Cell, chance

KINDS = ("constants", "outputs", "indices", "masks", "casts")


class Survey(NamedTuple):
    sound: list
    faulty: list
    verdicts: collections.Counter  # The oracle's, on every mutant that was tried.
    problems: list


def start_worker(project):
    sys.path.insert(0, str(project))
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")


def load(callable_name):
    module, _, function = callable_name.partition(":")
    return getattr(importlib.import_module(module), function)


def queues(subject, dtype, seed):
    """Lists of mutations' names. From each, the first that differs becomes a cell."""

    def shuffled(place, *kinds):
        names = [name for name, each in mutations(dtype).items() if each.place == place and each.kind in kinds]
        return sorted(names, key=lambda name: chance(seed, subject.name, dtype, name))

    yield shuffled("around", "casts")
    yield shuffled("around", "outputs", "indices", "masks")
    spare = shuffled("around", "outputs", "indices", "masks")[::-1]
    if subject.origin == "kernel":  # PyTorch does not see a kernel's steps.
        yield spare
    else:
        # Few ops have constants, sums or steps, so those that do get a cell for each.
        yield shuffled("inside", "constants")
        yield shuffled("in_sums", "casts")
        yield shuffled("inside", "outputs", "indices", "masks", "casts")[:6] + spare
    if subject.keys.get("gradients"):
        yield shuffled("backward", *KINDS)


def choose_mutants(sound, oracle, seed, verdicts):
    tried = set()
    for queue in queues(sound.subject, sound.dtype, seed):
        for name in (name for name in queue if name not in tried):
            tried.add(name)
            mutation = mutations(sound.dtype)[name]
            backward = mutation.place == "backward"
            verdict = oracle.verdict(functools.partial(mutated, oracle.op, sound.dtype, name), backward)
            verdicts[verdict] += 1
            if verdict == "differs":
                yield sound._replace(mutation=name, kind=mutation.kind, in_backward=backward)
                break


def survey(subject, device, seed, with_mutants):
    found = Survey([], [], collections.Counter(), [])
    for dtype in subject.dtypes:
        cell = Cell(subject, dtype)
        found.sound.append(cell)
        if not with_mutants:
            continue
        try:
            found.faulty.extend(choose_mutants(cell, Oracle(subject.keys, dtype, device, load), seed, found.verdicts))
        except Exception as error:  # One op's trouble must not cost the whole run.
            found.problems.append(f"{cell.name}: {type(error).__name__}: {str(error)[:200]}")
    return found
