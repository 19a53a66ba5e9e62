"""Asks the release and today's programs in the same way."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np


def ask(cluster, question):
    """A question is a path of the API, or a command line."""
    program, *arguments = question.split()
    if program == "fleetctl":
        outcome = cluster.fleetctl(*arguments, "--json")
        return {"code": outcome.code, "reply": outcome.json}
    if program == "fleet-coordinator":
        outcome = cluster.admin(*arguments)
        return {"code": outcome.code, "reply": outcome.out}
    status, reply = cluster.request("GET", question)
    return {"code": status, "reply": reply.decode() if isinstance(reply, bytes) else reply}


def reproduce(cluster, project, case, dtype):
    """A case's verdict, and a digest of each of its tensors."""
    with tempfile.TemporaryDirectory() as saved:
        outcome = cluster.fleetctl("repro", case, project, "--op=tiled", "--dtype", dtype, "--json", "--save", saved)
        tensors = {path.name: np.load(path) for path in Path(saved).glob("*/*.npy")}
    assert tensors, outcome
    digests = {
        name: f"{each.dtype}{list(each.shape)} {hashlib.sha256(each.tobytes()).hexdigest()[:16]}"
        for name, each in tensors.items()
    }
    return {"status": outcome.cell("tiled")["status"], **digests}
