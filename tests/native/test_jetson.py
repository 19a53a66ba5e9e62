"""A Jetson's device files. /dev/null stands for each, in a /dev of the test's own, and any GPU will do."""

import json
import subprocess

from tests.native.targets import DOUBLES, HIP
from tests.support.configs import suite
from tests.support.programs import BIN, clean_environment

NODES = ["nvgpu/igpu0/ctrl", "nvhost-ctrl-gpu", "nvhost-gpu", "nvidiactl", "nvmap"]


def test_only_jobs_on_the_gpu_can_open_its_device_files_and_none_a_disks(home, project):
    every = [*NODES, "nvme0"]
    script = f"""
        found=$(for node in {" ".join(every)}; do test -c /dev/$node && cat /dev/$node && echo $node; done | xargs)
        echo "found $found"
        if [ $FLEET_ARCH = cpu ]; then test -z "$found"; else test "$found" = "{" ".join(NODES)}"; fi
        """
    folder = project({"fleet.toml": suite("look", "sh look.sh"), "look.sh": script})
    machine = ["bwrap", "--dev-bind", "/", "/", "--dev", "/dev"]
    machine += [word for node in every for word in ("--dev-bind", "/dev/null", f"/dev/{node}")]
    command = [*machine, BIN / "fleetctl", "run", folder, "--json", "--arch", f"{HIP.arch},cpu"]
    done = subprocess.run(command, env=clean_environment(home, **DOUBLES), capture_output=True, text=True)
    found = {cell["arch"]: cell["status"] for cell in json.loads(done.stdout)["cells"]}
    assert found == {HIP.arch: "passed", "cpu": "passed"}, done
