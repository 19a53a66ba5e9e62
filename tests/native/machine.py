"""Runs a program where /sys/bus and /dev are as a test describes them, in a mount namespace of its own."""

import subprocess

from tests.support.programs import PATIENCE, Outcome, write_files


def run_on_machine(folder, command, environment, bus=None, nodes=()):
    """`bus` gives each PCI address its vendor, device and class, and perhaps a driver. `nodes` are files of /dev."""
    devices = folder / "bus/pci/devices"
    devices.mkdir(parents=True, exist_ok=True)
    for address, description in (bus or {}).items():
        vendor, device, kind, *driver = description.split()
        write_files(devices / address, {"vendor": f"0x{vendor}\n", "device": f"0x{device}\n", "class": f"0x{kind}\n"})
        if driver:
            (devices / address / "driver").symlink_to(f"../../drivers/{driver[0]}")
    machine = ["bwrap", "--dev-bind", "/", "/", "--bind", folder / "bus", "/sys/bus", "--dev", "/dev"]
    for node in nodes:
        machine += ["--bind", write_files(folder, {"node": ""}) / "node", f"/dev/{node}"]
    done = subprocess.run([*machine, *command], env=environment, capture_output=True, text=True, timeout=PATIENCE)
    return Outcome(done.returncode, done.stdout, done.stderr)
