#pragma once

#include <CL/cl.h>

#include "agent/devices/backend.hpp"
#include "agent/devices/library.hpp"

namespace fleet {

const Library& opencl_loader();
/// Throws the RunnerFault that a failed call stands for.
void check_opencl(cl_int result, const char* call);

struct OpenClDevices {
  std::vector<cl_device_id> handles;
  /// One for each handle.
  std::vector<Device> described;
};

OpenClDevices find_opencl_devices();
cl_context make_opencl_context(cl_device_id device);

/// For a call that asks for a size, and then for as many bytes of text.
template <typename Ask>
std::string read_opencl_text(Ask ask) {
  std::size_t size = 0;
  if (ask(0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  ask(size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

}  // namespace fleet

#define FLEET_CL(function, ...) check_opencl(FLEET_IMPORT(opencl_loader(), function)(__VA_ARGS__), #function)

/// For a function that returns what it makes, and its status through its last parameter.
#define FLEET_CL_MAKE(function, ...)                                            \
  [&] {                                                                         \
    cl_int status = CL_SUCCESS;                                                 \
    auto* made = FLEET_IMPORT(opencl_loader(), function)(__VA_ARGS__, &status); \
    check_opencl(status, #function);                                            \
    return made;                                                                \
  }()
