"""An extension that the machine cannot build is no fault of the code's."""

import pytest

from tests.support.configs import CPU_ONLY, op, suite
from tests.support.triton_suites import triton_suite

# The compiler is the real one. Only its surroundings are spoilt, and the source is kept too short to take long.
SOURCE = """
    import os, pathlib, tempfile, unittest
    from torch.utils.cpp_extension import load
    folder = pathlib.Path(tempfile.mkdtemp())
    (folder / "dies").write_text("kill -9 $$")
    # As nvcc tells of it, after its warnings.
    (folder / "dies_late").write_text("seq -f 'warning %080g' 40; echo Killed; exit 1")
    (folder / "include/ATen").mkdir(parents=True)
    (folder / "include/ATen/Context.h").write_text("#include <cusparse.h>")
    def build(source, flags=()):
        (folder / "native.cpp").write_text(source)
        load("native", [str(folder / "native.cpp")], [*flags], build_directory=str(folder), verbose={verbose})
    def double(x):
        {deed}
    class Tests(unittest.TestCase):
        def test_first(self): double(1)
        def test_second(self): double(1)
"""
LACKS = """build('#include "include/ATen/Context.h"', ['-nostdinc'])"""
BUILDS = {
    "killed": ("build('', [f'-wrapper sh,{folder}/dies'])", "error", "was killed"),
    "killed_late": ("build('', [f'-wrapper sh,{folder}/dies_late'])", "error", "was killed"),
    "lacks": (LACKS, "error", "lacks the header cusparse.h"),
    "no_compiler": ("os.environ['CXX'] = 'g++-99'; build('')", "error", "lacks a compiler"),
    "misspelt": ("build('#include <torch/extention.h>')", "failed", ""),
    "no_path": ("build('#include <cusparse.h>', ['-nostdinc'])", "failed", ""),
    "falls_back": (f"try: {LACKS}\n        except RuntimeError: x.misspelt", "failed", ""),
}


@pytest.mark.parametrize(
    ("runner", "verbose", "names"),
    [
        (None, False, BUILDS),
        (None, True, ["lacks", "misspelt"]),
        ("pytest", True, ["killed", "misspelt"]),
        ("pytest", False, ["killed_late"]),
        ("unittest", False, ["lacks"]),
    ],
)
def test_only_the_codes_own_faults_fail(run, runner, verbose, names):
    files, config = {"refs.py": "def reference(x): return x + x"}, ""
    for name in names:
        files[f"{name}.py"] = SOURCE.format(deed=BUILDS[name][0], verbose=verbose)
        entry = op(name, module=f"{name}:double", reference="refs:reference", frameworks="pytorch")
        config += suite(name, f"python3 -m {runner} {name}.py") if runner else entry
    outcome = run(config, files)
    for name in names:
        cell, (_, status, words) = outcome.cell(name), BUILDS[name]
        assert (cell["status"], words in cell["reason"]) == (status, True), cell
    if not runner and not verbose:
        assert "torch/extention.h: No such file" in outcome.cell("misspelt")["reason"]


def test_tritons_launcher_is_the_machines_even_where_the_trace_leaves_triton_out(fleetctl, project, current_torch):
    test = "from triton.runtime import build\ndef test_it(): build.compile_module_from_src('', 'cuda_utils')"
    config = CPU_ONLY + triton_suite("unit", {"CC": "false", "PYTEST_ADDOPTS": "--tb=line"})
    folder = project({"fleet.toml": config, "test_it.py": test})
    cell = fleetctl("run", folder, "--json", env=current_torch).cell()
    assert (cell["status"], "cannot build Triton's launcher" in cell["reason"]) == ("error", True), cell
