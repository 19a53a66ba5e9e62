"""Lets this Python's packages show through a new virtual environment: `borrowing.py begin|end FOLDER`.

uv would not see them there, and would download each again. So while it installs, each has an entry without files, which
satisfies a requirement, or else gives way to the version that is asked for.
"""

from __future__ import annotations

import importlib.metadata
import re
import shlex
import shutil
import site
import sys
from pathlib import Path

MARK = "BORROWED"


def folders() -> list[str]:
    return [each for each in [site.getusersitepackages(), *site.getsitepackages()] if each in sys.path]


def begin(packages: Path) -> None:
    # With addsitedir, their own .pth files work too.
    (packages / "zz_borrowed.pth").write_text("".join(f"import site; site.addsitedir({it!r})\n" for it in folders()))
    seen = set()
    for each in importlib.metadata.distributions(path=folders()):
        name = re.sub(r"[-_.]+", "_", each.metadata["Name"] or "").lower()
        if not name or name in seen or not re.fullmatch(r"\d[\w.!+]*", each.version):
            continue
        seen.add(name)
        entry = packages / f"{name}-{each.version}.dist-info"
        entry.mkdir()
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {each.version}"]
        lines += [f"Provides-Extra: {extra}" for extra in each.metadata.get_all("Provides-Extra") or ()]
        lines += [
            f"Requires-Dist: {need}" for need in each.metadata.get_all("Requires-Dist") or () if "extra ==" in need
        ]
        (entry / "METADATA").write_text("\n".join(lines) + "\n", "utf-8")
        (entry / MARK).touch()
        (entry / "RECORD").write_text("".join(f"{entry.name}/{file},,\n" for file in ("METADATA", MARK, "RECORD")))


def end(packages: Path, programs: Path) -> None:
    for mark in packages.glob(f"*.dist-info/{MARK}"):
        shutil.rmtree(mark.parent)
    # Their programs would start the other Python.
    for each in importlib.metadata.distributions(path=folders()):
        for point in each.entry_points:
            program = programs / point.name
            if point.group == "console_scripts" and program.parent == programs and not program.exists():
                load = f"m.EntryPoint('', {point.value!r}, '').load()"
                code = f"import sys, importlib.metadata as m; sys.path.pop(0); sys.argv[0] = {point.name!r}; "
                code += f"sys.exit({load}())"
                program.write_text(f'#!/bin/sh\nexec {shlex.join([str(programs / "python3"), "-c", code])} "$@"\n')
                program.chmod(0o755)


if __name__ == "__main__":
    own = next(Path(sys.argv[2]).glob("lib/*/site-packages"))
    begin(own) if sys.argv[1] == "begin" else end(own, Path(sys.argv[2], "bin"))
