"""Runs sound ops and their mutants through fleetctl with no tolerance given, and prints how often the judge is wrong.

Run it with a Python that has PyTorch, which the agents then use too. It exits with 1 if a target is missed.
"""

import argparse
import collections
import contextlib
import fnmatch
import functools
import json
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import torch

from . import corpus, mutants, project, rates
from .subjects import HALVES, chance, half_of

STARTED = time.monotonic()


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.judge", description=__doc__)
    add = parser.add_argument
    add("--half", action="append", choices=(*HALVES, "all"), help="a group of ops; may be repeated; all by default")
    add("--share", type=float, default=1, metavar="FRACTION", help="of the sound cells, each with its mutants")
    add("--mutant-share", type=float, default=1, metavar="FRACTION", help="of those mutants")
    add("--seed", type=int, default=0, help="picks the share, the mutations and the cases")
    add("--only", action="append", metavar="GLOB", help="of ops' names, or of OP-DTYPE; may be repeated")
    add("--what", choices=("sound", "faulty", "both"), default="both")
    add("--source", choices=("stock", "kernels", "both"), default="both")
    add("--arch", choices=("cpu", "native"), default="native" if torch.cuda.is_available() else "cpu")
    add("--jobs", type=int, default=max(1, len(os.sched_getaffinity(0)) // 2), help="agents; one for two cores")
    add("--slots", type=int, default=2, help="cells that an agent executes at once")
    add("--time-limit", type=float, default=6 * 3600, metavar="SECONDS", help="cells left then are not counted")
    add("--json", type=Path, metavar="FILE", help="gets the rates and every cell's result")
    add("--keep", type=Path, metavar="DIR", help="a new folder in which the projects stay, for fleetctl repro")
    options = parser.parse_args()
    asked = options.half or ["all"]
    options.halves = [half for half in HALVES if half in asked or "all" in asked]
    return options


def progress(message):
    print(f"[{time.monotonic() - STARTED:4.0f} s] {message}", file=sys.stderr, flush=True)


def chosen_subjects(options, device):
    def is_chosen(name, dtype):
        named = any(
            fnmatch.fnmatchcase(text, glob) for glob in options.only or "*" for text in (name, f"{name}-{dtype}")
        )
        return named and half_of(name) in options.halves and chance(options.seed, name, dtype) < options.share

    subjects = corpus.stock_subjects(device) if options.source != "kernels" else []
    subjects += corpus.kernel_subjects(device) if options.source != "stock" else []
    subjects = [
        each._replace(dtypes=[dtype for dtype in each.dtypes if is_chosen(each.name, dtype)]) for each in subjects
    ]
    # Kernels come first, since compiling makes them the slowest.
    return sorted((each for each in subjects if each.dtypes), key=lambda each: (each.origin != "kernel", each.name))


def survey_all(subjects, options, device, folder):
    survey = functools.partial(mutants.survey, device=device, seed=options.seed, with_mutants=options.what != "sound")
    if options.what == "sound":
        return list(map(survey, subjects))
    code = project.write_code(folder / "oracle", subjects)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"), mutants.start_worker, [code]) as pool:
        return list(pool.map(survey, subjects))


def deal(cells, jobs):
    """A sound cell and its mutants go to one agent, which then compiles their kernel once."""
    groups = collections.defaultdict(list)
    for cell in cells:
        groups[cell.subject.name, cell.dtype].append(cell)
    groups = list(groups.values())
    return [[cell for group in groups[job::jobs] for cell in group] for job in range(min(jobs, len(groups)))]


def run_all(cells, options, folder):
    def run(number, shard):
        results = project.run_cells(folder / str(number), shard, options)
        progress(f"agent {number} has run {len(shard)} cells")
        return [rates.record(cell, results[cell.name]) for cell in shard]

    shards = deal(cells, options.jobs)
    with ThreadPoolExecutor(len(shards)) as pool:
        return [record for records in pool.map(run, range(len(shards)), shards) for record in records]


def report(records, surveys, options):
    verdicts = sum((survey.verdicts for survey in surveys), collections.Counter())
    problems = [problem for survey in surveys for problem in survey.problems]
    if unfinished := sum(each["status"] == "cancelled" for each in records):
        print(f"The time limit cut off {unfinished} cells, which are left out.")
        records = [each for each in records if each["status"] != "cancelled"]
    found = {half: rates.rates([each for each in records if each["half"] == half]) for half in options.halves}
    if len(found) > 1:
        found["all"] = rates.rates(records)
    print(
        f"The oracle kept {verdicts['differs']} mutants. It set aside {verdicts['within rounding']} as within rounding,"
        f" and {verdicts['no effect']} that changed nothing."
    )
    for half, each in found.items():
        rates.print_rates(half, each)
    rates.print_cells(records)
    if problems:
        print("\nCells that the oracle could not run:", *problems, sep="\n  ")
    if options.json:
        document = {"rates": found, "oracle": verdicts, "problems": problems, "cells": records}
        options.json.write_text(json.dumps(document, indent=1))
    return not unfinished and all(map(rates.meets_targets, found.values()))


def main():
    options = parse_arguments()
    device = "cpu" if options.arch == "cpu" else "cuda"
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Which has Triton interpret the kernels.
    subjects = chosen_subjects(options, device)
    if options.keep:
        options.keep.mkdir(parents=True)
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
        folder = Path(folder).resolve()
        surveys = survey_all(subjects, options, device, folder)
        cells = [cell for each in surveys for cell in each.sound if options.what != "faulty"]
        faulty = [cell for each in surveys for cell in each.faulty]
        cells += [cell for cell in faulty if chance(options.seed, cell.name) < options.mutant_share]
        if not cells:
            raise SystemExit("No cell is selected.")
        progress(f"running {len(cells)} cells of {len(subjects)} ops")
        records = run_all(cells, options, folder)
    return 0 if report(records, surveys, options) else 1


if __name__ == "__main__":
    sys.exit(main())
