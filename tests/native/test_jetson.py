"""A Jetson's device files in the sandbox. /dev/null stands for each, in a /dev of the test's own."""

import json
import subprocess

from tests.support.configs import suite
from tests.support.programs import BIN, clean_environment, write_files

NODES = ["nvgpu/igpu0/ctrl", "nvhost-ctrl-gpu", "nvhost-gpu", "nvidiactl", "nvmap"]


def test_only_jobs_on_the_gpu_can_open_its_device_files_and_none_a_disks(home, project, driver, tmp_path):
    every = [*NODES, "nvme0"]
    script = f"""
        found=$(for node in {" ".join(every)}; do test -c /dev/$node && cat /dev/$node && echo $node; done | xargs)
        echo "found $found"
        if [ $FLEET_ARCH = cpu ]; then test -z "$found"; else test "$found" = "{" ".join(NODES)}"; fi
        """
    folder = project({"fleet.toml": suite("look", "sh look.sh"), "look.sh": script})
    machine = ["bwrap", "--dev-bind", "/", "/", "--dev", "/dev"]
    machine += [word for node in every for word in ("--dev-bind", "/dev/null", f"/dev/{node}")]
    card = {"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(write_files(tmp_path / "card", {"load": "25"}))}
    command = [*machine, BIN / "fleetctl", "run", folder, "--json", "--arch", "sm_90,cpu"]
    done = subprocess.run(command, env=clean_environment(home, **card), capture_output=True, text=True)
    found = {cell["arch"]: cell["status"] for cell in json.loads(done.stdout)["cells"]}
    assert found == {"sm_90": "passed", "cpu": "passed"}, done
