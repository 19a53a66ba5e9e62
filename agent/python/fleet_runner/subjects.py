"""The user's function, as the server calls it. Modules and tasks build on this."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import callables
from .faults import mistake_in
from .frameworks import Numpy
from .gradients import Computed, Outputs, differentiate
from .messages import STATE, Arguments, Load


class Subject:
    """`begin` starts a case. `make_inputs` and `adopt` then turn its tensors into those that `prepare` takes."""

    # Why a wrong result may not be the code's fault.
    doubt = ""
    # It is written to launch Triton kernels.
    has_kernels = False

    def __init__(self, code: Callable[..., Any], load: Load, framework: Numpy) -> None:
        self.code, self.load, self.framework = code, load, framework
        self._scalars: dict[str, Any] = {}
        self._trained: list[str] = []

    def begin(self, given: Arguments, drops_options: bool = False) -> None:
        self._scalars, self._trained = callables.scalars_of(given["scalars"]), given["trained"]
        if drops_options or not self.load.is_op:
            options = [scalar["name"] for scalar in given["scalars"] if scalar["is_option"]]
            self._scalars = callables.without_unwanted(self.code, self._scalars, options)

    def make_inputs(self, tensors: dict[str, Any], turn: int = 0) -> dict[str, Any]:
        """Turn 0 is the case itself, and 1 its decoys."""
        return tensors

    def is_weight(self, name: str) -> bool:
        return name.startswith(STATE)

    def adopt(self, tensors: dict[str, Any]) -> dict[str, Any]:
        return tensors

    def prepare(self, tensors: dict[str, Any]) -> Callable[[], Any]:
        """Does all that a timer should not see."""
        arguments = self._arguments_in(tensors)
        buffers = {name: value for name, value in arguments.items() if name in self.load.buffers}
        # A builtin takes them as `out=`.
        named = buffers if callables.is_builtin(self.code) else {}
        others = {name: value for name, value in arguments.items() if name not in named}
        call = callables.bind(self.code, others, self._scalars | named)
        changed = {name: value for name, value in arguments.items() if name in self.load.in_place}
        return (lambda: self._results_of(call(), changed, buffers)) if changed else call

    def call(self, tensors: dict[str, Any]) -> Any:
        return self.prepare(tensors)()

    def compute(self, tensors: dict[str, Any], gradients: list[str]) -> Computed:
        own = self.adopt(tensors)
        computed = differentiate(self.framework, self.call, own, self._name_leaves(gradients, own))
        return computed._replace(outputs=computed.outputs + self._changed_state())

    def condense(self, outputs: Outputs) -> Outputs:
        """What the agent is to get of them."""
        return outputs

    def _name_leaves(self, gradients: list[str], _tensors: dict[str, Any]) -> list[str]:
        names = [name for each in gradients for name in (self._trained if each == STATE + "*" else [each])]
        if gradients and not names:
            raise mistake_in(self.code, "'gradients' finds no float input; name those that make_inputs makes")
        return names

    def _changed_state(self) -> Outputs:
        return []

    def _arguments_in(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """A function gets the other side's weights as fc_weight. A reference need take no buffer to write into."""
        spare = [name for name in tensors if name.startswith(STATE) and name not in self._trained]
        if not self.load.is_op and len(tensors) > 1:
            spare += self.load.buffers if callables.is_builtin(self.code) else self.load.in_place
        parameters = callables.parameters_of(callables.source_of(self.code)) if spare else ()
        names = {name: name[len(STATE) :].replace(".", "_") if name.startswith(STATE) else name for name in tensors}
        return {names[name]: value for name, value in tensors.items() if name not in spare or names[name] in parameters}

    def _results_of(self, returned: Any, changed: dict[str, Any], buffers: dict[str, Any]) -> Any:
        """A buffer is judged whatever is returned, so that a new tensor cannot hide that it was not written."""
        if returned is None:
            return next(iter(changed.values())) if len(changed) == 1 else changed
        values = [value for _, value in callables.flatten(returned)]
        hidden = [each for each in buffers.values() if not any(_are_one(each, value) for value in values)]
        if not self.load.is_op:
            hidden = [each for each in hidden if not bool((each != each).all())]
        if [each.shape for each in hidden] == [getattr(value, "shape", None) for value in values]:
            return hidden[0] if len(hidden) == 1 else tuple(hidden)
        return (*hidden, *values) if hidden else returned


def _are_one(buffer: Any, value: Any) -> bool:
    if isinstance(buffer, np.ndarray):
        return value is buffer or (isinstance(value, np.ndarray) and np.may_share_memory(buffer, value))
    torch: Any = sys.modules.get("torch")
    return bool(torch and torch.is_tensor(value) and torch.is_tensor(buffer) and value.data_ptr() == buffer.data_ptr())
