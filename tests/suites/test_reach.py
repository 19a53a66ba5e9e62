"""Which changes to Python reach a test. Each case is a project, an edit, and whether the test must run again."""

import sys

import pytest

from tests.support.programs import REPOSITORY, write_files

sys.path.insert(0, str(REPOSITORY / "agent/python"))
from fleet_runner.reach import answer

TEST = "import k\ndef test(): assert k.f() == 1\n"
REGISTRY = "ALL = {}\ndef register(f):\n  ALL[f.__name__] = f\n  return f\n"
FIXTURE = "import pytest\n@pytest.fixture\ndef x(): return OLD\n"

REACHED = {
    "a default": {"k.py": "def f(x=OLD): return x"},
    "a decorator": {"k.py": "def wrap(f): return lambda: OLD\n@wrap\ndef f(): pass"},
    "a base class": {"k.py": "class A:\n def g(self): return OLD\nclass B(A): pass\ndef f(): return B().g()"},
    "a kernel that is never called by Python": {
        "k.py": "import triton\n@triton.jit\ndef g(): return OLD\n@triton.jit\ndef h(): g()\ndef f(): h[(1,)]()"
    },
    "a star import": {"k.py": "from m import *", "m.py": "def f(): return OLD"},
    "a relative import": {"k/__init__.py": "from .m import g as f", "k/m.py": "def g(): return OLD"},
    "a namespace package": {"k.py": "import a.b\ndef f(): return a.b.X", "a/b.py": "X = OLD"},
    "an import in a function": {"k.py": "def f():\n from m import X\n return X", "m.py": "X = OLD"},
    "a condition": {"k.py": "if OLD:\n def f(): return 1\nelse:\n def f(): return 2"},
    "a later binding": {"k.py": "X = 1\ndef f(): return X\nX += OLD"},
    "a registry": {
        "k.py": REGISTRY + "def f(): return ALL['g']()",
        "m.py": "import k\n@k.register\ndef g(): return OLD",
    },
    "the choice of a plugin": {
        "k.py": REGISTRY + "def f(): return ALL['g']()",
        "m.py": "import importlib\nNAMES = ['p'][:OLD]\nfor name in NAMES: importlib.import_module(name)",
        "p.py": "import k\n@k.register\ndef g(): return 1",
    },
    "a registry behind a local name": {
        "k.py": "R = {0: {}}\ndef add(f):\n t = R[0]\n t['g'] = f\ndef f(): return R[0]['g']()",
        "m.py": "import k\n@k.add\ndef g(): return OLD",
    },
    "a registry behind a bound method": {
        "k.py": "class A:\n def add(self, f): self.g = f\nR = A()\nadd = R.add\ndef f(): return R.g()",
        "m.py": "from k import add\n@add\ndef g(): return OLD",
    },
    "a registry in a closure": {
        "k.py": "def make():\n d = {}\n def add(f): d[0] = f\n return add, lambda: d[0]()\nadd, f = make()",
        "m.py": "from k import add\n@add\ndef g(): return OLD",
    },
    "a library object behind a local name": {
        "k.py": "import torch\ndef f(): return torch.ops.a.g()",
        "m.py": "def add(f, library):\n library.impl('g', f)\ndef g(): return OLD\nadd(g, None)",
    },
    "a custom op by another name": {
        "k.py": "import torch\ndef f(): return torch.ops.a.g()",
        "m.py": "import torch\nwrap = torch.library.custom_op\n@wrap('a::g')\ndef g(): return OLD",
    },
    "a loop's variable": {"k.py": "L = [{}]\nfor c in L: c['a'] = OLD\ndef f(): return L"},
    "an alias": {"k.py": "T = {0: {}}\nrow = T[0]\nrow['a'] = OLD\ndef f(): return T"},
    "a view": {"k.py": "T = [[1]]\nrow = T[0]\nrow *= OLD\ndef f(): return T"},
    "an annotation in quotes": {"k.py": "T = OLD\ndef f(x: 'T' = 0): pass"},
    "a cache that another test fills": {
        "k.py": "C = {}\ndef f(x=1): return C.setdefault(0, x)",
        "test_a.py": "import k\ndef test(): k.f(OLD)",
    },
    "a list that is filled": {"k.py": "L = []\ndef f(): return L[0]", "m.py": "import k\nk.L.append(OLD)"},
    "an argument that is filled": {"k.py": "D = {}\ndef put(d): d[0] = OLD\nR = put(D)\ndef f(): return D[0]"},
    "a patched attribute": {"k.py": "def f(): return 1", "m.py": "import k\nk.f = lambda: OLD"},
    "a global that another sets": {"k.py": "def g():\n global X\n X = OLD\ndef f(): return X"},
    "a subclass that registers": {
        "k.py": "class A:\n ALL = []\n def __init_subclass__(c): A.ALL.append(c)\ndef f(): return A.ALL[0].X",
        "m.py": "import k\nclass B(k.A): X = OLD",
    },
    "the environment": {"k.py": "def f(): return 1", "m.py": "import os\nos.environ['A'] = str(OLD)"},
    "a library's setting": {
        "k.py": "def f(): return 1",
        "m.py": "import torch\ndef g(): torch.manual_seed(OLD)\nR = g()",
    },
    "a setting that another test leaves behind": {
        "k.py": "def f(): pass",
        "test_a.py": "import torch\ndef test(): torch.set_grad_enabled(OLD)",
    },
    "a variable that another test leaves behind": {
        "k.py": "def f(): pass",
        "test_a.py": "import os\ndef test(): os.environ['A'] = str(OLD)",
    },
    "a custom op": {
        "k.py": "import torch\ndef f(): return torch.ops.a.g()",
        "m.py": "import torch\n@torch.library.custom_op('a::g')\ndef g(): return OLD",
    },
    "a library object": {"k.py": "def f(): pass", "m.py": "import torch\nL = torch.library.Library()\nL.impl(OLD)"},
    "getattr": {"k.py": "import m\ndef f(name='X'): return getattr(m, name)", "m.py": "X = OLD"},
    "globals()": {"k.py": "def g(): return OLD\ndef f(): return globals()['g']()"},
    "eval": {"k.py": "def f(): return eval('__import__(\"m\").X')", "m.py": "X = OLD"},
    "sys.modules": {"k.py": "import sys\ndef f(): return sys.modules['m'].X", "m.py": "X = OLD"},
    "importorskip": {"k.py": "import pytest\nm = pytest.importorskip('m')\ndef f(): return m.X", "m.py": "X = OLD"},
    "a module's __getattr__": {"k.py": "def __getattr__(name): return lambda: OLD"},
    "an imported fixture": {"test_k.py": "from m import x\ndef test(x): assert x", "m.py": FIXTURE},
    "an imported test": {"test_k.py": "from m import test_m", "m.py": "def test_m(): assert OLD"},
}
UNREACHED = {
    "another function": {"k.py": "def f(): return 1\ndef g(): return OLD"},
    "another constant": {"k.py": "X = 1\nY = OLD\ndef f(): return X"},
    "another tuned kernel": {
        "k.py": "import triton\n@triton.autotune([triton.Config(OLD)])\n@triton.jit\ndef g(): pass\ndef f(): pass"
    },
    "another export": {
        "k/__init__.py": "from .a import f\nfrom .b import g",
        "k/a.py": "def f(): pass",
        "k/b.py": "g = OLD",
    },
    "another user of a wrapper": {"k.py": "def wrap(f): return f\n@wrap\ndef f(): pass\n@wrap\ndef g(): return OLD"},
    "a registry that is not used": {"k.py": REGISTRY + "@register\ndef g(): return OLD\ndef f(): return 1"},
    "another file's parameters": {
        "k.py": "def f(): pass",
        "test_m.py": "import pytest, k\n@pytest.mark.parametrize('x', [OLD])\ndef test(x): k.f()",
    },
    "another test beside a setting": {
        "k.py": "def f(): pass",
        "test_a.py": "import torch\ndef test():\n torch.set_grad_enabled(True)\n torch.manual_seed(OLD)",
    },
    "a kernel in another language": {"k.py": "import cutlass.cute as c\n@c.kernel\ndef g(): OLD\ndef f(): pass"},
    "another test on a device that all share": {
        "k.py": "import os\ndevice = str()\nif device: os.environ['A'] = '1'\nclass M: pass\ndef f(): pass",
        "test_a.py": "from k import M, device\ndef test(): M().to(device, OLD)",
    },
    "a script's main part": {"k.py": "import sys\ndef f(): pass\nif __name__ == '__main__': sys.exit(OLD)"},
}


