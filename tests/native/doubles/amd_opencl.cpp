// An OpenCL loader with AMD's platform alone. As in ROCm's source, it heeds GPU_DEVICE_ORDINAL and not HIP's variables,
// and tells a card's place only as its topology. Its one kernel, `where`, writes the number of the card that runs it.

#include <CL/cl_ext.h>

#include <algorithm>
#include <cstring>

#include "tests/native/doubles/amd_cards.hpp"
#include "tests/native/doubles/card.hpp"

using namespace fleet::doubles;

struct _cl_platform_id {};
struct _cl_device_id {};
struct _cl_context {};
struct _cl_program {};

struct _cl_command_queue {
  cl_device_id device;
};

struct _cl_kernel {
  cl_mem out;
};

namespace {

_cl_platform_id only_platform;
std::array<_cl_device_id, kAmdCards.size()> devices;
_cl_context only_context;
_cl_command_queue only_queue;
_cl_program only_program;
_cl_kernel only_kernel;

std::size_t number_of(cl_device_id device) {
  return static_cast<std::size_t>(device - devices.data());
}

/// Where a query's answer goes.
struct Room {
  std::size_t size;
  void* start;
  std::size_t* needed;

  cl_int put(const void* answer, std::size_t bytes) const {
    if (start != nullptr && size < bytes) return CL_INVALID_VALUE;
    if (start != nullptr) std::memcpy(start, answer, bytes);
    if (needed != nullptr) *needed = bytes;
    return CL_SUCCESS;
  }

  template <typename T>
  cl_int value(const T& answer) const {
    return put(&answer, sizeof answer);
  }

