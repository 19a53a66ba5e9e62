"""The published schemas say what the code does."""

import re

import jsonschema
import pytest
import tomllib

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import REPOSITORY
from tests.support.schemas import OPENAPI, SCHEMAS, validate

CONFIG = SCHEMAS["config.schema.json"]
NO_METHODS = {"parameters", "servers"}
KERNEL = '[[kernels]]\nname = "k"\nreference = "r.py"\n'
LAUNCH = KERNEL + 'source = "k.cu"\ngrid = 1\nblock = 1\nargs = ["y"]\n'
TABLES = [
    ("zzz = 1", CONFIG),
    *((f"[{name}]\nzzz = 1", schema) for name, schema in CONFIG["properties"].items() if "properties" in schema),
    *((f"[[{name}s]]\nzzz = 1", CONFIG["$defs"][name]) for name in ("op", "kernel", "suite")),
    (KERNEL + "artifact_checks.zzz = 1", CONFIG["$defs"]["artifact_checks"]),
    (KERNEL + "artifact_checks.amd.zzz = 1", CONFIG["$defs"]["vendor_checks"]),
    (KERNEL + "hyperparameters.zzz = 1", CONFIG["$defs"]["hyperparameters"]),
    (LAUNCH + "outputs.y.zzz = 1", CONFIG["$defs"]["output"]),
    (LAUNCH + "outputs.y = [1]\ntensor_maps.m.zzz = 1", CONFIG["$defs"]["tensor_map"]),
    ("environments.e.zzz = 1", CONFIG["$defs"]["environment"]),
    (op("a", requires={"zzz": 1}), CONFIG["$defs"]["requires"]),
    (op("a", benchmark={"zzz": 1}), CONFIG["$defs"]["benchmark"]),
    (op("a", invariants={"zzz": 1}), CONFIG["$defs"]["invariant_table"]),
    (op("a", tolerances={"f32": {"zzz": 1}}), CONFIG["$defs"]["tolerance"]),
    (op("a", inputs={"x": {"zzz": 1}}), CONFIG["$defs"]["input"]),
    (op("a", dims={"n": {"zzz": 1}}), CONFIG["$defs"]["dim"]),
    (op("a", compare={"y": {"zzz": 1}}), CONFIG["$defs"]["comparison"]),
    (op("a", compare={"y": {"regions": [{"zzz": 1}]}}), CONFIG["$defs"]["region"]),
    (op("a", quantised={"zzz": 1}), CONFIG["$defs"]["quantised"]),
    (op("a", unordered={"zzz": 1}), CONFIG["$defs"]["unordered"]),
    (op("a", xfail={"zzz": 1}), CONFIG["$defs"]["xfail"]),
    (op("a", options={"o": {"zzz": 1}}), CONFIG["$defs"]["option"]),
    (op("a", twins={"cuda": {"zzz": 1}}), CONFIG["$defs"]["twin"]),
    (
        op("a", options={"o": [1]}, twins={"hip": {"module": "m", "options": {"o": {"zzz": 1}}}}),
        CONFIG["$defs"]["twin_option"],
    ),
]


@pytest.mark.parametrize(("config", "schema"), TABLES)
def test_each_table_takes_the_keys_that_the_schema_and_the_manual_list(fleetctl, project, config, schema):
    refusal = fleetctl("check", project({"fleet.toml": config})).err
    keys = re.search(r"takes: (.*)", refusal)[1].split(", ")
    assert sorted(keys) == sorted(schema["properties"])
    manual = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in ("config", "environments"))
    assert [key for key in keys if not re.search(rf"[`\[.]{key}\b", manual)] == []


def test_the_examples_fit_the_config_schema_and_a_typo_does_not():
    configs = [*REPOSITORY.glob("examples/*/*.toml"), REPOSITORY / "cli/templates/fleet.toml"]
    assert len(configs) > 3
    for path in configs:
        validate(tomllib.loads(path.read_text()), "config.schema.json")
    with pytest.raises(jsonschema.ValidationError):
        validate({"ci": {"paralel_jobs": 1}}, "config.schema.json")


def test_reports_fit_the_report_schema(fleetctl, project):
    config = CPU_ONLY + op("double") + op("wrong") + op("missing") + op("nothing", module=None)
    folder = project({"fleet.toml": config, "ops.py": DOUBLE + "def wrong(x): return x * float('nan')"})
    outcome = fleetctl("run", folder, "--json")
    assert outcome.cell("wrong")["failure"]["mismatch"]["actual"].endswith("nan")
    validate(outcome.json, "report.schema.json")
    validate(fleetctl("run", folder, "--json", "--op", "other").json, "report.schema.json")


def test_openapi_lists_exactly_the_routes_in_the_source():
    source = "".join(path.read_text() for path in (REPOSITORY / "coordinator/api").glob("*.cpp"))
    routes = set(re.findall(r'"(GET|POST|DELETE)",\s+(?:\.path = )?"(/[^"]*)"', source))
    listed = {(key.upper(), path) for path, item in OPENAPI["paths"].items() for key in item.keys() - NO_METHODS}
    assert routes == listed
