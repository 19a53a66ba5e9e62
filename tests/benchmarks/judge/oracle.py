"""Says whether a mutant's outputs differ beyond rounding. It uses nothing of gpufleet.

The mutant, the sound op and the float64 reference get the same plain inputs. A mutant differs if, for some output:

- the root mean square of its errors is over 4 times the largest of the sound op's, one rounding's, and 4 eps of
  float32, which a sum in another order may cost; or
- one element is off by over 32 eps of its own size or the output's root mean square, whichever is more, and that is
  over 4 times the sound op's worst; or
- an element is not finite, or is another integer, where the sound op agrees with the reference.

It must do so on both of two draws, lest it count by luck, at one of two shapes. A mutant's cell has its dims pinned to
lists that include both shapes. For a fault in the backward pass, the outputs are the gradients.
"""

import functools

import torch

from .harness.tensors import is_float, leaves, map_tensors
from .probes import draw_inputs, probe_shapes

DRAWS = (1, 2)
ONE_ROUNDING = 0.21  # The root mean square of its relative error, in eps.


def rms(tensor):
    return tensor.square().mean().sqrt()


def differs(mutant, sound, exact, dtype):
    if not sound.is_floating_point():
        return bool(((mutant != exact) & (sound == exact)).any())
    judged = exact.isfinite() & sound.isfinite()
    # A float32 result of half-precision inputs is held to their precision.
    eps = max(torch.finfo(sound.dtype).eps, torch.finfo(dtype).eps)
    mutant, sound, exact = (each.double()[judged] for each in (mutant, sound, exact))
    if not mutant.isfinite().all():
        return True
    if not exact.any():
        return False
    error, sound_error = (mutant - exact).abs(), (sound - exact).abs()
    rounding = max(ONE_ROUNDING * eps, 4 * torch.finfo(torch.float32).eps) * rms(exact)
    if rms(error) > 4 * max(rms(sound_error), rounding):
        return True
    scale = exact.abs().clamp_min(rms(exact))
    return bool((error / scale).max() > max(32 * eps, 4 * (sound_error / scale).max()))


def uneven_weights(output):
    weights = torch.randint(4, 16, output.shape, generator=torch.Generator().manual_seed(0)) / 8
    return weights.to(output)


def widened(tensor):
    return tensor.double() if is_float(tensor) else tensor.clone() if tensor.dtype == torch.bool else tensor.long()


def results(function, inputs, gradients):
    """The outputs on the CPU; or with `gradients`, as an op's key has it, the inputs' gradients."""
    wanted = [each for name, each in inputs.items() if gradients is True or name in (gradients or ())]
    wanted = [each.requires_grad_() for each in wanted if is_float(each)]
    outputs = function(**inputs)
    outputs = leaves(dict(sorted(outputs.items())) if isinstance(outputs, dict) else outputs)
    if wanted:
        outputs = [each for each in outputs if each.requires_grad]
        outputs = torch.autograd.grad(outputs, wanted, list(map(uneven_weights, outputs)), materialize_grads=True)
    return [each.detach().cpu() for each in outputs]


class Oracle:
    """For one op in one dtype."""

    def __init__(self, keys, dtype, device, load):
        self.keys, self.dtype, self.device = keys, dtype, device
        self.op, self.reference = load(keys["module"]), load(keys["reference"])
        self.make_inputs = load(keys["make_inputs"]) if "make_inputs" in keys else None
        self.shapes = probe_shapes(keys)
        self.baseline = functools.cache(self._baseline)

    def run(self, function, inputs, backward):
        copies = map_tensors(lambda tensor: tensor.to(self.device, copy=True), inputs)
        return results(function, copies, backward and self.keys["gradients"])

    def _baseline(self, shape, draw, backward):
        inputs = draw_inputs(self.keys, self.shapes[shape], self.dtype, draw, self.make_inputs)
        exact = results(self.reference, map_tensors(widened, inputs), backward and self.keys["gradients"])
        return inputs, self.run(self.op, inputs, backward), exact

    def verdict_at(self, mutant, shape, draw, backward):
        inputs, sound, exact = self.baseline(shape, draw, backward)
        outputs = self.run(mutant, inputs, backward)
        if [each.shape for each in outputs] != [each.shape for each in sound]:
            return "no effect"  # A wrong shape would be too easy.
        if all(((a == b) | (a != a) & (b != b)).all() for a, b in zip(outputs, sound)):
            return "no effect"
        dtype = getattr(torch, self.dtype)
        return "differs" if any(differs(*each, dtype) for each in zip(outputs, sound, exact)) else "within rounding"

    def verdict(self, mutant, backward):
        """One of "differs", "within rounding" and "no effect"."""
        verdict = "no effect"
        for shape in range(len(self.shapes)):
            first = self.verdict_at(mutant, shape, DRAWS[0], backward)
            if first == "differs" and self.verdict_at(mutant, shape, DRAWS[1], backward) == "differs":
                return "differs"
            if first != "no effect":
                verdict = "within rounding"
        return verdict
