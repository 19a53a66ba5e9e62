"""Turns tensors in shared memory into each framework's values, and back."""

from __future__ import annotations

import importlib
import platform
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .arena import DTYPES, Arena, Tensor
from .faults import FaultError

# None of these imports opens a GPU, so a process can fork after them.
PRELOADS: dict[str, list[str]] = {
    "numpy": [],
    "pytorch": ["torch", "triton", "triton.language"],
    "jax": ["jax", "jaxlib", "jax.numpy"],
    "tensorflow": ["tensorflow"],
}
LARGE_CACHE_BYTES = 1 << 30


class Numpy:
    """Values stay on the host. On a GPU cell, the op moves them itself."""

    def __init__(self, vendor: str, is_reference: bool) -> None:
        self.vendor = vendor
        self.on_gpu = vendor != "cpu"
        self.is_reference = is_reference

    def open_device(self) -> None:
        """Raises if the framework cannot use the device that it was given."""

    def wrap_all(self, tensors: dict[str, Tensor]) -> dict[str, Any]:
        return {name: self.wrap(tensor) for name, tensor in tensors.items()}

    def wrap(self, tensor: Tensor) -> Any:
        if not DTYPES[tensor.dtype]["in_numpy"]:
            importlib.import_module("ml_dtypes")  # Teaches numpy these names. JAX and TensorFlow bring it.
        array = tensor.data.view(tensor.dtype).reshape(tensor.shape)
        # An op that wrongly keeps an old input must not find the new one in it.
        return array if self.is_reference else array.copy()

    def call(self, function: Callable[[], Any]) -> Any:
        """Returns once the device has done all that the function queued."""
        return function()

    def seed(self, entropy: int) -> None:
        """The generators that code uses unless it brings its own."""
        random.seed(entropy)
        np.random.seed(entropy)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(entropy)
        if tensorflow := sys.modules.get("tensorflow"):
            tensorflow.random.set_seed(entropy)

    def release_memory(self) -> None:
        """Gives back what the framework has cached on the device."""


class PyTorch(Numpy):
    def __init__(self, vendor: str, is_reference: bool) -> None:
        super().__init__(vendor, is_reference)
        self._torch: Any = importlib.import_module("torch")
        self._device = "xpu" if vendor == "intel" else "cuda"  # A ROCm build calls its devices that too.
        self._gpu: Any = getattr(self._torch, self._device, None)
        self.device = self._device if self.on_gpu else "cpu"

    def _is_built_for_vendor(self) -> bool:
        if self.vendor == "intel":  # Since 2.3, every build has the module.
            return bool(getattr(self._torch._C, "_has_xpu", False) or self._gpu.is_available())
        return (self.vendor == "amd") == bool(self._torch.version.hip)

    def open_device(self) -> None:
        if self._gpu is None or (self.on_gpu and not self._is_built_for_vendor()):
            raise RuntimeError(f"PyTorch {self._torch.__version__} is not built for {self.vendor} GPUs")
        if self.on_gpu:
            self._gpu.synchronize()
            self._torch.empty(1, device=self._device)

    def wrap(self, tensor: Tensor) -> Any:
        value = _torch_view(self._torch, tensor)
        if self.on_gpu:
            return value.to(self._device)
        return value if self.is_reference else value.clone()

    def call(self, function: Callable[[], Any]) -> Any:
        result = function()
        if self.on_gpu:
            self._gpu.synchronize()
        return result

    def move_bytes(self, memory: Any) -> Any:
        flat = self._torch.from_numpy(memory)
        return flat.to(self._device) if self.on_gpu else flat

    def allocate_bytes(self, size: int) -> Any:
        return self._torch.empty(size, dtype=self._torch.uint8, device=self.device)

    def view_bytes(self, memory: Any, dtype: str, shape: Sequence[int], strides: Sequence[int], start: int) -> Any:
        return memory.view(_torch_dtype(self._torch, dtype)).as_strided(shape, strides, start).detach()

    def count_held_bytes(self) -> int:
        return int(self._gpu.memory_allocated())

    def release_memory(self) -> None:
        if self.on_gpu and self._gpu.memory_reserved() > LARGE_CACHE_BYTES:
            self._gpu.empty_cache()


