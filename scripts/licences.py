"""Gathers the licences of all that is in the archive: what was copied into it, compiled into it or linked with it."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
COMMON = Path("/usr/share/common-licenses")
# Texts that these licences only refer to, by how their names start.
REFERRED = {"GPL-2": ["GPL-2"], "GPL-3": ["GPL-3"], "LGPL-3": ["LGPL-3", "GPL-3"], "LGPL-2": ["LGPL-2", "LGPL-2.1"]}
ASK_FOR_NO_NOTICE = {"Unlicense", "CC0-1.0", "0BSD"}


class Part(NamedTuple):
    source: str
    name: str
    version: str
    licence: str
    texts: list[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_build_inputs(build: Path) -> set[Path]:
    """The headers and the static libraries."""
    headers = re.findall(r"^    (/.*)", output_of("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    libraries = re.findall(r" (/\S+\.a)\b", output_of("ninja", "-C", build, "-t", "commands", "programs"))
    return {Path(name).resolve() for name in {*headers, *libraries}}


def find_conda_parts(prefix: Path, used: set[Path]) -> Iterator[Part]:
    packages = [json.loads(record.read_text()) for record in sorted(prefix.glob("conda-meta/*.json"))]
    touched = {path for file in used for path in (file, *file.parents)} - {prefix, *prefix.parents}
    for package in packages:
        if touched.isdisjoint(prefix / file for file in package["files"]):
            continue
        # GCC's packages share their texts, and only some of them hold those.
        alike = [
            each for each in packages if each["license"] == package["license"] and "GCC-exception" in each["license"]
        ]
        texts = [
            text
            for each in [package, *alike]
            for text in [
                *Path(each["extracted_package_dir"], "info/licenses").rglob("*"),
                *(prefix / file for file in each["files"] if "share/licenses/" in file),
            ]
            if text.is_file()
        ]
        yield Part("conda-forge", package["name"], package["version"], package["license"], texts)


def find_host_parts(files: set[Path]) -> Iterator[Part]:
    found = subprocess.run(["dpkg-query", "--search", *files], capture_output=True, text=True).stdout
    for name in sorted(set(re.findall(r"^([^\s:,]+)\S*: /", found, re.MULTILINE))):
        version = output_of("dpkg-query", "--show", "--showformat=${Version}", name)
        notice = Path("/usr/share/doc", name, "copyright")
        if notice.exists():
            text = notice.read_text()
            cited = set(re.findall(rf"{COMMON}/([\w.-]*\w)", text))
            licence = ", ".join(dict.fromkeys(re.findall(r"^License: +(.+)", text, re.MULTILINE))) or "see copyright"
            yield Part("host", name, version, licence, [notice, *(COMMON / each for each in sorted(cited))])


def find_npm_parts() -> Iterator[Part]:
    for folder, package in json.loads((ROOT / "web/package-lock.json").read_text())["packages"].items():
        name = folder.rpartition("node_modules/")[2]
        if (
            not name
            or name == "esbuild"
            or name.startswith("@types/")
            or {"dev", "devOptional", "optional"} & package.keys()
        ):
            continue
        texts = [each for each in (ROOT / "web" / folder).iterdir() if re.match("(?i)licen[cs]e|notice", each.name)]
        yield Part("npm", name, package["version"], package["license"], texts)


def write(parts: Iterable[Part], folder: Path) -> None:
    lines = []
    for part in parts:
        if not part.texts and part.licence not in ASK_FOR_NO_NOTICE:
            sys.exit(f"{part.name} ({part.source}) has no text for its licence, {part.licence}")
        words = re.findall(r"[\w.-]+", part.licence)
        referred = [
            COMMON / name
            for start in REFERRED
            if any(word.startswith(start) for word in words)
            for name in REFERRED[start]
        ]
        place = folder / part.source / part.name
        place.mkdir(parents=True, exist_ok=True)
        for text in {each.read_bytes(): each for each in [*part.texts, *referred]}.values():
            name = f"{text.parent.name}-{text.name}" if (place / text.name).exists() else text.name
            shutil.copyfile(text, place / name)
        lines.append(f"{part.source}/{part.name} {part.version}: {part.licence}\n")
    (folder / "index.txt").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prefix", "build", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("copied", type=Path, nargs="*")
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    used = find_build_inputs(arguments.build) | {each.resolve() for each in arguments.copied}
    borrowed = {each for each in used if not each.is_relative_to(prefix) and not each.is_relative_to(ROOT)}
    write([*find_conda_parts(prefix, used), *find_host_parts(borrowed), *find_npm_parts()], arguments.folder)


if __name__ == "__main__":
    main()
