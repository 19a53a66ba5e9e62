"""Lets code clear a cache in its HOME, although the caches that last are links, which `shutil.rmtree` refuses."""

from __future__ import annotations

import functools
import os
import shutil
from typing import Any


def _find_shared_cache(path: str) -> str | None:
    """What the path leads to, if it is one of the agent's links: those have the same name in another home."""
    home = os.path.expanduser("~/")
    if not path.startswith(home) or not os.path.islink(path):
        return None
    target = os.readlink(path)
    return target if target.endswith(os.sep + path[len(home) :]) and not target.startswith(home) else None


def _leave_shared_cache(link: str, shared: str) -> None:
    """Other jobs are using its files, so this one goes on with an empty cache of its own."""
    os.unlink(link)
    for name, value in os.environ.items():
        if (value + os.sep).startswith(shared + os.sep):
            os.environ[name] = link + value[len(shared) :]


def let_caches_be_cleared() -> None:
    remove_tree = shutil.rmtree

    @functools.wraps(remove_tree)
    def rmtree(path: Any, *arguments: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        link = os.path.abspath(os.fsdecode(path))
        if keywords.get("dir_fd") is None and (shared := _find_shared_cache(link)):
            _leave_shared_cache(link, shared)
        else:
            remove_tree(path, *arguments, **keywords)

    shutil.rmtree = rmtree  # type: ignore[assignment]
