"""Options, their aliases, and one implementation for each back end."""

import pytest

from tests.support.configs import CPU_ONLY, op

OPS = """
    def scale(x, factor, exact): return x * (factor if factor != 4 else 5)
    def reference(x, factor): return x * factor
"""
HEAD = '[matrix]\narchs = ["cpu", "sm_90", "gfx90a"]\n' + op(
    "scale", options={"factor": {"default": 2, "values": [3, 4], "alias": "k"}, "exact": [True, False]}
)


def test_each_value_of_an_option_has_a_result_of_its_own_under_the_alias(fleetctl, project):
    folder = project({"fleet.toml": CPU_ONLY + HEAD[HEAD.index("[[ops]]") :], "ops.py": OPS})
    assert fleetctl("run", folder, "--json", "--op", "scale").statuses == {
        "scale": "passed",
        "scale[k=3]": "passed",
        "scale[k=4]": "failed",
        "scale[exact=false]": "passed",
    }
    assert fleetctl("run", folder, "--json", "--op", "scale[k=3]").statuses == {"scale[k=3]": "passed"}


def test_what_a_twin_supports_is_apart_from_its_alias_and_no_twin_stands_in_for_another(fleetctl, project):
    twin = '[ops.twins.cuda]\nmodule = "on_cuda:scale"\noptions.factor = { alias = "k", supports = [2, 3] }\n'
    folder = project({"fleet.toml": HEAD + twin, "ops.py": OPS, "on_cuda.py": "raise ImportError"})
    cells = {(cell["op"], cell["arch"]): cell for cell in fleetctl("plan", folder, "--json").json["cells"]}
    assert (cells["scale[k=3]", "sm_90"]["status"], cells["scale[k=4]", "cpu"]["status"]) == ("queued", "queued")
    assert cells["scale[k=4]", "sm_90"]["reason"] == "the cuda twin does not support factor = 4"
    assert cells["scale", "gfx90a"]["status"] == "unsupported"
    assert fleetctl("run", folder, "--json", "--arch", "cpu").cell("scale")["status"] == "passed"


@pytest.mark.parametrize(
    ("options", "line", "cause"),
    [
        ('options.factor.alias = "ks"', 'alias = "ks"', "the alias 'ks', but the CPU's"),
        ("options.factor.supports = [2]", "supports", "no alias, but the CPU's"),
        ("", "[ops.twins.hip]", "no alias, but the CPU's"),
        ('options.factor.alias = "k"\noptions.exact.alias = "e"', 'alias = "e"', "has none"),
    ],
)
def test_check_names_the_line_of_a_missing_or_divergent_alias(fleetctl, project, options, line, cause):
    config = f'{HEAD}[ops.twins.hip]\nmodule = "ops:scale"\n{options}\n'
    outcome = fleetctl("check", project({"fleet.toml": config, "ops.py": OPS}))
    number = config[: config.index(line)].count("\n") + 1
    assert (outcome.code, f"fleet.toml:{number}" in outcome.err, cause in outcome.err) == (2, True, True), outcome
