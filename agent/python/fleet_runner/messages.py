"""All that the agent and a runner say to each other. agent/runner/messages.hpp has the same types, and says more."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Union, get_args

FaultKind = Literal[
    "code", "crash", "out_of_memory", "outside_snapshot", "missing_package", "machine", "mistake", "needs_gpu"
]
Refusal = Literal["none", "before_work", "any"]
TimerName = Literal["kernels", "held_events", "events", "host"]
# The names of a module's weights and buffers begin so, and those of gradients.
STATE = "self."
GRADIENT = "grad."


class DTypeTraits(TypedDict):
    name: str
    aliases: list[str]
    bytes: int
    fraction_bits: int
    bias: int
    in_numpy: bool


class Start(NamedTuple):
    root: str
    directory: str
    python_path: list[str]
    packages: dict[str, str]
    framework: str
    is_reference: bool
    on_gpu: bool
    vendor: str
    command: list[str]
    sweeper: list[str]
    variables: dict[str, str]
    dtypes: list[DTypeTraits]
    api: str | None
    device: object
    poisons: bool
    guards: bool


class EntryPoint(TypedDict):
    kind: Literal["module", "file", "script"]
    location: str
    function: str


class Staged(TypedDict):
    name: str
    dtype: str
    shape: Sequence[int]
    offset: int


class Scalar(TypedDict):
    name: str
    literal: str
    is_option: bool


class Arguments(TypedDict):
    inputs: list[Staged]
    scalars: list[Scalar]
    free: int
    seed: int
    dims: dict[str, int]
    init: list[Scalar]
    trained: list[str]
    is_varied: bool
    entropy: int | None


class Subset(TypedDict):
    launch: int | None
    blocks: list[list[int]]


class Arrangement(TypedDict):
    strides: list[int]
    start: int
    span: int


class Place(TypedDict):
    arrangement: Arrangement
    in_place: bool
    is_vast: bool


class Load(NamedTuple):
    entry: EntryPoint
    op: str
    external: bool
    watched: bool
    is_op: bool
    dtype: str
    carrier: str
    training: bool
    in_place: list[str]
    buffers: list[str]
    task: EntryPoint | None
    subset: list[Subset]
    patterns: list[str] | None


class Call(NamedTuple):
    given: Arguments
    is_last: bool
    refusal: Refusal
    weighs: bool
    on_side_stream: bool
    gradients: list[str]
    decoys: list[Staged] | None
    places: dict[str, Place]


class MakeInputs(NamedTuple):
    given: Arguments
    entry: EntryPoint
    refusal: Refusal


class MakeWeights(NamedTuple):
    given: Arguments
    refusal: Refusal


class Check(NamedTuple):
    given: Arguments
    entry: EntryPoint
    actual: list[Staged]
    expected: list[Staged]


class SpoilUnused(NamedTuple):
    given: Arguments


class Disturb(NamedTuple):
    given: Arguments
    grain: str
    turn: int
    dtypes: dict[str, str]
    seed: int
    dtype: str
    precision: list[str]
    gradients: list[str]


class Rehearse(NamedTuple):
    given: Arguments


class Time(NamedTuple):
    given: Arguments
    keeps_last: bool


class Method(TypedDict):
    timer: TimerName
    rotates: bool


class TakeTurn(NamedTuple):
    method: Method
    number: int
    fewest: int
    most: int
    seconds: float


class EndTiming(NamedTuple):
    pass


class ProbeStreams(NamedTuple):
    given: Arguments
    decoys: list[Staged]
    keeps_last: bool


class MeasurePeaks(NamedTuple):
    dtype: str


class Left(TypedDict):
    outputs: list[Staged]
    has_children: bool


class Misdeed(TypedDict):
    kind: Literal["overrun", "changed_input", "changed_gradient"]
    output: str
    detail: str


class Resources(TypedDict):
    registers: int | None
    spills: int | None
    local_memory: int | None
    shared_memory: int | None


class Compiled(TypedDict):
    symbol: str
    resources: Resources
    assembly: str | None


class KernelTime(TypedDict):
    name: str
    launches: int
    microseconds: float
    grid: Sequence[int]
    block: Sequence[int]
    resources: Resources


class Ready(NamedTuple):
    pass


class Loaded(NamedTuple):
    identity: list[str]
    is_module: bool = False


class Returned(NamedTuple):
    left: Left
    used_gpu: bool
    misdeeds: Sequence[Misdeed] = ()
    held_bytes: int | None = None
    simulated: bool = False
    inputs: Sequence[str] = ()
    bypassed: bool = False
    doubt: str = ""
    compiled: Sequence[Compiled] = ()


class Refused(NamedTuple):
    raised: str


class Made(NamedTuple):
    left: Left
    scalars: Sequence[Scalar] = ()
    trained: Sequence[str] = ()


class Checked(NamedTuple):
    ending: Literal["accepted", "asserted", "raised", "mistaken"]
    message: str = ""
    place: str = ""
    trace: str = ""


class Drawn(NamedTuple):
    left: Left
    keys: int
    saw_steps: bool
    overflows: bool
    chosen: list[str]
    terms: float | None


class Rehearsed(NamedTuple):
    is_tuned: bool


class Sampled(NamedTuple):
    method: Method
    samples: Sequence[float] = ()


class Timed(NamedTuple):
    left: Left
    sets: int
    escaped: bool = False
    is_tuned: bool = False
    kernels: Sequence[KernelTime] = ()
    compiled: Sequence[Compiled] = ()
    versions: dict[str, str] = {}  # noqa: RUF012


class Measured(NamedTuple):
    flops_per_second: float = 0
    bytes_per_second: float = 0


class Used(NamedTuple):
    usage: dict[str, Any]


class Faulted(NamedTuple):
    kind: FaultKind
    message: str
    trace: str = ""
    exception: str = ""
    statement: str = ""
    see_output: bool = False


Request = Union[
    Load,
    Call,
    MakeInputs,
    MakeWeights,
    Check,
    SpoilUnused,
    Disturb,
    Rehearse,
    Time,
    TakeTurn,
    EndTiming,
    ProbeStreams,
    MeasurePeaks,
]
Reply = Union[
    Ready, Loaded, Returned, Refused, Made, Checked, Drawn, Rehearsed, Sampled, Timed, Measured, Used, Faulted
]


def tag_of(kind: type) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


REQUESTS: dict[str, type[Request]] = {tag_of(kind): kind for kind in get_args(Request)}


def read_request(message: dict[str, Any]) -> Request:
    """Raises ValueError for an unknown request, and TypeError for a member that is missing or unknown."""
    ((tag, members),) = message.items()
    if tag not in REQUESTS:
        raise ValueError(f"a Python runner takes no request to {tag}")
    return REQUESTS[tag](**members)


def write_reply(reply: Reply) -> dict[str, Any]:
    return {tag_of(type(reply)): reply._asdict()}