def is_reused(folder, old, new, **footprint):
    old, new = ({"test_k.py": TEST, **files} for files in (old, new))
    write_files(folder, new)
    footprint = {
        "modules": list(old),
        "search_path": [""],
        "has_collected": True,
        "units": [{"name": "k", "roots": [{"path": "test_k.py", "name": ""}]}],
        **{name: [] for name in ("late_modules", "roots", "touches", "outside")},
        **footprint,
    }
    sources = {path: text.encode().hex() for path, text in old.items() if text != new.get(path)}
    question = {"footprint": footprint, "old_sources": sources, "added": [*new.keys() - old], "spoilt_places": []}
    question["run"] = 1
    return answer({"root": str(folder), "questions": [question]}) == [["k"]]


def with_value(files, value):
    return {path: text.replace("OLD", value) for path, text in files.items()}


@pytest.mark.parametrize("name", [*REACHED, *UNREACHED])
def test_an_edit(tmp_path, name):
    old, new = (with_value((REACHED | UNREACHED)[name], value) for value in "10")
    assert is_reused(tmp_path, old, old)
    assert is_reused(tmp_path, old, new) == (name in UNREACHED)


@pytest.mark.parametrize(
    ("added", "is_harmless"),
    [
        ({"new.py": "import os\nos.environ['A'] = '1'"}, True),
        ({"test_new.py": "def test(): pass"}, True),
        ({"test_new.py": "import os\nos.environ['A'] = '1'"}, False),
        ({"conftest.py": "def pytest_runtest_setup(): 1 / 0"}, False),
        ({"fast.py": "def f(): return 0"}, False),
        ({"random.py": ""}, False),
    ],
)
def test_a_new_file(tmp_path, added, is_harmless):
    files = {"k.py": "try:\n from fast import f\nexcept ImportError:\n def f(): return 1"}
    tests = {"tests/test_k.py": TEST}
    unit = {"name": "k", "roots": [{"path": "tests/test_k.py", "name": ""}]}
    assert is_reused(tmp_path, files | tests, files | tests | added, units=[unit]) == is_harmless


