"""Runs the reference once more with the errors of rounding, so that the agent learns how far a sound kernel may err."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arena import Tensor
from .frameworks import Jax, Numpy, PyTorch
from .gradients import Outputs
from .jax_steps import JaxTracer
from .keeper import libc
from .messages import GRADIENT, STATE, Disturb
from .noise import TF32, Noise, format_of
from .numpy_steps import NumpyTracer
from .steps import Label, Steps
from .torch_steps import TorchTracer

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Drawn(NamedTuple):
    outputs: Outputs
    # What integer outputs may be indices into.
    keys: list[Any]
    saw_steps: bool = False
    has_overflowed: bool = False
    # The names of the outputs that were worked out from the indices of a selection.
    chosen: Sequence[str] = ()
    terms: float | None = None


class Draw:
    def __init__(self, request: Disturb, inputs: dict[str, Tensor]) -> None:
        self._request, self._inputs = request, inputs
        # Otherwise each of the many arrays in between is mapped anew, and page faults take most of the time.
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)
        self._formats = {name: format_of(dtype) for name, dtype in request.dtypes.items()}

    def of_function(self, framework: Numpy, compute: Callable[[dict[str, Any]], Outputs]) -> Drawn:
        if drawn := self._of_steps(framework, compute):
            return drawn
        inputs, keys = self._of_inputs()
        # It may turn down values that are a little off, such as probabilities that no longer add up to 1.
        with contextlib.suppress(Exception):
            if isinstance(framework, Jax):
                outputs, saw_steps = self._of_jax(compute, framework.wrap_all(inputs))
                return Drawn(outputs, keys, saw_steps)
            return Drawn(compute(framework.wrap_all(inputs)), keys)
        return Drawn([], keys)

    def of_script(self, call: Callable[[dict[str, Tensor]], object]) -> Drawn:
        """The call puts its outputs in the arena itself."""
        inputs, keys = self._of_inputs()
        with contextlib.suppress(Exception):
            call(inputs)
        return Drawn([], keys)

    def _of_steps(self, framework: Numpy, compute: Callable[[dict[str, Any]], Outputs]) -> Drawn | None:
        """Nothing if the reference does its work where its steps cannot be seen."""
        if type(framework) not in (Numpy, PyTorch):
            return None
        steps = self._start()
        tracer: TorchTracer | NumpyTracer = TorchTracer(steps) if isinstance(framework, PyTorch) else NumpyTracer(steps)
        # At a kink or a tie, a function has more than one gradient.
        moves = steps.noise.is_coarse and bool(self._request.gradients)
        with _quietly(), contextlib.suppress(Exception):
            inputs = (
                self._move_inputs(steps, False) if moves else {name: _copy(each) for name, each in self._inputs.items()}
            )
            labels = {name: Label(each, moves) for name, each in self._formats.items()}
            tensors = {name: tracer.adopt(each, labels.get(name)) for name, each in framework.wrap_all(inputs).items()}
            with tracer.trace():
                outputs = compute(tensors)
            results = [value for name, value in outputs if not name.startswith((GRADIENT, STATE))]
            if all(map(tracer.has_traced, results)):
                chosen = [name for name, value in outputs if tracer.is_chosen(value)]
                return Drawn(outputs, steps.keys, True, steps.noise.has_overflowed, chosen)
        return None

    def _of_inputs(self) -> tuple[dict[str, Tensor], list[Any]]:
        """Inputs that are rounded beforehand, and as keys, the same."""
        with _quietly():
            moved = self._move_inputs(self._start(), True)
        return moved, [values_of(moved[name]).copy() for name in self._formats]

    def _of_jax(self, compute: Callable[[dict[str, Any]], Outputs], tensors: dict[str, Any]) -> tuple[Outputs, bool]:
        """On inputs that are rounded already. Also says whether it saw all that a kernel may do otherwise."""
        labels = {name: Label(each, True) for name, each in self._formats.items()}
        with _quietly(), contextlib.suppress(Exception):
            tracer = JaxTracer(self._start())
            outputs = tracer.run(compute, tensors, labels)
            # A fused softmax's own errors show in its gradients, and are not added here.
            return outputs, not tracer.has_met_loop and not self._request.gradients
        return compute(tensors), False

    def _start(self) -> Steps:
        request = self._request
        return Steps(Noise(request.seed, request.grain, request.turn), request.dtype, request.precision)

    def _move_inputs(self, steps: Steps, may_be_factors: bool) -> dict[str, Tensor]:
        moved = {name: _copy(each) for name, each in self._inputs.items()}
        for name, own in self._formats.items():
            values, truncates = values_of(moved[name]), may_be_factors and steps.truncates(own)
            values[...] = steps.noise.move_input(values, TF32 if truncates else own, truncates)
        return moved


def values_of(tensor: Tensor) -> Any:
    return tensor.data.view(tensor.dtype).reshape(tensor.shape)


def _copy(tensor: Tensor) -> Tensor:
    return tensor._replace(data=tensor.data.copy())


@contextlib.contextmanager
def _quietly() -> Any:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
