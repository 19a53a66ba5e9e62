#include "agent/devices/opencl/platform.hpp"

#include <CL/cl_ext.h>
#include <fmt/core.h>

namespace fleet {
namespace {

constexpr cl_uint kNvidia = 0x10DE;
constexpr cl_uint kIntel = 0x8086;
// Extensions of NVIDIA's that the Khronos headers lack.
constexpr cl_device_info kNvidiaBus = 0x4008;
constexpr cl_device_info kNvidiaSlot = 0x4009;
constexpr cl_device_info kNvidiaDomain = 0x400A;

template <typename T>
std::optional<T> ask(cl_device_id device, cl_device_info what) {
  T value{};
  return FLEET_IMPORT(opencl_loader(), clGetDeviceInfo)(device, what, sizeof value, &value, nullptr) == CL_SUCCESS
             ? std::optional(value)
             : std::nullopt;
}

std::string ask_text(cl_device_id device, cl_device_info what) {
  return read_opencl_text(
      [&](auto... room) { return FLEET_IMPORT(opencl_loader(), clGetDeviceInfo)(device, what, room...); });
}

std::string find_arch_of(cl_device_id device, const std::string& name) {
  const auto count = [&](cl_device_info what) { return ask<cl_uint>(device, what).value_or(0); };
  if ((ask<cl_device_type>(device, CL_DEVICE_TYPE).value_or(0) & CL_DEVICE_TYPE_CPU) != 0) return "cpu";
  if (count(CL_DEVICE_VENDOR_ID) == kNvidia)
    return fmt::format("sm_{}{}", count(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV),
                       count(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  return count(CL_DEVICE_VENDOR_ID) == kIntel ? find_intel_arch(count(CL_DEVICE_ID_INTEL))
                                              : name.substr(0, name.find(':'));
}

std::string find_pci(cl_device_id device) {
  if (const auto pci = ask<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR))
    return format_pci(pci->pci_domain, pci->pci_bus, pci->pci_device, pci->pci_function);
  if (const auto bus = ask<cl_uint>(device, kNvidiaBus))
    return format_pci(ask<cl_uint>(device, kNvidiaDomain).value_or(0), *bus,
                      ask<cl_uint>(device, kNvidiaSlot).value_or(0) >> 3U, 0);
  return {};
}

Device describe_device(cl_device_id handle, std::size_t ordinal) {
  const std::string name = ask_text(handle, CL_DEVICE_NAME);
  Device device = describe_gpu(Api::opencl, fmt::format("opencl:{}", ordinal), find_arch_of(handle, name), name);
  device.pci = device.is_gpu() ? find_pci(handle) : "";
  device.uuid = "PCI-" + device.pci;
  device.driver = "OpenCL " + storable(ask_text(handle, CL_DRIVER_VERSION));
  device.memory_bytes = static_cast<std::int64_t>(ask<cl_ulong>(handle, CL_DEVICE_GLOBAL_MEM_SIZE).value_or(0));
  return device;
}

}  // namespace

const Library& opencl_loader() {
  static const Library library({"libOpenCL.so.1"});
  return library;
}

void check_opencl(cl_int result, const char* call) {
  using Kind = RunnerFault::Kind;
  static const std::map<cl_int, std::pair<Kind, const char*>> known{
      {CL_MEM_OBJECT_ALLOCATION_FAILURE, {Kind::out_of_memory, "out of device memory"}},
      {CL_OUT_OF_HOST_MEMORY, {Kind::out_of_memory, "out of host memory"}},
      {CL_INVALID_BUFFER_SIZE, {Kind::out_of_memory, "the buffer is larger than the device allows"}},
      {CL_DEVICE_NOT_AVAILABLE, {Kind::machine, "the device is not available"}},
      {CL_INVALID_BINARY, {Kind::machine, "the driver does not take the binary"}},
      {CL_PLATFORM_NOT_FOUND_KHR, {Kind::machine, "no OpenCL driver is installed"}},
      {CL_OUT_OF_RESOURCES, {Kind::code, "the kernel faulted, or needs more than the device has"}},
      {CL_INVALID_ARG_SIZE, {Kind::code, "an argument has another size than its parameter"}},
      {CL_INVALID_WORK_GROUP_SIZE, {Kind::code, "the kernel cannot have such a block"}},
      {CL_INVALID_WORK_ITEM_SIZE, {Kind::code, "the kernel cannot have such a block"}}};
  if (result == CL_SUCCESS) return;
  if (!known.contains(result)) throw RunnerFault(Kind::code, fmt::format("{} failed with {}", call, result));
  throw RunnerFault(known.at(result).first, fmt::format("{} failed: {}", call, known.at(result).second));
}

OpenClDevices find_opencl_devices() {
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  FLEET_CL(clGetPlatformIDs, kMost, platforms.data(), &platform_count);
  OpenClDevices found;
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_CPU}}) {
    for (cl_platform_id platform : std::span(platforms).first(std::min(platform_count, kMost))) {
      std::array<cl_device_id, kMost> handles{};
      cl_uint count = 0;
      if (FLEET_IMPORT(opencl_loader(), clGetDeviceIDs)(platform, type, kMost, handles.data(), &count) != CL_SUCCESS)
        continue;
      for (cl_uint i = 0; i < std::min(count, kMost); ++i) {
        found.handles.push_back(handles.at(i));
        found.described.push_back(describe_device(handles.at(i), i));
      }
    }
  }
  return found;
}

cl_context make_opencl_context(cl_device_id device) {
  return FLEET_CL_MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
}

}  // namespace fleet
