"""Played machines, with their cards' ids as release 6fd92cf's back ends give them."""

import secrets
import uuid


def amd(serial):
    return f"GPU-{uuid.UUID(bytes=serial.encode().ljust(16, bytes(1)))}"


NO_SERIAL = amd("XX")
ARCHS = {"cuda": "sm_90", "hip": "gfx90a", "ze": "pvc"}


def machine(name, host, api, *uuids, ephemeral=True):
    devices = [
        {
            "id": f"{api}:{number}",
            "arch": ARCHS[api],
            "uuid": each,
            "pci": f"0000:0{number + 3}:00.0",
            "product": "Card",
        }
        for number, each in enumerate(uuids)
    ]
    return {"name": name, "host": host, "ephemeral": ephemeral, "devices": devices}


# The first card of each has passed a cell, and has then been quarantined.
BAD = {
    "nvidia job": machine("job-1", "node-1", "cuda", "GPU-7c1e55aa-0b7e-4f0e-9d51-3a0c5b1f2e10"),
    "amd job": machine("job-2", "node-2", "hip", amd("5f3a09c2d41b77e0")),
    "amd job without a serial": machine("job-3", "node-3", "hip", NO_SERIAL),
    "intel job": machine("job-4", "node-4", "ze", "GPU-8680d50b-2f00-0000-0300-000000000000"),
    "intel pod": machine("pod-1", "pod-1", "ze", "GPU-8680da0b-2f00-0000-0300-000000000000"),
    "amd rack": machine("rack-1", "rack-1", "hip", NO_SERIAL, amd("00c0ffee00c0ffee"), ephemeral=False),
}
# This one has only passed a cell.
SOUND = machine("rack-2", "rack-2", "hip", NO_SERIAL, ephemeral=False)


class Played:
    """Unlike PlayedAgent, it is held to no version's protocol or schemas."""

    def __init__(self, cluster, protocol, profile):
        self.cluster, self.session = cluster, secrets.token_hex(16)
        self.post("enrol", protocol=protocol, agent=profile)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.post("leave")

    def post(self, route, **body):
        status, reply = self.cluster.request("POST", f"/agent/{route}", {"session": self.session, **body})
        assert status == 200, reply
        return reply

    def work(self, news_of):
        while shards := self.post("sync")["granted"]:
            cells = [(shard["token"], cell) for shard in shards for cell in shard["cells"]]
            self.post("reports", reports=[{"token": t, "attempt": c["attempt"], **news_of(c)} for t, c in cells])
