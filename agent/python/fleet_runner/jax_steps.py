"""Shows the steps of JAX code, by running its jaxpr one primitive at a time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .gradients import Outputs
from .steps import Kind, Label, Steps, is_float, kind_of_function, merge

EXACT = frozenset(
    """broadcast_in_dim reshape squeeze transpose slice dynamic_slice dynamic_update_slice concatenate split pad rev
    gather scatter select_n convert_element_type copy copy_p stop_gradient iota neg abs sign max min clamp floor ceil
    round rem reduce_max reduce_min argmax argmin sort top_k eq ne lt le gt ge is_finite""".split()  # noqa: SIM905
)
KINDS = {
    **dict.fromkeys(EXACT, Kind.EXACT),
    **dict.fromkeys(["reduce_sum", "cumsum", "scatter-add"], Kind.SUM),
    **dict.fromkeys(["dot_general", "conv_general_dilated"], Kind.PRODUCT),
    "integer_pow": Kind.ELEMENTWISE,
    "add_any": Kind.ADDITION,
}
CALLS = frozenset({"jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint"})
LOOPS = frozenset({"scan", "while", "cond", "pallas_call", "pure_callback"})

Value = tuple[Any, "Label | None"]


class JaxTracer:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        # A loop or a branch runs as one step.
        self.has_met_loop = False

    def run(
        self, compute: Callable[[dict[str, Any]], Outputs], tensors: dict[str, Any], labels: dict[str, Label]
    ) -> Outputs:
        names: list[str] = []

        def flat(*values: Any) -> list[Any]:
            outputs = compute(dict(zip(tensors, values)))
            names[:] = [name for name, _ in outputs]
            return [value for _, value in outputs]

        traced = sys.modules["jax"].make_jaxpr(flat)(*tensors.values())
        results = self._evaluate(traced, [(np.asarray(value), labels.get(name)) for name, value in tensors.items()])
        return [(name, array) for name, (array, _) in zip(names, results)]

    def _evaluate(self, closed: Any, arguments: Sequence[Value]) -> list[Value]:
        jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        known: dict[Any, Value] = {name: (np.asarray(each), None) for name, each in zip(jaxpr.constvars, constants)}
        known |= zip(jaxpr.invars, arguments)

        def read(variable: Any) -> Value:
            is_literal = hasattr(variable, "val")
            return (np.asarray(variable.val, variable.aval.dtype), None) if is_literal else known[variable]

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, list(map(read, equation.invars))
            self.has_met_loop |= name in LOOPS
            if name in CALLS:
                results = self._evaluate(equation.params.get("jaxpr") or equation.params["call_jaxpr"], operands)
            else:
                results = _apply(self._steps, equation, operands)
            known |= zip(equation.outvars, results)
        return list(map(read, jaxpr.outvars))


def _apply(steps: Steps, equation: Any, operands: Sequence[Value]) -> list[Value]:
    primitive = equation.primitive

    def run(given: list[Any]) -> list[Any]:
        result = primitive.bind(*map(sys.modules["jax"].numpy.asarray, given), **equation.params)
        return [np.array(each) for each in (result if primitive.multiple_results else [result])]

    arrays, labels = [array for array, _ in operands], [label for _, label in operands]
    kind, label = KINDS.get(primitive.name) or kind_of_function(primitive.name), merge(labels)
    if kind is Kind.EXACT:
        results = run(arrays)
    else:
        arrays = steps.round_operands(kind, arrays, labels)
        finish = steps.prepare(kind, arrays, label, run)
        finish(results := run(arrays))
        label = label and label._replace(is_rounded=True)
    return [(each, label if is_float(each) else None) for each in results]
