"""Users' code that calls HIP or Level Zero itself. The tests copy this file into their projects."""

import ctypes
import struct
from ctypes import byref, c_size_t, c_uint32, c_void_p


def make(function, *arguments):
    handle = c_void_p()
    assert function(*arguments, byref(handle)) == 0
    return handle


def described(kind, layout="", *members):
    """One of Level Zero's descriptions."""
    return struct.pack("IP" + layout, kind, 0, *members) + bytes(32)


def address(data):
    return ctypes.cast(data, c_void_p).value


class Amd:
    @staticmethod
    def look():
        """What a library does to see whether it could use a GPU."""
        assert ctypes.CDLL("libamdhip64.so.7").hipGetDeviceCount(byref(ctypes.c_int())) == 0

    def __init__(self):
        self.api, self.buffer = ctypes.CDLL("libamdhip64.so.7"), c_void_p()
        assert self.api.hipMalloc(byref(self.buffer), c_size_t(4)) == 0

    def queue_download(self, to):
        assert self.api.hipMemcpyAsync(to, self.buffer, c_size_t(4), 2, None) == 0

    def queue_fault(self):
        image = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("4Q", 1, 63, 8, 7) + b"gfx1030stray.kd"
        module, kernel, size = c_void_p(), c_void_p(), c_size_t(8)
        assert self.api.hipModuleLoadData(byref(module), image) == 0
        assert self.api.hipModuleGetFunction(byref(kernel), module, b"stray") == 0
        extra = (c_void_p * 5)(1, ctypes.addressof(self.buffer), 2, ctypes.addressof(size), 3)
        assert self.api.hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, extra) == 0


class Intel:
    @staticmethod
    def look():
        """What importing a library does that is linked with the loader."""
        ctypes.CDLL("libze_loader.so.1")

    def __init__(self):
        self.api = api = ctypes.CDLL("libze_loader.so.1")
        assert api.zeInit(1) == 0
        driver = make(api.zeDriverGet, byref(c_uint32(1)))
        self.device = make(api.zeDeviceGet, driver, byref(c_uint32(1)))
        self.context = make(api.zeContextCreate, driver, described(0xD))
        self.list = make(api.zeCommandListCreateImmediate, self.context, self.device, described(0xE, "I", 1))
        self.buffer = make(api.zeMemAllocDevice, self.context, described(0x15), c_size_t(4), c_size_t(4), self.device)

    def make_event(self):
        pool = make(self.api.zeEventPoolCreate, self.context, described(0x10, "II", 1, 1), 0, None)
        return make(self.api.zeEventCreate, pool, described(0x11))

    def queue_download(self, to):
        copy = self.api.zeCommandListAppendMemoryCopy
        assert copy(self.list, to, self.buffer, c_size_t(4), self.make_event(), 0, None) == 0

    def queue_fault(self):
        api, module, image, name = self.api, c_void_p(), b"\x7fELF .ze_info .text.stray", b"stray"
        binary = described(0x1B, "INP", 1, len(image), address(image))
        assert api.zeModuleCreate(self.context, self.device, binary, byref(module), None) == 0
        kernel = make(api.zeKernelCreate, module, described(0x1D, "IP", 0, address(name)))
        assert api.zeKernelSetGroupSize(kernel, 1, 1, 1) == 0
        assert api.zeKernelSetArgumentValue(kernel, 0, c_size_t(8), byref(self.buffer)) == 0
        grid = struct.pack("3I", 1, 1, 1)
        assert api.zeCommandListAppendLaunchKernel(self.list, kernel, grid, self.make_event(), 0, None) == 0
