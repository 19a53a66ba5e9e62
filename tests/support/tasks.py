"""Short ways to write KernelBench's tasks, and solutions to them."""

HEAD = "import torch\nfrom torch import nn\n"


def module(name, forward, *parts):
    lines = [f"class {name}(nn.Module):", "  def __init__(self, width):", "    super().__init__()"]
    return HEAD + "\n".join([*lines, *(f"    {each}" for each in parts), f"  def forward(self, x): {forward}\n"])


def task(forward, *parts, inputs="torch.rand(rows, width)"):
    made = f"rows, width = 12, 32\ndef get_inputs(): return [{inputs}]\ndef get_init_inputs(): return [width]\n"
    return module("Model", forward, *parts) + made


def solution(forward, *parts):
    return module("ModelNew", forward, *parts)