def test_an_import_that_is_there_for_its_effect_counts(tmp_path):
    files = {"k/__init__.py": "from . import m\ndef f(): return 1", "k/m.py": "import os\nos.environ['A'] = '1'"}
    assert not is_reused(tmp_path, files, files | {"k/__init__.py": "def f(): return 1"})


@pytest.mark.parametrize(
    ("after", "is_harmless"),
    [
        ("import a\nimport b\nimport numpy\nimport math", True),
        ("import b\nimport a\nimport numpy", False),
        ("import a\nimport b\nimport numpy\nimport patches_things", False),
    ],
)
def test_imports_count_by_their_order_and_by_their_effect(tmp_path, after, is_harmless):
    files = {"k.py": "def f(): return 1", "a.py": "", "b.py": "", "m.py": "import a\nimport b\nimport numpy"}
    assert is_reused(tmp_path, files, files | {"m.py": after}) == is_harmless


def test_a_module_that_is_gone_counts_though_nothing_of_it_is_used(tmp_path):
    files = {"k.py": "import a.b\ndef f(): return 1"}
    assert not is_reused(tmp_path, files | {"a/b.py": ""}, files)


def test_a_new_file_may_repeat_what_others_do_to_the_process(tmp_path):
    files = {"k.py": "def f(): return 1", "test_a.py": "import torch\ntorch.manual_seed(0)"}
    assert is_reused(tmp_path, files, files | {"test_b.py": files["test_a.py"]})
    assert not is_reused(tmp_path, files, files | {"test_b.py": files["test_a.py"].replace("0", "1")})


def test_what_could_break_a_module_counts_where_no_collection_would_show_it(tmp_path):
    old, new = ({"k.py": f"def f(): return 1\nX = {value}\nY = 1 / X"} for value in "10")
    assert is_reused(tmp_path, old, new)
    assert not is_reused(tmp_path, old, new, late_modules=["k.py"])
