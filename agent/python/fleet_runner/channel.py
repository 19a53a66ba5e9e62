"""JSON messages, one to a packet."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

Message = dict[str, Any]

LARGEST_MESSAGE = 192 << 10


def send(peer: socket.socket, message: object) -> None:
    # A lone surrogate, which file names can hold, is not valid in JSON.
    peer.send(json.dumps(message, ensure_ascii=False).encode(errors="replace"))


def receive(peer: socket.socket) -> Message | None:
    packet = peer.recv(LARGEST_MESSAGE)
    return json.loads(packet) if packet else None


def receive_with_descriptors(peer: socket.socket) -> tuple[Message | None, list[int]]:
    packet, descriptors, _, _ = socket.recv_fds(peer, LARGEST_MESSAGE, 8)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return json.loads(packet) if packet else None, descriptors
