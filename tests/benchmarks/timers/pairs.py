"""Times functions with the runner's own timer, in two forked processes that take turns as base and head do."""

import multiprocessing
import sys

from tests.support.programs import REPOSITORY

sys.path.insert(0, str(REPOSITORY / "agent/python"))

from fleet_runner.device_timers import EventTimer
from fleet_runner.envelope import Envelope
from fleet_runner.frameworks import PyTorch
from fleet_runner.messages import TakeTurn
from fleet_runner.sampling import Sampling

TURNS = 8
FORKS = multiprocessing.get_context("fork")


def begin(framework, function, inputs):
    timer = EventTimer(framework, lambda: dict(enumerate(inputs)), lambda given: lambda: function(*given.values()))
    sampling = Sampling(timer, Envelope(lambda outputs: outputs))
    sampling.call_first()
    return sampling


def serve(make_kernels, parent):
    framework = PyTorch("nvidia", is_reference=False)
    kernels = make_kernels()
    begin(framework, *next(iter(kernels.values())))
    parent.send(list(kernels))
    for function, inputs in kernels.values():
        parent.recv()
        sampling = begin(framework, function, inputs)
        sampling.warm_up()
        parent.send(sampling.timer.method)
        for _ in range(TURNS):
            parent.send(sampling.take_turn(parent.recv()))
        assert sampling.timer.method == {"timer": "kernels", "rotates": True}, sampling.timer.method
    parent.recv()


def time_pair(make_kernels):
    """By name, the samples of both. `make_kernels` gives a function and its inputs for each name."""
    children = []
    for _ in range(2):
        ours, theirs = FORKS.Pipe()
        process = FORKS.Process(target=serve, args=(make_kernels, theirs), daemon=True)
        process.start()
        theirs.close()
        children.append((process, ours))

    def ask_each(request):
        return [(pipe.send(request), pipe.recv())[1] for _, pipe in children]

    names, _ = (pipe.recv() for _, pipe in children)
    samples = {}
    for name in names:
        method = ask_each(None)[0]
        turns = [ask_each(TakeTurn(method, number, 1, 8, 0.25 / TURNS)) for number in range(TURNS)]
        samples[name] = [[sample for turn in side for sample in turn] for side in zip(*turns)]
    for _, pipe in children:
        pipe.send(None)
    for process, _ in children:
        process.join()
    return samples