  cl_int text(std::string_view answer) const { return put(std::string(answer).c_str(), answer.size() + 1); }
};

template <typename T>
cl_int give_list(const std::vector<T>& items, cl_uint most, T* room, cl_uint* count) {
  if (room != nullptr) std::copy_n(items.begin(), std::min<std::size_t>(most, items.size()), room);
  if (count != nullptr) *count = static_cast<cl_uint>(items.size());
  return CL_SUCCESS;
}

cl_int copy_bytes(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return CL_SUCCESS;
}

std::byte* at(cl_mem buffer, std::size_t offset) {
  return reinterpret_cast<std::byte*>(buffer) + offset;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter): most of what these are given does not matter to one kernel.

cl_int clGetPlatformIDs(cl_uint most, cl_platform_id* room, cl_uint* count) {
  open_node("/dev/kfd");
  return give_list({&only_platform}, most, room, count);
}

cl_int clGetDeviceIDs(cl_platform_id, cl_device_type type, cl_uint most, cl_device_id* room, cl_uint* count) {
  std::vector<cl_device_id> visible;
  for (const std::size_t number : visible_by("GPU_DEVICE_ORDINAL", devices.size()))
    visible.push_back(&devices.at(number));
  if ((type & CL_DEVICE_TYPE_GPU) == 0 || visible.empty()) return CL_DEVICE_NOT_FOUND;
  return give_list(visible, most, room, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, std::size_t size, void* start, std::size_t* needed) {
  const Room room{size, start, needed};
  const auto bus = static_cast<cl_char>(kFirstAmdBus + number_of(device));
  switch (what) {
    case CL_DEVICE_NAME: return room.text(kAmdCards.at(number_of(device)).target);
    case CL_DRIVER_VERSION: return room.text("3625.0 (HSA1.1,LC)");
    case CL_DEVICE_TYPE: return room.value(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_VENDOR_ID: return room.value(cl_uint{0x1002});
    case CL_DEVICE_GLOBAL_MEM_SIZE: return room.value(cl_ulong{16} << 30U);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: return room.value(cl_ulong{16} << 10U);
    case CL_DEVICE_TOPOLOGY_AMD:
      return room.value(cl_device_topology_amd{.pcie = {.type = CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, .bus = bus}});
    default: return CL_INVALID_VALUE;
  }
}

cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                           void (*)(const char*, const void*, std::size_t, void*), void*, cl_int*) {
  return &only_context;
}

cl_command_queue clCreateCommandQueue(cl_context, cl_device_id device, cl_command_queue_properties, cl_int*) {
  only_queue.device = device;
  return &only_queue;
}

cl_program clCreateProgramWithSource(cl_context, cl_uint, const char**, const std::size_t*, cl_int*) {
  return &only_program;
}

cl_program clCreateProgramWithBinary(cl_context, cl_uint, const cl_device_id*, const std::size_t*,
                                     const unsigned char**, cl_int*, cl_int*) {
  return &only_program;
}

cl_int clBuildProgram(cl_program, cl_uint, const cl_device_id*, const char*, void (*)(cl_program, void*), void*) {
  return CL_SUCCESS;
}

cl_int clGetProgramInfo(cl_program, cl_program_info what, std::size_t size, void* start, std::size_t* needed) {
  constexpr std::string_view kBinary = "\177ELF";
  if (what == CL_PROGRAM_BINARY_SIZES) return Room{size, start, needed}.value(kBinary.size());
  return what == CL_PROGRAM_BINARIES ? copy_bytes(*static_cast<void**>(start), kBinary.data(), kBinary.size())
                                     : CL_INVALID_VALUE;
}

cl_int clCreateKernelsInProgram(cl_program, cl_uint most, cl_kernel* room, cl_uint* count) {
  return give_list({&only_kernel}, most, room, count);
}

cl_kernel clCreateKernel(cl_program, const char*, cl_int*) {
  return &only_kernel;
}

cl_int clGetKernelInfo(cl_kernel, cl_kernel_info what, std::size_t size, void* start, std::size_t* needed) {
  const Room room{size, start, needed};
  return what == CL_KERNEL_NUM_ARGS ? room.value(cl_uint{1}) : room.text("where");
}

cl_int clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, cl_kernel_work_group_info, std::size_t size, void* start,
                                std::size_t* needed) {
  return Room{size, start, needed}.value(cl_ulong{0});
}

cl_int clGetKernelArgInfo(cl_kernel, cl_uint, cl_kernel_arg_info, std::size_t size, void* start, std::size_t* needed) {
  return Room{size, start, needed}.text("int*");
}

cl_mem clCreateBuffer(cl_context, cl_mem_flags, std::size_t bytes, void*, cl_int*) {
  return static_cast<cl_mem>(card().allocate(bytes));
}

cl_int clReleaseMemObject(cl_mem buffer) {
  return card().release(buffer) ? CL_SUCCESS : CL_INVALID_MEM_OBJECT;
}

cl_int clEnqueueWriteBuffer(cl_command_queue, cl_mem to, cl_bool, std::size_t offset, std::size_t bytes,
                            const void* from, cl_uint, const cl_event*, cl_event*) {
  return copy_bytes(at(to, offset), from, bytes);
}

cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem from, cl_bool, std::size_t offset, std::size_t bytes, void* to,
                           cl_uint, const cl_event*, cl_event*) {
  return copy_bytes(to, at(from, offset), bytes);
}

cl_int clEnqueueCopyBuffer(cl_command_queue, cl_mem from, cl_mem to, std::size_t from_offset, std::size_t to_offset,
                           std::size_t bytes, cl_uint, const cl_event*, cl_event*) {
  return copy_bytes(at(to, to_offset), at(from, from_offset), bytes);
}

cl_int clEnqueueFillBuffer(cl_command_queue, cl_mem to, const void* pattern, std::size_t, std::size_t offset,
                           std::size_t bytes, cl_uint, const cl_event*, cl_event*) {
  std::memset(at(to, offset), *static_cast<const unsigned char*>(pattern), bytes);
  return CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, std::size_t bytes, const void* value) {
  return index == 0 && bytes == sizeof(void*) ? copy_bytes(static_cast<void*>(&kernel->out), value, bytes)
                                              : CL_INVALID_ARG_SIZE;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint, const std::size_t*, const std::size_t*,
                              const std::size_t*, cl_uint, const cl_event*, cl_event*) {
  const auto number = static_cast<cl_int>(number_of(queue->device));
  return copy_bytes(kernel->out, &number, sizeof number);
}

cl_int clGetEventProfilingInfo(cl_event, cl_profiling_info, std::size_t size, void* start, std::size_t* needed) {
  return Room{size, start, needed}.value(cl_ulong{0});
}

cl_int clWaitForEvents(cl_uint, const cl_event*) {
  return CL_SUCCESS;
}

cl_int clReleaseEvent(cl_event) {
  return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue) {
  return CL_SUCCESS;
}

// NOLINTEND(readability-named-parameter)
