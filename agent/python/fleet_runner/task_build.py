"""Builds a KernelFoundry task. It is run as a script in the task's folder, with: ARCH ARGUMENTS_AS_JSON METHOD..."""

import importlib
import inspect
import json
import os
import sys


def main(arch: str, arguments: str, *methods: str) -> None:
    sys.path[0] = os.getcwd()
    task = importlib.import_module("task")
    classes = [each for _, each in inspect.getmembers(task, inspect.isclass) if each.__module__ == task.__name__]
    # The class that pytest would collect comes before a helper that happens to have such a method.
    classes.sort(key=lambda each: not each.__name__.startswith("Test"))
    for method in methods:
        owner = next((each for each in classes if hasattr(each, method)), None)
        if owner is None and method == "build":
            sys.exit(
                "no class of task.py has a 'build' method; if there is nothing to build, set has_build_step: false"
            )
        if owner is None:
            continue
        build = getattr(owner(), method)
        given = json.loads(arguments)
        if method != "build":  # The one that a task inherits takes none.
            parameters = inspect.signature(build).parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
            given = {name: value for name, value in given.items() if takes_any or name in parameters}
        build(gpu_arch=arch, **given)


if __name__ == "__main__":
    main(*sys.argv[1:])
