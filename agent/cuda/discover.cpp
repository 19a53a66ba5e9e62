#include "agent/cuda/discover.hpp"

#ifndef FLEET_HAVE_CUDA

namespace fleet {

Discovery discover_cuda_devices() {
  return {.absence = "this build left the NVIDIA back end out; install a CUDA toolkit and build again"};
}

}  // namespace fleet

#else

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <fstream>

#include "shared/base/digest.hpp"

namespace fleet {
namespace {

class Driver {
 public:
  Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error("no NVIDIA driver is installed: libcuda.so.1 cannot be loaded");
  }

  /// `Function` is the header's type for the symbol.
  template <typename Function, typename... Arguments>
  void call(const char* symbol, Arguments... arguments) const {
    const CUresult result = find<Function>(symbol)(arguments...);
    if (result == CUDA_SUCCESS) return;
    const char* cause = nullptr;
    find<decltype(cuGetErrorString)>("cuGetErrorString")(result, &cause);
    throw std::runtime_error(fmt::format("{} failed: {}", symbol, cause != nullptr ? cause : "unknown error"));
  }

 private:
  template <typename Function>
  Function* find(const char* symbol) const {
    void* address = dlsym(library_, symbol);
    if (address == nullptr) throw std::runtime_error(fmt::format("the NVIDIA driver is too old: it has no {}", symbol));
    return reinterpret_cast<Function*>(address);
  }

  // Never closed, since the driver keeps threads of its own.
  void* library_;
};

/// "580.95.05 (CUDA 13.0)", or the second part alone where the kernel module does not say.
std::string describe_driver(const Driver& driver) {
  int cuda = 0;
  driver.call<decltype(cuDriverGetVersion)>("cuDriverGetVersion", &cuda);
  const std::string api = fmt::format("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10);
  std::string module;
  std::ifstream("/sys/module/nvidia/version") >> module;
  return module.empty() ? api : fmt::format("{} ({})", module, api);
}

std::string format_uuid(const CUuuid& uuid, bool is_slice) {
  const std::string hex = to_hex({uuid.bytes, sizeof uuid.bytes});
  return fmt::format("{}-{}-{}-{}-{}-{}", is_slice ? "MIG" : "GPU", hex.substr(0, 8), hex.substr(8, 4),
                     hex.substr(12, 4), hex.substr(16, 4), hex.substr(20));
}

Device describe(const Driver& driver, int ordinal) {
  CUdevice handle = 0;
  driver.call<decltype(cuDeviceGet)>("cuDeviceGet", &handle, ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.call<decltype(cuDeviceGetAttribute)>("cuDeviceGetAttribute", &value, which, handle);
    return value;
  };
  std::array<char, 256> product{};
  driver.call<decltype(cuDeviceGetName)>("cuDeviceGetName", product.data(), static_cast<int>(product.size() - 1),
                                         handle);
  std::size_t memory = 0;
  driver.call<decltype(cuDeviceTotalMem_v2)>("cuDeviceTotalMem_v2", &memory, handle);
  CUuuid uuid{};
  driver.call<decltype(cuDeviceGetUuid_v2)>("cuDeviceGetUuid_v2", &uuid, handle);

  const std::string arch = fmt::format("sm_{}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                       attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  Device device = describe_device(fmt::format("cuda:{}", ordinal), arch, product.data());
  device.uuid = format_uuid(uuid, device.product.find(" MIG ") != std::string::npos);
  device.driver = describe_driver(driver);
  device.memory_bytes = static_cast<std::int64_t>(memory);
  return device;
}

}  // namespace

Discovery discover_cuda_devices() {
  Discovery discovery;
  try {
    const Driver driver;
    driver.call<decltype(cuInit)>("cuInit", 0U);
    int count = 0;
    driver.call<decltype(cuDeviceGetCount)>("cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count; ++ordinal) discovery.devices.push_back(describe(driver, ordinal));
    if (count == 0) discovery.absence = "the driver sees no device";
  } catch (const std::runtime_error& error) {
    discovery.absence = error.what();
  }
  return discovery;
}

}  // namespace fleet

#endif
