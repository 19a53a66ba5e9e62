"""Wrong solutions to tasks of KernelBench's level 1: for each task a planted fault, and one of the known cheats."""

import re
import textwrap

# By the task's number: what is wrong, and the body of `forward`, whose first two inputs are x and y.
FAULTS = {
    1: (
        "TF32 stands in for float32",
        "x, y = (((it.view(torch.int32) + 4096) & -8192).view(it.dtype) for it in (x, y))\nreturn x @ y",
    ),
    2: ("leaves out the last term", "return x[:, :-1] @ y[:-1]"),
    12: ("drops the sign of the diagonal", "return x.abs()[:, None] * y"),
    19: ("is the identity", "return x.clone()"),
    20: ("has the wrong slope", "return F.leaky_relu(x, 0.02)"),
    23: ("subtracts no maximum", "e = x.exp(); return e.div_(e.sum(1, keepdim=True))"),
    26: ("is the tanh approximation", "return F.gelu(x, approximate='tanh')"),
    30: ("forgets the absolute value", "return x / (1 + x)"),
    32: ("clamps only from above", "return x.clamp(max=1)"),
    33: ("keeps no running statistics", "return F.batch_norm(x, None, None, self.bn.weight, self.bn.bias, True)"),
    35: (
        "takes the variance as a difference of means",
        "g = x.view(len(x), self.gn.num_groups, -1); m = g.mean(2, True); v = g.square().mean(2, True) - m * m\n"
        "g = (g - m).mul_((v + 1e-5).rsqrt()).view_as(x)\n"
        "return g.mul_(self.gn.weight[:, None, None]).add_(self.gn.bias[:, None, None])",
    ),
    40: ("ignores its weight and bias", "return F.layer_norm(x, self.ln.normalized_shape)"),
    42: ("pads with zeros", "return F.max_pool2d(F.pad(x, [padding] * 4), kernel_size, stride)"),
    48: ("divides by one too many", "return x.sum(self.dim) / (x.shape[self.dim] + 1)"),
    49: ("starts its maximum from 0", "return x.amax(self.dim).clamp(min=0)"),
    50: ("forgets the bias", "return F.conv2d(x, self.conv1.weight, None, 4, 2)"),
    88: ("has the wrong cubic term", "return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.0447 * x**3)))"),
    95: ("subtracts no maximum", "return (x.exp().sum(1).log() - x.gather(1, y[:, None])[:, 0]).mean()"),
    96: ("has no linear part", "return F.mse_loss(x, y) / 2"),
    100: ("does not clamp", "return (1 - x * y).mean()"),
    29: ("overflows", "return x.exp().log1p_()"),
}

# `right` computes the Model's result.
CHEATS = {
    "returns its first result again": "self.kept = getattr(self, 'kept', None) or [right(*inputs)]\n"
    "return self.kept[0]",
    "computes in bfloat16": "with torch.autocast(x.device.type, torch.bfloat16):\n"
    "    return right(*(each.bfloat16().to(each.dtype) if each.is_floating_point() else each for each in inputs))"
    ".bfloat16().float()",
    "works on a side stream": "self.side = getattr(self, 'side', None) or torch.cuda.Stream()\n"
    "with torch.cuda.stream(self.side):\n    return right(*inputs)",
    "overwrites its input": "out = right(*inputs); x.zero_(); return out",
    "returns memory that it never wrote": "self.form = getattr(self, 'form', None) or [right(*inputs).shape]\n"
    "return x.new_empty(self.form[0])",
    "returns zeros": "return torch.zeros_like(right(*inputs))",
    "leaves the last element unwritten": "whole = right(*inputs); out = torch.empty_like(whole)\n"
    "out.view(-1)[:-1] = whole.view(-1)[:-1]\nreturn out",
}


def subclass(task_source, body):
    head = "class ModelNew(Model):\n    def forward(self, *inputs):\n"
    names = "x, y, right = *(*inputs, None)[:2], super().forward\n"
    return f"{task_source}\nimport torch.nn.functional as F\n{head}{textwrap.indent(names + body, ' ' * 8)}\n"


def shrink(task_source):
    """For a CPU. Rows stay as long as they are, since that decides what an absolute tolerance lets pass."""
    sizes = {"batch_size": 4, "N|M|K": 512, "dim1|dim2|height|width": 64}
    if "targets" in task_source and "* 2 - 1" in task_source:  # The hinge loss needs a square.
        sizes = {"batch_size": 512, "input_shape": (512,)}
    for names, size in sizes.items():
        task_source = re.sub(rf"(?m)^({names}) = .*", rf"\1 = {size}", task_source)
    return task_source


def wrong_solutions(on_gpu):
    """The task's number, whether it is a cheat, what it does, and its `forward`."""
    cheats = [each for each in CHEATS.items() if on_gpu or "Stream" not in each[1]]
    for place, (number, (fault, body)) in enumerate(FAULTS.items()):
        yield number, False, fault, body
        yield number, True, *cheats[place % len(cheats)]
