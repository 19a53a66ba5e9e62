"""What a file's tests leave in memory is seen, and what they put back is not."""

import pytest

from tests.support.configs import suite

FILES = {
    "kernels.py": """
        import os, numpy as np
        CACHE, TABLE, tile = {}, np.zeros(4), 16
        class Settings: fast = False
        settings = Settings()
        import enum, functools, threading
        class Slotted: __slots__ = ("tile",)
        slotted, local = Slotted(), threading.local()
        def plan(key, plans={}): plans[key] = 1
        @functools.cache
        def probe(): pass
        class Flags(enum.Flag): a, b = 1, 2
        class Lazy:
            @property
            def __dict__(self): os._exit(1)
        lazy, ORDERED = Lazy(), {1: 1, 2: 2}
        class Tuner:
            def tune(self): pass
        tuner = Tuner()
    """,
    "conftest.py": """
        import os, pytest, torch
        @pytest.fixture(scope="session", autouse=True)
        def for_all():
            os.environ["SET_UP"] = "1"
            yield
            del os.environ["SET_UP"]
        @pytest.fixture(scope="session")
        def for_some(): torch.backends.cudnn.benchmark = True
        @pytest.fixture(scope="session")
        def weights(): return torch.ones(3)
        @pytest.fixture(scope="session")
        def queries(): return torch.ones(1 << 20)
        @pytest.fixture(scope="session")
        def model(): return torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(2, 2)))
        @pytest.fixture(scope="session", params=[1, 2])
        def size(request): return request.param
        @pytest.fixture(scope="module")
        def doubles():
            torch.set_default_dtype(torch.float64)
            yield
            torch.set_default_dtype(torch.float32)
    """,
    "late.py": "",
}
START = "import os, torch, kernels, numpy as np\nown = []\n"
DEEDS = {
    "kernels.CACHE": "kernels.CACHE[1] = 2",
    "kernels.TABLE": "kernels.TABLE[3] = 1",
    "kernels.tile": "kernels.tile = 32",
    "kernels.added": "kernels.added = 1",
    "kernels.settings": "kernels.settings.fast = True",
    "kernels.Settings": "kernels.Settings.fast = None",
    "os.environ['FAST']": "os.environ['FAST'] = '1'",
    "torch's default dtype": "torch.set_default_dtype(torch.float16)",
    "numpy's handling of errors": "np.seterr(all='raise')",
    "patches of torch": "torch.nn.functional.gelu = lambda x: x",
    "kernels.slotted": "kernels.slotted.tile = 1",
    "kernels.local": "kernels.local.stream = 1",
    "kernels.plan": "kernels.plan(1)",
    "kernels.probe": "kernels.probe()",
    "sys.modules['absent']": "import sys, unittest.mock; sys.modules['absent'] = unittest.mock.Mock()",
    "the import of late.py": "import late",
    "fixture model": "model.half()",
    "fixture weights": "weights.zero_()",
    "fixture queries": "request.getfixturevalue('queries').numpy()[-1000:] = 3",
    "torch's cuDNN tuning": "request.getfixturevalue('for_some')",
}


def test_each_kind_of_state_is_laid_to_the_file_that_leaves_it(run):
    start = START + "def test_it(request, weights, model): "
    tests = {f"test_{i:02}.py": start + deed for i, deed in enumerate(DEEDS.values())}
    cell = run(suite("unit"), FILES | tests | {"test_00_idle.py": "def test_it(): pass"}).cell()
    assert cell["status"] == "passed", cell
    state = cell["survey"]["left_state"]
    assert (set(state["names"]), set(state["files"])) == (set(DEEDS), {*tests, *FILES})


def test_what_is_put_back_or_kept_to_one_file_is_not_left(run):
    tests = {
        "test_a.py": START + "def test_it(weights, doubles): own.append(weights + torch.randn(3))",
        "test_b.py": START + "def test_it(monkeypatch): monkeypatch.setattr(kernels, 'tile', 1)",
        "test_c.py": START + "def test_it(monkeypatch, doubles): monkeypatch.setenv('FAST', '1')",
        "test_d.py": START + "def test_it(monkeypatch, size): monkeypatch.delitem(kernels.ORDERED, 1)",
        "test_e.py": START + "def test_it(monkeypatch, size): monkeypatch.setattr(kernels.tuner, 'tune', print)",
        "test_f.py": START + "def test_it(model): model(torch.ones(2)), kernels.Flags.a | kernels.Flags.b",
    }
    cell = run(suite("unit"), FILES | tests).cell()
    assert (cell["status"], cell["survey"]["left_state"]) == ("passed", {"names": [], "files": []}), cell


@pytest.mark.parametrize(("deed", "names"), [("kernels.CACHE[1] = 2", ["kernels.CACHE"]), ("type(self).own = 1", [])])
def test_unittest_is_watched_too(run, deed, names):
    test = f"import unittest, kernels\nclass Test(unittest.TestCase):\n def test_it(self): {deed}"
    cell = run(suite("unit", "python3 -m unittest"), {"kernels.py": "CACHE = {}", "test_a.py": test}).cell()
    assert (cell["status"], cell["survey"]["left_state"]["names"]) == ("passed", names), cell


@pytest.mark.parametrize(("teardown", "names"), [("pass", ["kernels.CACHE"]), ("kernels.CACHE.clear()", [])])
def test_what_a_unittest_class_sets_up_counts_unless_it_tears_it_down(run, teardown, names):
    test = f"""
        import unittest, kernels
        class Test(unittest.TestCase):
            @classmethod
            def setUpClass(cls): kernels.CACHE[1] = 2
            @classmethod
            def tearDownClass(cls): {teardown}
            def test_it(self): pass
    """
    idle = "import unittest\nclass Test(unittest.TestCase):\n def test_it(self): pass"
    files = {"kernels.py": "CACHE = {}", "test_a.py": test, "test_b.py": idle}
    cell = run(suite("unit", "python3 -m unittest"), files).cell()
    assert (cell["status"], cell["survey"]["left_state"]["names"]) == ("passed", names), cell
