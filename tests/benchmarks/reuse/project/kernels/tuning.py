import functools
import json
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
SETTINGS = {"mask_value": 0.0, "ignore_index": -100}
SETTINGS.update(json.loads((DATA / "settings.json").read_text()))
LARGEST_BLOCK = 2**5


@functools.cache
def table(name):
    return json.loads((DATA / f"{name}.json").read_text())


def block_for(width):
    block = 1
    while block < width and block < LARGEST_BLOCK:
        block *= 2
    return block
