"""All that the agent and a runner say to each other. agent/runner/messages.hpp has the same types, and says more."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Union, get_args

FaultKind = Literal["code", "crash", "out_of_memory", "outside_snapshot", "missing_package", "machine"]
Refusal = Literal["none", "before_work", "any"]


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
    dims: dict[str, int]
    seed: int
    dtype: str
    refusal: Refusal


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


class ProbeStreams(NamedTuple):
    given: Arguments
    decoys: list[Staged]


class MeasurePeaks(NamedTuple):
    dtype: str


class Left(TypedDict):
    outputs: list[Staged]
    has_children: bool


class Misdeed(TypedDict):
    kind: Literal["overrun", "changed_input", "changed_gradient"]
    output: str
    detail: str


class Ready(NamedTuple):
    pass


class Loaded(NamedTuple):
    identity: list[str]


class Returned(NamedTuple):
    left: Left
    used_gpu: bool
    misdeeds: Sequence[Misdeed] = ()
    held_bytes: int | None = None


class Refused(NamedTuple):
    raised: str


class Made(NamedTuple):
    left: Left
    scalars: Sequence[Scalar] = ()


class Drawn(NamedTuple):
    left: Left
    keys: int
    saw_steps: bool
    overflows: bool
    chosen: list[str]


class Timed(NamedTuple):
    left: Left
    sets: int
    timer: str
    samples: Sequence[float] = ()
    escaped: bool = False
    versions: dict[str, str] = {}  # noqa: RUF012


class Measured(NamedTuple):
    flops_per_second: float = 0
    bytes_per_second: float = 0


class Faulted(NamedTuple):
    kind: FaultKind
    message: str
    trace: str = ""
    exception: str = ""
    statement: str = ""
    see_output: bool = False


Request = Union[Load, Call, MakeInputs, SpoilUnused, Disturb, Rehearse, Time, ProbeStreams, MeasurePeaks]
Reply = Union[Ready, Loaded, Returned, Refused, Made, Drawn, Timed, Measured, Faulted]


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