class Jax(Numpy):
    def __init__(self, vendor: str, is_reference: bool) -> None:
        super().__init__(vendor, is_reference)
        self._jax: Any = importlib.import_module("jax")

    def open_device(self) -> None:
        self._device = self._jax.devices("gpu" if self.on_gpu else "cpu")[0]

    def wrap_all(self, tensors: dict[str, Tensor]) -> dict[str, Any]:
        # Without this JAX narrows 64-bit values in silence. With it always on, ops would promote as they never do.
        wide = self.is_reference or any(tensor.dtype.endswith("64") for tensor in tensors.values())
        self._jax.config.update("jax_enable_x64", wide)
        return super().wrap_all(tensors)

    def wrap(self, tensor: Tensor) -> Any:
        return self._jax.device_put(super().wrap(tensor), self._device)

    def call(self, function: Callable[[], Any]) -> Any:
        return self._jax.block_until_ready(function())


class TensorFlow(Numpy):
    def __init__(self, vendor: str, is_reference: bool) -> None:
        super().__init__(vendor, is_reference)
        self._tf: Any = importlib.import_module("tensorflow")
        self._device = "/GPU:0" if self.on_gpu else "/CPU:0"

    def open_device(self) -> None:
        if self.on_gpu and not self._tf.config.list_physical_devices("GPU"):
            raise RuntimeError("TensorFlow sees no GPU")
        # Soft placement would move what has no GPU kernel to the CPU in silence.
        self._tf.config.set_soft_device_placement(False)

    def wrap(self, tensor: Tensor) -> Any:
        with self._tf.device(self._device):
            return self._tf.identity(self._tf.constant(super().wrap(tensor)))

    def call(self, function: Callable[[], Any]) -> Any:
        with self._tf.device(self._device):
            result = function()
        if self.on_gpu:
            self._tf.test.experimental.sync_devices()
        return result


FRAMEWORKS = {"numpy": Numpy, "pytorch": PyTorch, "jax": Jax, "tensorflow": TensorFlow}


def describe_versions(framework: str) -> dict[str, str]:
    """Of Python and what is preloaded. What the user's code imports is left out, since a commit can change that."""
    versions = {"python": platform.python_version()}
    for name in ["numpy", *PRELOADS[framework]]:
        if "." not in name and name in sys.modules:
            versions[name] = str(getattr(sys.modules[name], "__version__", "unknown"))
    if framework == "pytorch" and sys.modules["torch"].version.cuda:
        versions["cuda"] = sys.modules["torch"].version.cuda
    return versions


def real_valued(value: Any) -> Any:
    """A PyTorch tensor where it lies, or else a numpy array. Complex values gain a last axis of two."""
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == getattr(torch, "float4_e2m1fn_x2", None):
            return value.detach().view(torch.uint8)
        return (torch.view_as_real(value.resolve_conj()) if value.is_complex() else value).detach()
    array = np.asarray(value.get() if _is_cupy(value) else value)
    if array.dtype.hasobject:
        raise FaultError("code", f"returned {'None' if value is None else type(value).__name__}, not a tensor")
    return np.stack([array.real, array.imag], axis=-1) if np.iscomplexobj(array) else array


def export(name: str, value: Any, arena: Arena) -> bool:
    """Copies a value of any framework into the arena, and says whether it lay on a GPU."""
    real = real_valued(value)
    if not isinstance(real, np.ndarray):
        output = arena.add_output(name, str(real.dtype).removeprefix("torch."), real.shape)
        _torch_view(sys.modules["torch"], output).copy_(real)
        return bool(real.device.type != "cpu")
    output = arena.add_output(name, real.dtype.name, real.shape)
    np.copyto(output.data.view(real.dtype.newbyteorder("=")).reshape(real.shape), real)
    return _is_cupy(value) or _lies_on_gpu(value)


def _is_cupy(value: Any) -> bool:
    return bool(type(value).__module__.startswith("cupy"))


def _lies_on_gpu(value: Any) -> bool:
    if hasattr(value, "devices"):  # JAX
        return any(device.platform == "gpu" for device in value.devices())
    return "GPU" in str(getattr(value, "backing_device", ""))  # TensorFlow


def _torch_dtype(torch: Any, name: str) -> Any:
    if not hasattr(torch, name):
        raise FaultError("machine", f"this machine's PyTorch {torch.__version__} has no {name}")
    return getattr(torch, name)


def _torch_view(torch: Any, tensor: Tensor) -> Any:
    dtype = _torch_dtype(torch, tensor.dtype)
    if tensor.data.size == 0:
        return torch.empty(tensor.shape, dtype=dtype, device="cpu")
    return torch.frombuffer(tensor.data, dtype=dtype).reshape(tensor.shape)
