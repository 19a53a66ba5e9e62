"""The manifests, judged by a real API server that has no nodes, and the scalers' queries, by Prometheus."""

import contextlib
import os
import re
import shutil
import signal
import socket

import pytest
import yaml

from tests.install.installed import DEPLOY, assert_understood, needs, output_of, run
from tests.support.configs import DOUBLE, op
from tests.support.programs import REPOSITORY, Daemon, fetch, wait_for

pytestmark = needs("kubectl", "kube-apiserver", "etcd")


def render(folder, kind=None):
    documents = yaml.safe_load_all(output_of("kubectl", "kustomize", folder))
    return [each for each in documents if kind in (None, each["kind"])]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    output_of("openssl", "genrsa", "-out", folder / "key")
    (folder / "tokens").write_text("secret,admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    etcd = f"""etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}
        --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    server = f"""kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens
        --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test"""
    client = f"kubectl --server=https://127.0.0.1:{port} --certificate-authority=apiserver.crt --token=secret".split()

    def call(*arguments, documents=()):
        variables = {"HOME": folder, "PATH": os.environ["PATH"]}
        return run(*client, *arguments, input=yaml.safe_dump_all(documents), cwd=folder, env=variables)

    with contextlib.ExitStack() as stack:
        for command in (etcd, server):
            daemon = Daemon(command.split(), {"PATH": os.environ["PATH"]}, folder / "log", cwd=folder)
            stack.callback(daemon.stop, signal.SIGKILL)
        wait_for(lambda: daemon.process.poll() is not None or call("get", "--raw=/readyz").returncode == 0, "the API")
        assert call("create", "namespace", "gpufleet").returncode == 0, daemon.log.read_text()
        yield call


@pytest.mark.parametrize(("components", "standard"), [("[]", "restricted"), ("[sandbox]", "privileged")])
def test_the_api_server_takes_the_manifests(kubectl, tmp_path, components, standard):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")
    top = folder / "kustomization.yaml"
    top.write_text(top.read_text().replace("components: [sandbox]", f"components: {components}"))
    documents = [each for each in render(folder) if each["kind"] != "ScaledObject"]
    assert ("/root/proc" in str(documents)) == ("sandbox" in components)
    assert "hostUsers" not in str(documents), "the node's render group would not be mapped"
    label = f"pod-security.kubernetes.io/warn={standard}"
    assert kubectl("label", "--overwrite", "namespace", "gpufleet", label).returncode == 0
    done = kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-", documents=documents)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 6)


def test_the_programs_understand_how_their_pods_start_them():
    for deployment in render(DEPLOY / "kubernetes", "Deployment"):
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert_understood(container["args"], [each["name"] for each in container["env"]])
        flags = dict(each.split("=") for each in container["args"] if "=" in each)
        assert flags["--listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
        assert pod.get("terminationGracePeriodSeconds", 30) >= int(flags.get("--finish-seconds", 0)) + 30


def test_each_selector_scales_its_own_vendor_once_however_many_coordinators_report_it(tmp_path):
    table = (REPOSITORY / "shared/arch/table.cpp").read_text()
    selectors = {"nvidia": {"native"}, "amd": {"gfx1151"}, "intel": {"intel_e20c"}}
    for line in table.splitlines():
        if vendor := re.match(r' +(?:(nvidia|intel)\(|\{"gfx)', line):
            names = re.findall(r'"([\w-]+)"', line.partition("}")[0]) + re.findall(r"nvidia\((\d+)", line)
            selectors[vendor[1] or "amd"] |= {f"sm_{name}" if name.isdigit() else name for name in names}
    for names in selectors.values():
        names |= {card for card, arch in re.findall(r'\{"([A-Z]\w+)", "(\w+)"', table) if arch in names}
    assert {"hopper", "H100"} <= selectors["nvidia"]

    series = [
        {"series": f'fleet_unfinished_cells{{arch="{arch}",pool="{pool}",instance="{instance}"}}', "values": "1"}
        for arch in {"cpu"}.union(*selectors.values())
        for pool in ("default", "other")
        for instance in "ab"
    ]
    queries = {
        each["spec"]["scaleTargetRef"]["name"]: each["spec"]["triggers"][0]["metadata"]["query"]
        for each in render(DEPLOY / "kubernetes", "ScaledObject")
    }
    assert queries.keys() < {each["metadata"]["name"] for each in render(DEPLOY / "kubernetes", "Deployment")}
    checks = [
        {"expr": queries[f"fleet-agent-{vendor}"], "eval_time": time, "exp_samples": [{"value": cells}]}
        for vendor, names in selectors.items()
        for time, cells in [("0m", len(names)), ("1h", 0)]
    ]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": tests}))
    output_of("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_coordinator_reports_the_gauge_that_the_scalers_read(cluster, project):
    cluster.submit(project({"fleet.toml": '[matrix]\narchs = ["hopper"]\n' + op("double"), "ops.py": DOUBLE}))
    assert re.search(
        rb'^fleet_unfinished_cells\{arch="hopper",pool="default"\} [1-9]', fetch(f"{cluster.url}/metrics")[2], re.M
    )
