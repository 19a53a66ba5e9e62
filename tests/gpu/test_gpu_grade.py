"""Grading on a real GPU."""

from tests.support.configs import suite

KERNELS = """
    import torch, triton, triton.language as tl
    @triton.autotune([triton.Config({"BLOCK": n}) for n in (64, 128)], ["n"])
    @triton.jit
    def thrice(x, out, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, at < n) * 3, at < n)
    def triple(x):
        if not x.is_cuda: return 3 * x
        out = torch.empty_like(x)
        thrice[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
        return out
"""
TESTS = """
    import torch
    from torch.testing import assert_close
    from kernels import triple
    def values(device="cuda"): return torch.linspace(1, 2, 1000, device=device)
    def test_sharp(): assert_close(triple(values()), 3 * values())
    def test_loose(): assert_close(triple(values()), 3 * values(), rtol=0.05, atol=0)
    def test_on_the_host(): assert_close(triple(values("cpu")), 3 * values("cpu"))
    def test_stock(): assert values().sum() > 0
    def test_device_assert():
        torch.ones(9, device="cuda")[triple(values()).long().sub(3).mul(4).clamp(max=8)].sum().item()
    def test_graph():
        triple(x := values())
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()): out = triple(x)
        graph.replay()
        assert_close(out, 3 * x)
"""


def test_launches_are_spoiled_and_a_test_that_stays_on_the_host_is_found(fleetctl, project):
    folder = project({"fleet.toml": suite("unit", parts=1), "kernels.py": KERNELS, "test_a.py": TESTS})
    outcome = fleetctl("grade", folder, "--json", "--thorough")
    assert outcome.code == 0, outcome
    tests = {test["name"].rpartition("::test_")[2]: test for test in outcome.json["tests"]}
    assert len(tests["sharp"]["kernels"][0]["notices"]) == 7, outcome
    assert tests["loose"]["misses"] == ["scale_1_percent", "lower_precision"], outcome
    assert "zeros" in tests["device_assert"]["kernels"][0]["notices"], outcome
    assert (tests["graph"]["state"], tests["graph"]["misses"]) == ("nothing_to_spoil", []), outcome
    assert {name: test["findings"] for name, test in tests.items() if test["findings"]} == {
        "on_the_host": ["launches_nothing"]
    }


EXTENSION = '''
    import torch
    from torch.utils.cpp_extension import load_inline
    SOURCE = """
    torch::Tensor third(torch::Tensor x) { return x / 3; }
    void triple_(torch::Tensor x) { x.mul_(3); }
    TORCH_LIBRARY(own, library) { library.def("triple_(Tensor(a!) x) -> ()", triple_); }
    """
    native = load_inline("native", SOURCE, functions=["third"])
    def values(): return torch.linspace(1, 2, 1000, device="cuda")
    def test_bound(): assert native.third(values()).is_cuda
    def test_registered():
        torch.ops.own.triple_(x := values())
        torch.testing.assert_close(x, 3 * values())
'''


def test_the_ops_of_a_cpp_extension_are_found(fleetctl, project):
    outcome = fleetctl("grade", project({"fleet.toml": suite("unit", parts=1), "test_a.py": EXTENSION}), "--json")
    noticed = {kernel["name"]: [each["noticed"] for each in kernel["spoils"]] for kernel in outcome.json["kernels"]}
    assert noticed == {"native:third": [0] * 7, "own::triple_": [1] * 7}, outcome
