"""Runs clang-tidy on every C++ source, skipping those that passed before with the same content, headers and flags.

Nearly all of its time goes into library headers, so sources are joined in batches. A source that is blamed in a batch
is checked alone, which has the last word.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from sources import BUILD, ROOT, Source, find_headers, list_sources, on_all_cores

PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet/tidy"
# GCC 12's own stable_sort calls what it has deprecated.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-deprecated-declarations"]
BATCH_SIZE = 40
NO_NAMES = {"namespace", "enum", "testing", "TEST", "TEST_F"}
DEFINITION = re.compile(r"^(?:class|struct|using|enum class) (\w+)|^\b[^(=;{\n]*?\b(\w+) ?[(={]", re.MULTILINE)


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True)


def rules_of(source: Source) -> list[Path]:
    return [folder / ".clang-tidy" for folder in source.path.parents if (folder / ".clang-tidy").exists()]


@functools.cache
def mark_of(source: Source) -> Path:
    inputs = [source.path, *sorted(find_headers(source.path)), *rules_of(source)]
    described = [tool_version(), *TIDY, *source.flags, *map(Path.read_text, inputs)]
    return PASSES / hashlib.sha256("\n".join(described).replace(str(ROOT), "").encode()).hexdigest()


@functools.cache
def private_names(source: Source) -> set[str]:
    private = re.findall(r"^namespace \{$.*?^\}  // namespace$", source.path.read_text(), re.MULTILINE | re.DOTALL)
    return {one or other for one, other in DEFINITION.findall("".join(private))} - NO_NAMES


@functools.cache
def company_of(source: Source) -> object:
    """Programs keep apart, since they use the same names."""
    return source.path.relative_to(ROOT).parts[0], source.flags, source if len(rules_of(source)) > 1 else None


def make_batches(sources: list[Source]) -> list[list[Source]]:
    batches: list[list[Source]] = []
    for source in sources:
        for batch in batches:
            clashes = any(private_names(source) & private_names(other) for other in batch)
            if len(batch) < BATCH_SIZE and company_of(source) == company_of(batch[0]) and not clashes:
                batch.append(source)
                break
        else:
            batches.append([source])
    return sorted(batches, key=len, reverse=True)


def check(batch: list[Source]) -> None:
    texts = [source.path.read_text() for source in batch]
    with tempfile.NamedTemporaryFile("w", dir=BUILD, suffix=".cpp") as joined:
        joined.write("".join(texts))
        joined.flush()
        path = joined.name if len(batch) > 1 else str(batch[0].path)
        result = subprocess.run(
            [*TIDY, path, "--", *batch[0].flags, "-Wfatal-errors"], cwd=BUILD, capture_output=True, text=True
        )
    if result.returncode == 0:
        for source in batch:
            mark_of(source).touch()
        return
    owners = [source for source, text in zip(batch, texts) for _ in range(text.count("\n"))]
    lines = re.findall(rf"^{re.escape(path)}:(\d+):\d+: (?:fatal )?error", result.stdout, re.MULTILINE)
    blamed = {owners[int(line) - 1] for line in lines}
    if len(batch) == 1 or not blamed:
        print(result.stdout or result.stderr, flush=True)
        return
    for part in filter(None, [*([source] for source in blamed), [each for each in batch if each not in blamed]]):
        check(part)


def main() -> int:
    PASSES.mkdir(parents=True, exist_ok=True)
    sources = list_sources()
    with on_all_cores() as pool:
        list(pool.map(check, make_batches([source for source in sources if not mark_of(source).exists()])))
    clean = sum(mark_of(source).exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
