"""An extension that the machine cannot build is no fault of the code's."""

import pytest

from tests.support.configs import op, suite

# The compiler is the real one. Only its surroundings are spoilt, and the source is kept too short to take long.
SOURCE = """
    import os, pathlib, tempfile
    from torch.utils.cpp_extension import load
    folder = pathlib.Path(tempfile.mkdtemp())
    (folder / "dies").write_text("kill -9 $$")
    (folder / "native.cpp").write_text({source!r})
    load("native", [str(folder / "native.cpp")], extra_cflags={flags}, build_directory=str(folder), verbose={verbose})
    def double(x): return 2 * x
    def test_double(): assert double(1) == 2
"""
BUILDS = {
    "killed": ("", "[f'-wrapper sh,{folder}/dies']", "error", "was killed"),
    "lacks": ("#include <cusparse.h>", "['-nostdinc']", "error", "lacks the header cusparse.h"),
    "misspelt": ("#include <torch/extention.h>", "[]", "failed", ""),
}


@pytest.mark.parametrize("verbose", [False, True], ids=["quiet", "verbose"])
def test_only_the_sources_own_faults_fail(run, verbose):
    files, config = {"refs.py": "def reference(x): return x + x"}, ""
    for name, (source, flags, _, _) in BUILDS.items():
        files[f"{name}.py"] = SOURCE.format(source=source, flags=flags, verbose=verbose)
        config += op(name, module=f"{name}:double", reference="refs:reference", frameworks="pytorch")
        config += suite(f"{name}_tests", f"python3 -m pytest {name}.py")
    outcome = run(config, files)
    for name, (_, _, status, words) in BUILDS.items():
        for cell in (outcome.cell(name), outcome.cell(f"{name}_tests")):
            assert (cell["status"], words in cell["reason"]) == (status, True), cell
