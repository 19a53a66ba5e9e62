"""The two shapes at which the oracle looks at an op, and its inputs there."""

import inspect
import math

import numpy
import torch

MOST_ELEMENTS = 300_000
FUNCTIONS = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b)}


def evaluate(value, dims):
    if not isinstance(value, str):
        return value
    return eval(value.replace("//", "/").replace("/", "//"), dict(FUNCTIONS), dims)


def tensor_specs(keys):
    specs = {name: {"shape": spec} if isinstance(spec, list) else spec for name, spec in keys["inputs"].items()}
    return {name: spec for name, spec in specs.items() if isinstance(spec, dict)}


def allowed_sizes(keys):
    """For each dim that is no expression, in rising order."""
    axes = [axis for spec in tensor_specs(keys).values() for axis in spec["shape"]]
    sizes = {}
    for name, dim in {**{axis: {} for axis in axes if str(axis).isidentifier()}, **keys.get("dims", {})}.items():
        if isinstance(dim, dict):
            span = range(dim.get("min", 1), dim.get("max", 1031) + 1)
            sizes[name] = [size for size in span if size and size % dim.get("multiple_of", 1) == 0]
        elif not isinstance(dim, str):
            sizes[name] = sorted(dim) if isinstance(dim, list) else [dim]
    return sizes


def with_expressions(keys, dims):
    dims = dict(dims)
    for name, dim in keys.get("dims", {}).items():
        if isinstance(dim, str):
            dims[name] = evaluate(dim, dims)
    return dims


def count_elements(keys, dims):
    dims = with_expressions(keys, dims)
    return sum(math.prod(evaluate(axis, dims) for axis in spec["shape"]) for spec in tensor_specs(keys).values())


def probe_shapes(keys):
    """A large shape, and one in which its two largest dims are small."""
    sizes = allowed_sizes(keys)

    def largest():
        return {name: each[-1] for name, each in sizes.items()}

    def by_size():
        return sorted((name for name in sizes if len(sizes[name]) > 1), key=lambda name: -sizes[name][-1])

    while count_elements(keys, largest()) > MOST_ELEMENTS and (names := by_size()):
        # The longest dim is the last to give way, since long sums are where precision is lost.
        name = names[1] if len(names) > 1 and sizes[names[1]][-1] > 16 else names[0]
        sizes[name] = sizes[name][: -(-len(sizes[name]) // 2)]
    small = {name: sizes[name][min(66, len(sizes[name]) // 4)] for name in by_size()[:2]}
    return largest(), {**largest(), **small}


def pinned_dims(keys):
    """`dims` as lists, whose four combinations include both of the probes' shapes."""
    large, small = probe_shapes(keys)
    return {**keys.get("dims", {}), **{name: sorted({small[name], large[name]}) for name in large}}


def draw(spec, dims, dtype, rng):
    shape = [evaluate(axis, dims) for axis in spec["shape"]]
    bounds = [evaluate(end, dims) for end in spec.get("range", ())]
    if "fill" in spec:
        values = numpy.full(shape, float(spec["fill"] != "zeros"))
        values = numpy.tril(values) if spec["fill"] == "causal" else values
    elif dtype.is_floating_point:
        values = rng.uniform(*bounds, shape) if bounds else rng.standard_normal(shape)
    else:
        values = rng.integers(*(bounds or ((0, 1) if dtype == torch.bool else (-10, 10))), shape, endpoint=True)
    return torch.as_tensor(values).to(dtype)


def draw_inputs(keys, dims, dtype, seed, make_inputs=None):
    """On the CPU, as the manual describes plain cases."""
    dims, rng, specs = with_expressions(keys, dims), numpy.random.default_rng(seed), tensor_specs(keys)

    def dtype_of(name):
        return getattr(torch, specs.get(name, {}).get("dtype", dtype))

    inputs = {**keys["inputs"], **{name: draw(spec, dims, dtype_of(name), rng) for name, spec in specs.items()}}
    if make_inputs:
        offered = {**dims, **inputs, "rng": rng, "seed": seed, "dtype": dtype, "dims": dims, "inputs": inputs}
        made = make_inputs(**{name: offered[name] for name in inspect.signature(make_inputs).parameters})
        for name, value in made.items():
            if isinstance(value, (numpy.ndarray, torch.Tensor)):
                value = torch.as_tensor(value)
                value = value.to(dtype_of(name)) if name in specs or value.is_floating_point() else value
            inputs[name] = value
    return inputs
