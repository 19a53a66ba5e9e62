#include <fmt/core.h>

#include <fstream>

#include "agent/devices/cuda/driver.hpp"
#include "agent/devices/stream_hold.hpp"

namespace fleet {
namespace {

int attribute_of(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  FLEET_CUDA(cuDeviceGetAttribute, &value, which, device);
  return value;
}

/// "580.95.05 (CUDA 13.0)", or the second part alone where the kernel module does not say.
std::string describe_driver() {
  int cuda = 0;
  FLEET_CUDA(cuDriverGetVersion, &cuda);
  const std::string api = fmt::format("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10);
  std::string module;
  std::ifstream("/sys/module/nvidia/version") >> module;
  return module.empty() ? api : fmt::format("{} ({})", module, api);
}

Device describe(int ordinal) {
  CUdevice handle = 0;
  FLEET_CUDA(cuDeviceGet, &handle, ordinal);
  const auto attribute = [&](CUdevice_attribute which) { return static_cast<unsigned>(attribute_of(handle, which)); };
  std::array<char, 256> product{};
  FLEET_CUDA(cuDeviceGetName, product.data(), static_cast<int>(product.size() - 1), handle);
  std::size_t memory = 0;
  FLEET_CUDA(cuDeviceTotalMem, &memory, handle);
  CUuuid uuid{};
  FLEET_CUDA(cuDeviceGetUuid_v2, &uuid, handle);

  const std::string arch = fmt::format("sm_{}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                       attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  Device device = describe_gpu(Api::cuda, fmt::format("cuda:{}", ordinal), arch, product.data());
  device.uuid = (device.product.find(" MIG ") != std::string::npos ? "MIG-" : "GPU-") + format_uuid(uuid.bytes);
  device.pci = format_pci(attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID), attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                          attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0);
  device.driver = describe_driver();
  device.memory_bytes = static_cast<std::int64_t>(memory);
  return device;
}

std::vector<Device> discover() {
  FLEET_CUDA(cuInit, 0U);
  int count = 0;
  FLEET_CUDA(cuDeviceGetCount, &count);
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  return devices;
}

CUdeviceptr address_of(Buffer buffer) {
  return reinterpret_cast<CUdeviceptr>(buffer);
}

/// All work is in order with the default stream, and so with the copies.
class Cuda final : public Backend {
 public:
  explicit Cuda(const Device& device) {
    CUdevice handle = 0;
    FLEET_CUDA(cuDeviceGet, &handle, static_cast<int>(find_visible(device, discover())));
    CUcontext context = nullptr;
    FLEET_CUDA(cuDevicePrimaryCtxRetain, &context, handle);
    FLEET_CUDA(cuCtxSetCurrent, context);
    for (CUevent* event : {&start_, &end_}) FLEET_CUDA(cuEventCreate, event, CU_EVENT_DEFAULT);
    flush_bytes_ =
        bytes_to_flush(device, static_cast<std::size_t>(attribute_of(handle, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)));
  }

  void load(std::span<const std::byte> image, const std::string& symbol) override {
    image_.assign(image.begin(), image.end());  // The driver may read it again at the first launch.
    CUmodule module = nullptr;
    FLEET_CUDA(cuModuleLoadData, &module, image_.data());
    FLEET_CUDA(cuModuleGetFunction, &function_, module, symbol.c_str());
  }

  Buffer allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    FLEET_CUDA(cuMemAlloc, &address, bytes);
    return reinterpret_cast<Buffer>(address);  // NOLINT(performance-no-int-to-ptr): it is never read through.
  }

  void release(Buffer buffer) override { FLEET_CUDA(cuMemFree, address_of(buffer)); }

  void upload(Buffer to, const std::byte* from, std::size_t bytes) override {
    FLEET_CUDA(cuMemcpyHtoD, address_of(to), from, bytes);
    finish();
  }

  void download(std::byte* to, Buffer from, std::size_t bytes) override {
    FLEET_CUDA(cuMemcpyDtoH, to, address_of(from), bytes);
  }

  void copy(Buffer to, Buffer from, std::size_t bytes) override {
    FLEET_CUDA(cuMemcpyDtoD, address_of(to), address_of(from), bytes);
    finish();
  }

  void fill(Buffer to, std::uint8_t value, std::size_t bytes) override {
    FLEET_CUDA(cuMemsetD8, address_of(to), value, bytes);
    finish();
  }

  void launch(const Launch& launch, const Buffers& buffers) override {
    Strings values = prepare(launch, buffers);
    enqueue(launch, values, nullptr);
    finish();
  }

  double time(const Launch& launch, const Buffers& buffers) override {
    Strings values = prepare(launch, buffers);
    FLEET_CUDA(cuLaunchHostFunc, timed_stream_, StreamHold::wait, &hold_);
    FLEET_CUDA(cuEventRecord, start_, timed_stream_);
    enqueue(launch, values, timed_stream_);
    FLEET_CUDA(cuEventRecord, end_, timed_stream_);
    hold_.release();
    FLEET_CUDA(cuStreamSynchronize, timed_stream_);
    float milliseconds = 0;
    // By its first name, which drivers older than the header have too.
    using Elapsed = decltype(&cuEventElapsedTime);
    check_cuda(reinterpret_cast<Elapsed>(cuda_driver().find("cuEventElapsedTime"))(&milliseconds, start_, end_),
               "cuEventElapsedTime");
    return 1e3 * milliseconds;
  }

  void choose_stream(std::optional<std::size_t> number) override {
    if (number && streams_[*number] == nullptr) FLEET_CUDA(cuStreamCreate, &streams_[*number], CU_STREAM_DEFAULT);
    timed_stream_ = number ? streams_[*number] : nullptr;
  }

  std::size_t flush_bytes() const override { return flush_bytes_; }

 private:
  static void finish() { FLEET_CUDA(cuStreamSynchronize, nullptr); }

  Strings prepare(const Launch& launch, const Buffers& buffers) {
    constexpr std::uint32_t kPortableCluster = 8;
    if (launch.shared_memory > 0)
      FLEET_CUDA(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 static_cast<int>(launch.shared_memory));
    if (const auto& cluster = launch.cluster;
        cluster && (*cluster)[0] * (*cluster)[1] * (*cluster)[2] > kPortableCluster)
      FLEET_CUDA(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    Strings values = encode_arguments(launch, buffers);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Argument& argument = launch.arguments[i];
      if (argument.map) values[i] = encode_tensor_map(*argument.map, buffers.at(argument.tensor));
    }
    return values;
  }

  void enqueue(const Launch& launch, Strings& values, CUstream stream) {
    std::vector<void*> parameters;
    for (std::string& value : values) parameters.push_back(value.data());
    const auto [x, y, z] = launch.grid;
    const auto [i, j, k] = launch.block;
    if (!launch.cluster) {
      FLEET_CUDA(cuLaunchKernel, function_, x, y, z, i, j, k, launch.shared_memory, stream, parameters.data(), nullptr);
      return;
    }
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    cluster.value.clusterDim = {(*launch.cluster)[0], (*launch.cluster)[1], (*launch.cluster)[2]};
    const CUlaunchConfig config{x, y, z, i, j, k, launch.shared_memory, stream, &cluster, 1};
    FLEET_CUDA(cuLaunchKernelEx, &config, function_, parameters.data(), nullptr);
  }

  std::vector<std::byte> image_;
  CUfunction function_ = nullptr;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
  std::map<std::size_t, CUstream> streams_;
  CUstream timed_stream_ = nullptr;
  StreamHold hold_;
  std::size_t flush_bytes_ = 0;
};

}  // namespace

Runtime cuda_runtime() {
  return {discover, [](const Device& device) -> std::unique_ptr<Backend> { return std::make_unique<Cuda>(device); }};
}

}  // namespace fleet
