"""The profile, and the script that installs it. Nothing is loaded: a script stands for the parser where it would be."""

from pathlib import Path

import pytest

from tests.install.installed import DEPLOY, needs, output_of
from tests.support.programs import write_files

PROFILE = DEPLOY / "apparmor/gpufleet"
ABI = Path("/etc/apparmor.d/abi/4.0")
THEIRS = "profile bwrap /usr/bin/bwrap flags=(attach_disconnected) {\n}\n"


@needs("apparmor_parser")
@pytest.mark.skipif(not ABI.exists(), reason="needs AppArmor 4")
def test_the_profile_compiles():
    output_of(
        "apparmor_parser",
        "--config-file=/dev/null",
        "--skip-kernel-load",
        "--skip-cache",
        f"--kernel-features={ABI}",
        PROFILE,
    )


@pytest.fixture
def install(prefix, tmp_path):
    """Runs the installed script where `tmp_path` holds /etc and the kernel's settings. Returns the parser's flags."""
    write_files(tmp_path, {"bin/apparmor_parser": f'#!/bin/sh\necho "$1" >>{tmp_path}/calls', "etc/apparmor.d/x": ""})
    (tmp_path / "bin/apparmor_parser").chmod(0o755)

    def install(*flags, restricts=1):
        write_files(tmp_path, {"kernel/apparmor_restrict_unprivileged_userns": f"{restricts}\n", "calls": ""})
        host = ["bwrap", "--dev-bind", "/", "/", "--bind", tmp_path / "etc", "/etc"]
        host += ["--bind", tmp_path / "kernel", "/proc/sys/kernel", "--setenv", "PATH", f"{tmp_path}/bin:/usr/bin:/bin"]
        output_of(*host, "sh", prefix / "share/gpufleet/deploy/apparmor/install", *flags)
        return (tmp_path / "calls").read_text().split()

    return install


def test_it_is_loaded_only_where_namespaces_are_restricted_and_can_be_removed(install, tmp_path):
    placed = tmp_path / "etc/apparmor.d/gpufleet"
    assert (install(restricts=0), install("--remove"), placed.exists()) == ([], [], False)
    assert (install(), install(), placed.read_text()) == (["--replace"], ["--replace"], PROFILE.read_text())
    assert (install("--remove"), placed.exists()) == (["--remove"], False)


def test_it_gives_way_to_the_hosts_own_profile(install, tmp_path):
    write_files(tmp_path, {"etc/apparmor.d/caller": "profile caller /usr/bin/caller {\n  /usr/bin/bwrap ix,\n}\n"})
    assert install() == ["--replace"]
    write_files(tmp_path, {"etc/apparmor.d/theirs": THEIRS})
    assert (install(), install("--remove"), (tmp_path / "etc/apparmor.d/gpufleet").exists()) == ([], [], False)
