"""Writes cells as a project, and runs it through fleetctl."""

import shutil
from pathlib import Path

from tests.support.configs import entry, toml_value
from tests.support.programs import Fleetctl, clean_environment, write_files

from .probes import pinned_dims

HERE = Path(__file__).parent
# Each agent would take all of the machine's cores for its own.
ONE_THREAD = '[environments.default]\nvariables = { OMP_NUM_THREADS = "1" }\n'

MUTANT_SOURCE = """
def {function}({parameters}):
    return mutated(op, "{cell.dtype}", "{cell.mutation}", {arguments})
"""


def write_code(folder, subjects):
    for package in {"harness", *("kernels" for subject in subjects if subject.origin == "kernel")}:
        shutil.copytree(HERE / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    write_files(folder, {"cells/__init__.py": "", **{path_of(each): each.source for each in subjects}})
    return folder


def path_of(subject, suffix=""):
    return subject.module.replace(".", "/") + suffix + ".py"


def write_mutant(folder, cell):
    """Returns the callable's name."""
    path, function = folder / path_of(cell.subject, "_mutants"), f"{cell.mutation}_{cell.dtype}"
    header = f"from {cell.subject.module} import op\nfrom harness.mutations import mutated\n"
    names = list(cell.subject.keys["inputs"])
    arguments = ", ".join(f"{name}={name}" for name in names)
    source = MUTANT_SOURCE.format(function=function, cell=cell, parameters=", ".join(names), arguments=arguments)
    path.write_text((path.read_text() if path.exists() else header) + source)
    return f"{cell.subject.module}_mutants:{function}"


def write_project(folder, cells, options):
    write_code(folder, list({cell.subject.name: cell.subject for cell in cells}.values()))
    config = f'[project]\nname = "judge"\nframework = "pytorch"\n[validation]\nseed = {options.seed}\n'
    config += f"[matrix]\narchs = {toml_value([options.arch])}\n[ci]\nthorough_timeout = {options.time_limit}\n"
    for cell in cells:
        keys = {**cell.subject.keys, "name": cell.name, "dtypes": [cell.dtype]}
        if cell.mutation:
            # An expected failure is not shrunk, which would take seconds.
            keys.update(module=write_mutant(folder, cell), dims=pinned_dims(keys), xfail={"reason": "a mutant"})
            # A fault in the forward pass has to be seen there.
            keys["gradients"] = keys["gradients"] if cell.in_backward else None
        config += entry("ops", keys)
    return write_files(folder, {"fleet.toml": config})


def run_cells(folder, cells, options):
    """With an agent and a database of their own. Returns fleetctl's results, by the cells' names."""
    project = write_project(folder / "project", cells, options)
    home = write_files(
        folder / "home", {"agent.toml": f"cpu_slots = {options.slots}\ngpu_slots = {options.slots}\n{ONE_THREAD}"}
    )
    fleetctl = Fleetctl(clean_environment(home))
    outcome = fleetctl.finish(fleetctl.start("run", project, "--json"), options.time_limit + 600)
    if not outcome.json["cells"]:
        raise SystemExit(f"fleetctl ran nothing: {outcome}")
    return {result["op"]: result for result in outcome.json["cells"]}
