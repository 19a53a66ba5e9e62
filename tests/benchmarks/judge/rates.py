"""Turns cells' results into rates, and prints them."""

import collections

from .known_faults import known_fault
from .subjects import half_of

MOST_RED, LEAST_CAUGHT, LEAST_PRECISION_CAUGHT = 0.005, 0.98, 0.95
RED = ("failed", "timed_out")
CAUGHT = ("xfailed", "failed")


def record(cell, result):
    op = cell.subject.name
    kept = ("status", "reason", "failure", "cases", "failed_cases", "refused_cases", "worst_error", "seconds", "notes")
    return {
        **{"name": cell.name, "op": op, "dtype": cell.dtype, "origin": cell.subject.origin, "half": half_of(op)},
        **{"mutation": cell.mutation, "kind": cell.kind, "known_fault": known_fault(op, cell.dtype, result["arch"])},
        **{key: result[key] for key in kept},
    }


def share(records, statuses):
    return {"count": sum(each["status"] in statuses for each in records), "of": len(records)}


def rates(records):
    sound = [each for each in records if not each["mutation"]]
    red = {(each["op"], each["dtype"]) for each in sound if each["status"] in RED}
    mutants = [each for each in records if each["mutation"]]
    # A mutant of a red cell might be caught without its fault.
    faulty = [each for each in mutants if (each["op"], each["dtype"]) not in red]
    kinds = sorted({each["kind"] for each in faulty})
    return {
        "ops": dict(collections.Counter({each["op"]: each["origin"] for each in records}.values())),
        "red": share([each for each in sound if not (each["known_fault"] and each["status"] in RED)], RED),
        "red_with_known_faults": share(sound, RED),
        "undecided": sum(each["status"] not in ("passed", *RED) for each in sound),
        "caught": share(faulty, CAUGHT),
        "precision_caught": share([each for each in faulty if each["kind"] == "casts"], CAUGHT),
        "caught_by_kind": {kind: share([each for each in faulty if each["kind"] == kind], CAUGHT) for kind in kinds},
        "mutants_of_red_cells": len(mutants) - len(faulty),
    }


def meets_targets(found):
    red, caught, precision = found["red"], found["caught"], found["precision_caught"]
    return (
        # A cell without a verdict blocks a merge as a red one does.
        red["count"] + found["undecided"] <= MOST_RED * red["of"]
        and caught["count"] >= LEAST_CAUGHT * caught["of"]
        and precision["count"] >= LEAST_PRECISION_CAUGHT * precision["of"]
    )


def percent(found):
    return f"{found['count'] / found['of']:7.2%}  {found['count']} of {found['of']}" if found["of"] else "      -"


def print_rates(half, found):
    print(f"\n{half}: " + ", ".join(f"{count} {origin} ops" for origin, count in found["ops"].items()))
    print(f"  sound cells red           {percent(found['red'])}  (at most {MOST_RED:.1%})")
    print(f"    with known real faults  {percent(found['red_with_known_faults'])}")
    print(f"    neither passed nor red  {found['undecided']:7}")
    print(f"  faulty cells caught       {percent(found['caught'])}  (at least {LEAST_CAUGHT:.0%})")
    for kind, each in found["caught_by_kind"].items():
        print(f"    {kind:24}{percent(each)}")
    print(f"  precision faults caught   {percent(found['precision_caught'])}  (at least {LEAST_PRECISION_CAUGHT:.0%})")
    print(f"  mutants of red cells, left aside: {found['mutants_of_red_cells']}")


def described(each):
    words = [f"  {each['name']} ({each['half']}) {each['status']}", each["reason"].partition("\n")[0][:200]]
    if failure := each["failure"]:
        words.append(f"{failure['case_id']} ({each['failed_cases']} of {each['cases']} cases)")
        if wrong := failure["mismatch"]:
            words.append(f"{wrong['output']}{wrong['index']} is {wrong['actual']}, expected {wrong['expected']}")
    if each["worst_error"] is not None:
        words.append(f"worst error {each['worst_error']:.3g} of its allowance")
    return "; ".join(filter(None, [*words, "" if each["mutation"] else each["known_fault"]]))


def heading_for(each):
    """Under which a cell is listed, or None for one that went as it should."""
    if each["mutation"]:
        if each["status"] not in CAUGHT:
            return "Missed mutants"
        return "Mutants caught by an exception, not by a result" if (each["failure"] or {}).get("trace") else None
    if each["status"] in RED:
        return "Known real faults" if each["known_fault"] else "Red sound cells"
    return None if each["status"] == "passed" else "Sound cells that neither passed nor failed"


def print_cells(records):
    listed = collections.defaultdict(list)
    for each in sorted(records, key=lambda each: (bool(each["mutation"]), each["name"])):
        listed[heading_for(each)].append(each)
    for heading in filter(None, listed):
        print(f"\n{heading}:", *map(described, listed[heading]), sep="\n")
