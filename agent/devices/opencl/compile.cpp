#include "agent/devices/opencl/compile.hpp"

#include <fmt/core.h>

#include "agent/devices/opencl/platform.hpp"
#include "shared/base/json.hpp"
#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

/// OpenCL has no word for registers or spills, and drivers make up their private memory.
CompiledFunction describe_kernel(cl_kernel kernel, cl_device_id device) {
  cl_uint count = 0;
  cl_ulong shared = 0;
  FLEET_CL(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  FLEET_CL(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof shared, &shared, nullptr);
  std::vector<Parameter> parameters;
  for (cl_uint i = 0; i < count; ++i) {
    parameters.push_back({.kind = kind_of_opencl_type(read_opencl_text([&](auto... room) {
                            return FLEET_IMPORT(opencl_loader(), clGetKernelArgInfo)(kernel, i, CL_KERNEL_ARG_TYPE_NAME,
                                                                                     room...);
                          }))});
  }
  return {read_opencl_text([&](auto... room) {
            return FLEET_IMPORT(opencl_loader(), clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, room...);
          }),
          {.shared_memory = static_cast<std::int64_t>(shared)},
          parameters};
}

int compile(cl_device_id device, const fs::path& folder, const std::string& source, const std::string& options) {
  const char* text = source.c_str();
  cl_context context = make_opencl_context(device);
  cl_program program = FLEET_CL_MAKE(clCreateProgramWithSource, context, 1, &text, nullptr);
  if (const cl_int built =
          FLEET_IMPORT(opencl_loader(), clBuildProgram)(program, 1, &device, options.c_str(), nullptr, nullptr);
      built != CL_SUCCESS) {
    fmt::print("{}\n{}", read_opencl_text([&](auto... room) {
                 return FLEET_IMPORT(opencl_loader(), clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG,
                                                                             room...);
               }),
               built == CL_INVALID_BUILD_OPTIONS ? "error: the driver does not take these flags\n" : "");
    return 1;
  }
  std::size_t size = 0;
  FLEET_CL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string image(size, '\0');
  std::array room{image.data()};
  FLEET_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof room, static_cast<void*>(room.data()), nullptr);
  write_file(folder / "image", image);

  cl_uint count = 0;
  FLEET_CL(clCreateKernelsInProgram, program, 0, nullptr, &count);
  std::vector<cl_kernel> kernels(count);
  if (count > 0) FLEET_CL(clCreateKernelsInProgram, program, count, kernels.data(), nullptr);
  std::vector<CompiledFunction> functions;
  for (cl_kernel kernel : kernels) functions.push_back(describe_kernel(kernel, device));
  write_file(folder / "functions.json", dump_json(functions));
  return 0;
}

}  // namespace

int compile_opencl(const Strings& arguments) {
  try {
    const OpenClDevices found = find_opencl_devices();
    const std::size_t place = find_visible({.id = "a device of that arch", .arch = arguments.at(0)}, found.described);
    const fs::path folder = arguments.at(1);
    write_file(folder / "version", found.described[place].driver + " on " + found.described[place].product);
    return arguments.size() > 2 ? compile(found.handles[place], folder, read_file(arguments.at(2)),
                                          arguments.at(3) + " -cl-kernel-arg-info")
                                : 0;
  } catch (const std::exception& error) {
    fmt::print("error: OpenCL for {} is compiled by the device's own driver, but {}\n", arguments.at(0), error.what());
    return 127;
  }
}

}  // namespace fleet
