"""Time to acknowledge each of 500 deliveries, while the coordinator works on those that came before.

The baseline is the same burst of requests for /version, which reads no body and stores nothing.
"""

import asyncio
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.github.hub import PROJECT, Hub, sign
from tests.github.published import example

DELIVERIES = 500
PULL_REQUESTS = 50
TARGET_MILLISECONDS = 100


def make_requests(project, burst):
    for number in range(DELIVERIES):
        payload = example("pull_request") | {"action": "synchronize"}
        pull = project.repository.pulls[1 + number % PULL_REQUESTS]
        payload["pull_request"]["number"], payload["pull_request"]["head"]["sha"] = pull["number"], pull["head"]["sha"]
        payload["repository"] |= project.repository.describe()
        body = json.dumps(payload).encode()
        headers = (
            f"X-GitHub-Event: pull_request\r\nX-GitHub-Delivery: {burst}-{number}\r\nX-Hub-Signature-256: {sign(body)}"
        )
        yield (
            f"POST /api/v1/github/webhook HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )


async def send_all(port, requests, seconds, status):
    """Each on a connection of its own and at its own time, whether or not the earlier ones have been answered."""
    start = time.perf_counter()

    async def send(number, request):
        due = start + 0.05 + seconds * number / len(requests)
        await asyncio.sleep(due - time.perf_counter())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        assert (await reader.readline()).split()[1] == status
        writer.close()
        return 1e3 * (time.perf_counter() - due)

    return await asyncio.gather(*(send(number, request) for number, request in enumerate(requests)))


def send_burst(*arguments):
    return asyncio.run(send_all(*arguments))


def measure(hub, project, seconds):
    port = int(hub.cluster.url.rpartition(":")[2])
    for number in range(1, PULL_REQUESTS + 1):
        project.change_pull({"edit": f"{seconds} {number}"}, number)
    bursts = {"/version": ([b"GET /api/v1/version HTTP/1.1\r\n\r\n"] * DELIVERIES, b"200")}
    bursts["webhook"] = (list(make_requests(project, seconds)), b"202")
    for name, (requests, status) in bursts.items():
        # In a process of its own, since the double of GitHub keeps this one busy.
        with multiprocessing.get_context("spawn").Pool(1) as sender:
            times = sender.apply(send_burst, (port, requests, seconds, status))
        p99 = statistics.quantiles(times, n=100)[98]
        print(f"{name:9} within {seconds} s: median {statistics.median(times):.1f} ms, p99 {p99:.1f} ms", flush=True)
    hub.settle()
    return p99


def main():
    with tempfile.TemporaryDirectory() as folder, Hub(Path(folder)) as hub:
        project = hub.project("acme/kernels", PROJECT)
        p99 = measure(hub, project, 1)
        measure(hub, project, 0)
        assert len(project.runs()) == 2 * PULL_REQUESTS
    return 0 if p99 < TARGET_MILLISECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
