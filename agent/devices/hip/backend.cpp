#include "agent/devices/backend.hpp"

#include <fmt/core.h>
#include <hip/hip_runtime_api.h>

#include "agent/devices/library.hpp"
#include "agent/devices/stream_hold.hpp"
#include "shared/base/environment.hpp"

namespace fleet {
namespace {

const Library& library() {
  // ROCm's packages do not put it on the loader's path.
  static const std::string own = get_env("ROCM_PATH").value_or("/opt/rocm") + "/lib/libamdhip64.so";
  static const Library loaded(
      {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", own + ".7", own + ".6", own + ".5"});
  return loaded;
}

void check(hipError_t result, const char* call) {
  using Kind = RunnerFault::Kind;
  if (result == hipSuccess) return;
  const bool is_of_machine =
      result == hipErrorNoDevice || result == hipErrorECCNotCorrectable || result == hipErrorNoBinaryForGpu;
  const Kind kind = is_of_machine ? Kind::machine : Kind::code;
  throw RunnerFault(result == hipErrorOutOfMemory ? Kind::out_of_memory : kind,
                    fmt::format("{} failed: {}", call, FLEET_IMPORT(library(), hipGetErrorString)(result)));
}

#define FLEET_HIP(function, ...) check(FLEET_IMPORT(library(), function)(__VA_ARGS__), #function)

hipDeviceProp_t properties_of(int ordinal) {
  hipDeviceProp_t properties{};
  FLEET_HIP(hipGetDeviceProperties, &properties, ordinal);
  return properties;
}

std::vector<Device> discover() {
  int count = 0;
  if (const hipError_t result = FLEET_IMPORT(library(), hipGetDeviceCount)(&count); result != hipErrorNoDevice)
    check(result, "hipGetDeviceCount");
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const hipDeviceProp_t properties = properties_of(ordinal);
    const std::string target = properties.gcnArchName;  // "gfx90a:sramecc+:xnack-"
    Device device =
        describe_gpu(Api::hip, fmt::format("hip:{}", ordinal), target.substr(0, target.find(':')), properties.name);
    hipUUID uuid{};
    FLEET_HIP(hipDeviceGetUuid, &uuid, ordinal);
    int driver = 0;
    FLEET_HIP(hipDriverGetVersion, &driver);
    device.pci = format_pci(static_cast<unsigned>(properties.pciDomainID), static_cast<unsigned>(properties.pciBusID),
                            static_cast<unsigned>(properties.pciDeviceID), 0);
    // Its serial number, as 16 digits. Cards without one all say "XX".
    const bool has_serial = std::ranges::all_of(uuid.bytes, [](unsigned char c) { return std::isxdigit(c) != 0; });
    device.uuid = has_serial ? "GPU-" + format_uuid(uuid.bytes) : "PCI-" + device.pci;
    device.driver = fmt::format("HIP {}.{}.{}", driver / 10'000'000, driver / 100'000 % 100, driver % 100'000);
    device.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
    devices.push_back(std::move(device));
  }
  return devices;
}

class Hip final : public Backend {
 public:
  explicit Hip(const Device& device) {
    FLEET_HIP(hipInit, 0U);
    const auto ordinal = static_cast<int>(find_visible(device, discover()));
    FLEET_HIP(hipSetDevice, ordinal);
    FLEET_HIP(hipStreamCreate, &stream_);
    for (hipEvent_t* event : {&start_, &end_}) FLEET_HIP(hipEventCreateWithFlags, event, hipEventDefault);
    flush_bytes_ = bytes_to_flush(device, static_cast<std::size_t>(properties_of(ordinal).l2CacheSize));
  }

  void load(std::span<const std::byte> image, const std::string& symbol) override {
    image_.assign(image.begin(), image.end());  // The runtime keeps no copy.
    hipModule_t module = nullptr;
    FLEET_HIP(hipModuleLoadData, &module, image_.data());
    FLEET_HIP(hipModuleGetFunction, &function_, module, symbol.c_str());
  }

  Buffer allocate(std::size_t bytes) override {
    Buffer buffer = nullptr;
    // The header has a template of this name too.
    check(reinterpret_cast<hipError_t (*)(void**, std::size_t)>(library().find("hipMalloc"))(&buffer, bytes),
          "hipMalloc");
    return buffer;
  }

  void release(Buffer buffer) override { FLEET_HIP(hipFree, buffer); }
  void upload(Buffer to, const std::byte* from, std::size_t bytes) override {
    move(to, from, bytes, hipMemcpyHostToDevice);
  }
  void download(std::byte* to, Buffer from, std::size_t bytes) override {
    move(to, from, bytes, hipMemcpyDeviceToHost);
  }
  void copy(Buffer to, Buffer from, std::size_t bytes) override { move(to, from, bytes, hipMemcpyDeviceToDevice); }

  void fill(Buffer to, std::uint8_t value, std::size_t bytes) override {
    FLEET_HIP(hipMemsetAsync, to, value, bytes, stream_);
    FLEET_HIP(hipStreamSynchronize, stream_);
  }

  void launch(const Launch& launch, const Buffers& buffers) override {
    enqueue(launch, buffers);
    FLEET_HIP(hipStreamSynchronize, stream_);
  }

  double time(const Launch& launch, const Buffers& buffers) override {
    FLEET_HIP(
        hipStreamAddCallback, stream_,
        [](hipStream_t /*stream*/, hipError_t /*status*/, void* hold) { StreamHold::wait(hold); }, &hold_, 0U);
    FLEET_HIP(hipEventRecord, start_, stream_);
    enqueue(launch, buffers);
    FLEET_HIP(hipEventRecord, end_, stream_);
    hold_.release();
    FLEET_HIP(hipStreamSynchronize, stream_);
    float milliseconds = 0;
    FLEET_HIP(hipEventElapsedTime, &milliseconds, start_, end_);
    return 1e3 * milliseconds;
  }

  std::size_t flush_bytes() const override { return flush_bytes_; }

 private:
  void move(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
    FLEET_HIP(hipMemcpyAsync, to, from, bytes, kind, stream_);
    FLEET_HIP(hipStreamSynchronize, stream_);
  }

  /// The header says that only `extra` carries arguments, so they are packed as in a struct.
  void enqueue(const Launch& launch, const Buffers& buffers) {
    std::string packed;
    for (const auto& value : encode_arguments(launch, buffers)) {
      packed.resize((packed.size() + value.size() - 1) / value.size() * value.size());
      packed += value;
    }
    std::size_t size = packed.size();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the header's markers are small numbers.
    std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, packed.data(), HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                               HIP_LAUNCH_PARAM_END};
    const auto [x, y, z] = launch.grid;
    const auto [i, j, k] = launch.block;
    FLEET_HIP(hipModuleLaunchKernel, function_, x, y, z, i, j, k, launch.shared_memory, stream_, nullptr, extra.data());
  }

  std::vector<std::byte> image_;
  hipFunction_t function_ = nullptr;
  hipStream_t stream_ = nullptr;
  hipEvent_t start_ = nullptr;
  hipEvent_t end_ = nullptr;
  StreamHold hold_;
  std::size_t flush_bytes_ = 0;
};

}  // namespace

Runtime hip_runtime() {
  return {discover, [](const Device& device) -> std::unique_ptr<Backend> { return std::make_unique<Hip>(device); }};
}

}  // namespace fleet
