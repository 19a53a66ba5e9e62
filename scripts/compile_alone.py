"""Compiles C++ files one by one, since a joined source can lean on what its neighbours include.

It takes those that differ from the branch's upstream, or if no commit does, from the commit before. With --all, it
takes every file.
"""

import subprocess
import sys
from pathlib import Path

from sources import BUILD, ROOT, Source, find_headers, list_sources, on_all_cores

COMPILE = ["clang++-19", "-x", "c++", "-fsyntax-only", "-w"]


def git(*arguments: str) -> list[str]:
    """Nothing where there is no such commit."""
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout.splitlines()


def find_changes() -> set[Path] | None:
    """None if there is nothing to compare with."""
    bases = git("merge-base", "HEAD", "@{upstream}") + git("rev-parse", "--verify", "--quiet", "HEAD~")
    earlier = [base for base in bases if [base] != git("rev-parse", "HEAD")]
    if not earlier:
        return None
    return {
        ROOT / name for name in git("diff", "--name-only", earlier[0]) + git("ls-files", "-o", "--exclude-standard")
    }


def compiles(file: Source) -> bool:
    return subprocess.run([*COMPILE, *file.flags, file.path], cwd=BUILD).returncode == 0


def main() -> int:
    sources = list_sources()
    # A header takes the flags of its own source, or else of any that includes it.
    headers = {header: source.flags for source in sources for header in find_headers(source.path)}
    headers |= {own: flags for path, flags in sources if (own := path.with_suffix(".hpp")) in headers}
    changes = None if "--all" in sys.argv else find_changes()
    files = [source for source in sources if changes is None or source.path in changes]
    # A source includes its own header first, and so tries it.
    tried = {source.path.with_suffix(".hpp") for source in files}
    files += [
        Source(*each) for each in headers.items() if each[0] not in tried and (changes is None or each[0] in changes)
    ]
    with on_all_cores() as pool:
        sound = sum(pool.map(compiles, files))
    print(f"{sound} of {len(files)} files compile alone")
    return 0 if sound == len(files) else 1


if __name__ == "__main__":
    sys.exit(main())
