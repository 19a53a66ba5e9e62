"""gpuemu's script protocol: tensors as JSON, on stdin and stdout."""

import base64
import json
import sys

import numpy as np


def read_inputs() -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"])
        for name, tensor in json.load(sys.stdin)["inputs"].items()
    }


def write_output(array: np.ndarray) -> None:
    data = base64.b64encode(array.tobytes()).decode()
    json.dump({"shape": array.shape, "dtype": array.dtype.name, "data": data}, sys.stdout)
