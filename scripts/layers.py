"""Holds every include to the layers that docs/architecture.md lists. Their order leaves no room for a cycle."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/architecture.md"


def read_ranks(root: Path) -> dict[Path, int]:
    """Each folder's place among those of its program."""
    listed = (root / PAGE).read_text().partition("```layers\n")[2].partition("```")[0]
    return {
        Path(program, folder.strip()): rank
        for program, layers in re.findall(r"^(\w+): (.+(?:\n .+)*)", listed, re.MULTILINE)
        for rank, layer in enumerate(layers.split("→"))
        for folder in layer.split(",")
    }


def may_include(own: Path, other: Path, ranks: dict[Path, int]) -> bool:
    if other not in ranks:
        return False
    if own.parts[0] != other.parts[0]:
        return other.parts[0] == "shared"
    return own == other or ranks[other] < ranks[own]


def find_faults(root: Path) -> Iterator[str]:
    ranks = read_ranks(root)
    if not ranks:
        yield f"{PAGE} lists no layers"
    for program in sorted({folder.parts[0] for folder in ranks}):
        for file in sorted(path.relative_to(root) for path in (root / program).rglob("*.[ch]pp")):
            if file.parent not in ranks:
                yield f"{file}: {PAGE} gives {file.parent} no layer"
                continue
            for number, line in enumerate((root / file).read_text().splitlines(), 1):
                included = re.match(r'\s*#\s*include\s*["<](.+\.hpp)[">]', line)
                is_own = included and ('"' in included[0] or (root / included[1]).exists())
                if included and is_own and not may_include(file.parent, Path(included[1]).parent, ranks):
                    yield f"{file}:{number}: {file.parent} may not include {included[1]}; see {PAGE}"


if __name__ == "__main__":
    faults = list(find_faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1]))
    sys.exit("\n".join(faults) or None)
