#include <algorithm>

#include "agent/devices/opencl/platform.hpp"

namespace fleet {
namespace {

cl_mem memory_of(Buffer buffer) {
  return static_cast<cl_mem>(buffer);
}

/// A device whose address only another API tells is the one of its arch that is visible.
cl_device_id find_handle(Device device) {
  const OpenClDevices found = find_opencl_devices();
  if (std::ranges::count(found.described, device.pci, &Device::pci) == 0) device.pci.clear();
  return found.handles.at(find_visible(device, found.described));
}

class OpenCl final : public Backend {
 public:
  explicit OpenCl(const Device& device)
      : device_(find_handle(device)),
        context_(make_opencl_context(device_)),
        queue_(FLEET_CL_MAKE(clCreateCommandQueue, context_, device_, CL_QUEUE_PROFILING_ENABLE)) {
    cl_ulong stated = 0;
    FLEET_CL(clGetDeviceInfo, device_, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, sizeof stated, &stated, nullptr);
    flush_bytes_ = bytes_to_flush(device, stated);
  }

  void load(std::span<const std::byte> image, const std::string& symbol) override {
    const std::size_t size = image.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(image.data());
    cl_program program = FLEET_CL_MAKE(clCreateProgramWithBinary, context_, 1, &device_, &size, &bytes, nullptr);
    FLEET_CL(clBuildProgram, program, 1, &device_, "", nullptr, nullptr);
    kernel_ = FLEET_CL_MAKE(clCreateKernel, program, symbol.c_str());
  }

  Buffer allocate(std::size_t bytes) override {
    return FLEET_CL_MAKE(clCreateBuffer, context_, CL_MEM_READ_WRITE, bytes, nullptr);
  }
  void release(Buffer buffer) override { FLEET_CL(clReleaseMemObject, memory_of(buffer)); }

  void upload(Buffer to, const std::byte* from, std::size_t bytes) override {
    FLEET_CL(clEnqueueWriteBuffer, queue_, memory_of(to), CL_TRUE, 0, bytes, from, 0, nullptr, nullptr);
  }

  void download(std::byte* to, Buffer from, std::size_t bytes) override {
    FLEET_CL(clEnqueueReadBuffer, queue_, memory_of(from), CL_TRUE, 0, bytes, to, 0, nullptr, nullptr);
  }

  void copy(Buffer to, Buffer from, std::size_t bytes) override {
    FLEET_CL(clEnqueueCopyBuffer, queue_, memory_of(from), memory_of(to), 0, 0, bytes, 0, nullptr, nullptr);
    FLEET_CL(clFinish, queue_);
  }

  void fill(Buffer to, std::uint8_t value, std::size_t bytes) override {
    FLEET_CL(clEnqueueFillBuffer, queue_, memory_of(to), &value, 1, 0, bytes, 0, nullptr, nullptr);
    FLEET_CL(clFinish, queue_);
  }

  void launch(const Launch& launch, const Buffers& buffers) override { time(launch, buffers); }

  double time(const Launch& launch, const Buffers& buffers) override {
    cl_uint index = 0;
    for (const auto& value : encode_arguments(launch, buffers))
      FLEET_CL(clSetKernelArg, kernel_, index++, value.size(), value.data());
    if (launch.shared_memory > 0) FLEET_CL(clSetKernelArg, kernel_, index, launch.shared_memory, nullptr);
    std::array<std::size_t, 3> local{};
    std::array<std::size_t, 3> global{};
    for (std::size_t i = 0; i < local.size(); ++i)
      global.at(i) = (local.at(i) = launch.block.at(i)) * launch.grid.at(i);
    cl_event done = nullptr;
    FLEET_CL(clEnqueueNDRangeKernel, queue_, kernel_, 3, nullptr, global.data(), local.data(), 0, nullptr, &done);
    FLEET_CL(clWaitForEvents, 1, &done);
    cl_ulong start = 0;
    cl_ulong end = 0;
    FLEET_CL(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr);
    FLEET_CL(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
    FLEET_CL(clReleaseEvent, done);
    return static_cast<double>(end - start) / 1e3;
  }

  std::size_t flush_bytes() const override { return flush_bytes_; }

 private:
  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_;
  cl_kernel kernel_ = nullptr;
  std::size_t flush_bytes_ = 0;
};

}  // namespace

Runtime opencl_runtime() {
  return {[] { return find_opencl_devices().described; },
          [](const Device& device) -> std::unique_ptr<Backend> { return std::make_unique<OpenCl>(device); }};
}

}  // namespace fleet
