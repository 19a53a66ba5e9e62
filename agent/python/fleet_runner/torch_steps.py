"""Shows the steps of PyTorch code, with its fused operators taken apart."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import softmax
from .steps import Kind, Label, Steps, kind_of_function, merge, sum_squares


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNSET = _names("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
# They make no new values.
MOVES = UNSET | _names(
    """_unsafe_view _reshape_alias _to_copy _local_scalar_dense lift_fresh lift_fresh_copy detach alias clone copy
    copy_to convert_element_type resize set squeeze unsqueeze t transpose as_strided fill zero zeros zeros_like ones
    ones_like full full_like new_zeros new_ones new_full scalar_tensor"""
)
EXACT = MOVES | _names(
    """cat stack repeat repeat_interleave flip rev roll tril triu diag_embed constant_pad_nd reflection_pad1d
    reflection_pad2d replication_pad1d replication_pad2d index index_select index_fill index_copy gather take
    embedding scatter masked_select masked_fill masked_scatter select_scatter slice_scatter select_backward
    slice_backward diagonal_backward where neg abs sign sgn signbit copysign relu threshold threshold_backward hardtanh
    hardtanh_backward clamp clamp_min clamp_max maximum minimum fmax fmin amax amin aminmax cummax cummin floor ceil
    round trunc frac fmod remainder nan_to_num eq ne lt le gt ge isnan isinf isfinite all any nonzero count_nonzero
    logical_and logical_or logical_not logical_xor searchsorted bucketize unique_consecutive _unique2 complex
    equal"""
)
# They give indices along one axis.
SELECTIONS = _names("argmax argmin max min sort argsort topk kthvalue median nanmedian")
SUMS = _names("sum nansum cumsum trace index_add scatter_add index_put _index_put_impl embedding_dense_backward")
MATRIX_PRODUCTS = _names("mm bmm addmm baddbmm mv addmv dot vdot")
PRODUCTS = MATRIX_PRODUCTS | _names("addbmm convolution convolution_backward")


def name_of(operator: Any) -> str:
    """Alike for an operator, its form that works in place, and the primitive behind it."""
    return str(operator._schema.name.partition("::")[2].removesuffix("_"))


def is_view(operator: Any) -> bool:
    aliases = [each.alias_info for each in operator._schema.returns]
    return bool(aliases) and all(alias is not None and not alias.is_write for alias in aliases)


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, sys.modules["torch"].Tensor) else []


def start_of(tensor: Any) -> int:
    """The address of its storage, which its views share."""
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def make_mode(handle: Callable[[Any, Any, Sequence[Any], dict[str, Any]], Any]) -> Any:
    """While it is entered, `handle` gets the mode, each operator, and its arguments."""

    def dispatch(mode: Any, operator: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        return handle(mode, operator, arguments, keywords or {})

    base = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    # Otherwise PyTorch imports its compiler, which takes seconds, only to keep it away from the mode.
    members = {"__torch_dispatch__": dispatch, "_should_skip_dynamo": classmethod(lambda _: False)}
    return type("Tracer", (base,), members)()


@functools.cache
def _kind_of(operator: Any) -> Kind:
    name = name_of(operator)
    # A draw must use up random numbers as the reference itself does.
    is_random = any(tag.name == "nondeterministic_seeded" for tag in operator.tags) and "attention" not in name
    if name in EXACT or name in SELECTIONS or is_random or is_view(operator):
        return Kind.EXACT
    if name in SUMS or name in PRODUCTS or name == "mean":
        return Kind.SUM if name in SUMS else Kind.PRODUCT if name in PRODUCTS else Kind.MEAN
    return kind_of_function(name)


@functools.cache
def _decomposition_of(operator: Any) -> Callable[..., Any] | None:
    if _kind_of(operator) is not Kind.OPAQUE:
        return None
    table: dict[Any, Callable[..., Any]] = importlib.import_module("torch._decomp").decomposition_table
    # One that is made of others comes whole only from within a decomposition.
    return None if operator._schema.is_mutable else table.get(operator, operator.decompose)


def _with_tensors(value: Any, tensors: Iterator[Any]) -> Any:
    if isinstance(value, (list, tuple)):
        return [_with_tensors(each, tensors) for each in value]
    return next(tensors) if isinstance(value, sys.modules["torch"].Tensor) else value


def _array_of(tensor: Any) -> Any:
    """It shares the memory of a tensor on the CPU. What numpy has no dtype for is as good as integers here."""
    if tensor.is_floating_point() and tensor.element_size() < 4:
        return np.broadcast_to(np.int8(0), tensor.shape)
    return tensor.detach().cpu().resolve_conj().resolve_neg().numpy()


class TorchTracer:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._torch: Any = sys.modules["torch"]
        # By the start of a storage, so that views share theirs.
        self._labels: dict[int, Label | None] = {}
        # By the start of its indices: those, and the keys that they point into.
        self._selections: dict[int, tuple[Any, Any]] = {}
        # By their start, the integers that were worked out from such indices.
        self._chosen: dict[int, Any] = {}
        self._being_decomposed: list[Any] = []
        # Each with what gives the sums of its terms' squares. A backward pass makes two at a time.
        self._latest_products: collections.deque[tuple[Any, Callable[[], Any]]] = collections.deque(maxlen=2)

    def adopt(self, tensor: Any, label: Label | None) -> Any:
        if tensor.layout == self._torch.strided and tensor.numel() > 0:
            self._labels[start_of(tensor)] = label if self._is_float(tensor) else None
        return tensor

    def has_traced(self, value: Any) -> bool:
        return isinstance(value, self._torch.Tensor) and self._steps.has_seen(_array_of(value), self._label_of(value))

    def is_chosen(self, value: Any) -> bool:
        return isinstance(value, self._torch.Tensor) and start_of(value) in self._chosen

    @contextlib.contextmanager
    def trace(self) -> Iterator[None]:
        attention = getattr(self._torch.nn, "attention", None)
        unfused = attention.sdpa_kernel(attention.SDPBackend.MATH) if attention else contextlib.nullcontext()
        with unfused, softmax.make_mode(self._torch, self._steps), make_mode(self._handle):
            yield

    def _is_float(self, tensor: Any) -> bool:
        return bool(tensor.is_floating_point() or tensor.is_complex())

    def _label_of(self, tensor: Any) -> Label | None:
        return self._labels.get(start_of(tensor)) if tensor.numel() > 0 else None

    def _handle(self, mode: Any, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        operands = tensors_in(arguments)
        labels = [self._label_of(each) for each in operands]
        label, kind, name = merge(labels), _kind_of(operator), name_of(operator)
        if label and (result := self._decompose(mode, operator, arguments, keywords)) is not NotImplemented:
            self._add_fused_errors(name, result, arguments, label)
            return result
        if kind is not Kind.EXACT and keywords.get("rounding_mode") is None:
            result = self._compute(kind, operator, arguments, keywords, labels)
            label = label and label._replace(is_rounded=True)
        elif label and name in SELECTIONS and not operator._schema.is_mutable and len(operands) == 1:
            result = self._select(operator, arguments, keywords)
        else:
            result = operator(*arguments, **keywords)
        if name in ("scatter", "scatter_add") and self._is_float(result):
            self._share_among_ties(result, *arguments[:4])
        for tensor in tensors_in(result):
            # What is lifted was made out of sight, perhaps where a labelled tensor used to lie.
            self.adopt(tensor, None if name in UNSET or name.startswith("lift_fresh") else label)
            self._steps.has_compared |= bool(label) and tensor.dtype == self._torch.bool
            if not self._is_float(tensor) and tensor.numel() > 0 and any(map(self.is_chosen, operands)):
                self._chosen[start_of(tensor)] = tensor
        return result

    def _decompose(self, mode: Any, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """A kernel may round where a fused operator does not."""
        if operator in self._being_decomposed or not (parts := _decomposition_of(operator)):
            return NotImplemented
        self._being_decomposed.append(operator)
        had_overflowed = self._steps.noise.has_overflowed
        try:
            with mode:
                return parts(*arguments, **keywords)
        except Exception:
            return NotImplemented  # Decompositions are written for a compiler, and not all of them run without one.
        finally:
            self._being_decomposed.pop()
            self._steps.noise.has_overflowed = had_overflowed  # Within one operator, PyTorch has float32's range.

    def _add_fused_errors(self, name: str, result: Any, arguments: Sequence[Any], label: Label) -> None:
        if name not in ("_softmax", "_log_softmax", "_softmax_backward_data") or min(result.dim(), result.numel()) == 0:
            return
        values, first = _array_of(result), arguments[0]
        if name != "_softmax_backward_data":
            softmax.add_forward_error(
                self._steps, values, _array_of(first), arguments[1], label, name == "_log_softmax"
            )
        for product, squares in self._latest_products if name == "_softmax_backward_data" else ():
            if start_of(product) == start_of(first) and product.numel() == first.numel():
                sizes = np.sqrt(squares()).reshape(first.shape)
                softmax.add_backward_error(self._steps, values, _array_of(arguments[1]), sizes, arguments[2], label)
        self._write_back(result, values)

    def _compute(
        self, kind: Kind, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any], labels: list[Label | None]
    ) -> Any:
        operands, label = tensors_in(arguments), merge(labels)
        arrays = [_array_of(each) for each in operands]

        def run(given: list[Any], in_place: bool = False) -> Any:
            tensors = [
                old if new is array else self._torch.from_numpy(np.asarray(new)).to(old.device)
                for old, array, new in zip(operands, arrays, given)
            ]
            if in_place:
                tensors[0] = operands[0]
            return operator(*_with_tensors(arguments, iter(tensors)), **keywords)

        def rerun(given: list[Any]) -> list[Any]:
            return [_array_of(each) for each in tensors_in(run(given))]

        rounded = self._steps.round_operands(kind, arrays, labels)
        terms = arrays[-2].shape[-1] if name_of(operator) in MATRIX_PRODUCTS else 0
        finish = self._steps.prepare(kind, rounded, label, rerun, terms)
        result = run(rounded, in_place=operator._schema.name.endswith("_"))
        results = tensors_in(result)
        if terms:
            self._latest_products.append((results[0], lambda: sum_squares(rounded, rerun)[0]))
        changed = [_array_of(each) for each in results]
        finish(changed)
        for tensor, array in zip(results, changed):
            self._write_back(tensor, array)
        return result

    def _write_back(self, tensor: Any, array: Any) -> None:
        if tensor.device.type != "cpu" and array.flags.writeable:
            tensor.copy_(self._torch.from_numpy(array))

    def _select(self, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Meets the keys in another order, so that ties fall otherwise."""
        keys, parameters = arguments[0], operator._schema.arguments
        given = {each.name: each.default_value for each in parameters}
        given |= {each.name: value for each, value in zip(parameters, arguments)} | keywords
        if "dim" not in given or keys.numel() <= 1:
            return operator(*arguments, **keywords)
        is_flat = given["dim"] is None
        rows = keys.reshape(-1) if is_flat else keys
        axis = 0 if is_flat else given["dim"]
        order = self._torch.from_numpy(self._steps.noise.shuffle(rows.shape[axis])).to(keys.device)
        self._steps.note_keys(_array_of(keys))
        result = operator(rows.index_select(axis, order).reshape(keys.shape), *arguments[1:], **keywords)
        indices = order[result[1] if isinstance(result, tuple) else result]
        self._chosen[start_of(indices)] = indices
        if not is_flat:
            self._selections[start_of(indices)] = indices, keys
        return (result[0], indices) if isinstance(result, tuple) else indices

    def _share_among_ties(self, result: Any, _base: Any, axis: int, indices: Any, given: Any) -> None:
        """What goes to a selected key, as its gradient does, may go to any that ties with it. Few draws miss some."""
        keys = self._selections.get(start_of(indices), (None, None))[1]
        if keys is None or keys.shape != result.shape or indices.numel() == 0:
            return
        rows = keys.movedim(axis, -1).contiguous()
        chosen = keys.gather(axis, indices).movedim(axis, -1).sort().values.contiguous()

        def count_in(ordered: Any) -> Any:
            return self._torch.searchsorted(ordered, rows, right=True) - self._torch.searchsorted(ordered, rows)

        is_tied = ((count_in(chosen) > 0) & (count_in(rows.sort().values) > 1)).movedim(-1, axis)
        sides = self._torch.from_numpy(self._steps.noise.sides(result.shape)).to(result)
        result += is_tied * sides * (given.abs().amax(axis, keepdim=True) if self._torch.is_tensor(given) else given)
