"""Records twelve unchanged kernels on an NVIDIA GPU, for tests/replay.

python3 -m tests.benchmarks.timers.record CARD SECONDS | gzip >recording.csv.gz
"""

import itertools
import sys
import time

import torch
from torch.nn import functional

from tests.benchmarks.timers.pairs import time_pair


def make_kernels():
    from tests.gpu.timed.kernels import iterate  # It opens the card, which a process that forks must not.

    def floats(*shape):
        return torch.randn(*shape, device="cuda")

    def halves(*shape):
        return floats(*shape).half()

    return {
        "relu_64k": (torch.relu, [floats(1 << 16)]),
        "gelu_512x1000": (functional.gelu, [floats(512, 1000)]),
        "softmax_64x128": (lambda x: x.softmax(-1), [floats(64, 128)]),
        "softmax_1024x2048": (lambda x: x.softmax(-1), [floats(1024, 2048)]),
        "three_steps_1m": (lambda x: (x * 2 + 1).tanh(), [floats(1 << 20)]),
        "matmul_f16_1024": (torch.mm, [halves(1024, 1024), halves(1024, 1024)]),
        "add_8m": (torch.add, [floats(1 << 23), floats(1 << 23)]),
        "sum_16m": (torch.sum, [floats(1 << 24)]),
        "layer_norm_f16_4096": (lambda x: functional.layer_norm(x, (4096,)), [halves(4096, 4096)]),
        "transpose_2048": (lambda x: x.t().contiguous(), [floats(2048, 2048)]),
        "triton_loop_512k": (iterate, [floats(1 << 19)]),
        "matmul_f16_4096": (torch.mm, [halves(4096, 4096), halves(4096, 4096)]),
    }


def main():
    from triton.runtime.cache import triton_key

    triton_key()  # As the warm parent does.
    print("card,kernel,timer,process,samples_us")
    end = time.monotonic() + float(sys.argv[2])
    for pair in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        sys.stdout.flush()
        for name, sides in time_pair(make_kernels).items():
            for side, samples in enumerate(sides):
                print(sys.argv[1], name, "kernels", 2 * pair + side, " ".join(map(str, samples)), sep=",")


if __name__ == "__main__":
    main()
