"""Runs clang-tidy on every C++ source, skipping those that passed before with the same content, headers and flags."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet/tidy"
# GCC 12's own stable_sort calls what it has deprecated.
TIDY = ["clang-tidy-19", "--quiet", "-p", str(BUILD), "--extra-arg=-Wno-deprecated-declarations"]


@functools.cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True)


def rules_for(source: Path) -> list[Path]:
    return [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]


def key_of(entry: dict[str, str]) -> str:
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.check_output([*command, "-M"], cwd=entry["directory"], text=True)
    inputs = [*shlex.split(rule.replace("\\\n", " "))[1:], *map(str, rules_for(Path(entry["file"])))]
    described = [tool_version(), *TIDY, *command, *map(digest_of, inputs)]
    return hashlib.sha256("\n".join(described).replace(str(ROOT), "").encode()).hexdigest()


def passes(entry: dict[str, str]) -> bool:
    mark = PASSES / key_of(entry)
    if mark.exists():
        return True
    result = subprocess.run([*TIDY, entry["file"]], capture_output=True, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    sources = [entry for entry in entries if not Path(entry["file"]).is_relative_to(BUILD)]
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
