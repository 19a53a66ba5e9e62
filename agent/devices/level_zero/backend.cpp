#include "agent/devices/backend.hpp"

#include <fmt/core.h>
#include <level_zero/ze_api.h>

#include <algorithm>

#include "agent/devices/library.hpp"

namespace fleet {
namespace {

constexpr std::uint32_t kIntel = 0x8086;

const Library& library() {
  static const Library loaded({"libze_loader.so.1"});
  return loaded;
}

void check(ze_result_t result, const char* call) {
  using Kind = RunnerFault::Kind;
  static const std::map<ze_result_t, std::pair<Kind, const char*>> known{
      {ZE_RESULT_ERROR_DEVICE_LOST, {Kind::code, "the device hung or faulted"}},
      {ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, {Kind::out_of_memory, "out of device memory"}},
      {ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, {Kind::out_of_memory, "out of host memory"}},
      {ZE_RESULT_ERROR_UNSUPPORTED_SIZE, {Kind::out_of_memory, "the buffer is larger than the device allows"}},
      {ZE_RESULT_ERROR_UNINITIALIZED, {Kind::machine, "no driver has a device"}},
      {ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, {Kind::machine, "the driver does not take what ocloc built"}},
      {ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, {Kind::code, "the kernel cannot have such a block"}}};
  if (result == ZE_RESULT_SUCCESS) return;
  if (!known.contains(result))
    throw RunnerFault(Kind::code, fmt::format("{} failed with {:#x}", call, static_cast<unsigned>(result)));
  throw RunnerFault(known.at(result).first, fmt::format("{} failed: {}", call, known.at(result).second));
}

#define FLEET_ZE(function, ...) check(FLEET_IMPORT(library(), function)(__VA_ARGS__), #function)

/// Asks how many there are, and then for them.
template <typename Item, typename Ask>
std::vector<Item> list_of(Item blank, Ask ask) {
  std::uint32_t count = 0;
  ask(&count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) ask(&count, items.data());
  return items;
}

struct Found {
  ze_driver_handle_t driver;
  ze_device_handle_t handle;
  ze_device_properties_t properties;
};

std::vector<Found> find_gpus() {
  FLEET_ZE(zeInit, ZE_INIT_FLAG_GPU_ONLY);
  std::vector<Found> gpus;
  for (auto* driver : list_of(ze_driver_handle_t{}, [](auto... list) { FLEET_ZE(zeDriverGet, list...); })) {
    for (auto* handle : list_of(ze_device_handle_t{}, [&](auto... list) { FLEET_ZE(zeDeviceGet, driver, list...); })) {
      Found gpu{driver, handle, {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES}};
      FLEET_ZE(zeDeviceGetProperties, handle, &gpu.properties);
      if (gpu.properties.type == ZE_DEVICE_TYPE_GPU && gpu.properties.vendorId == kIntel) gpus.push_back(gpu);
    }
  }
  return gpus;
}

Device describe(const Found& gpu, std::size_t ordinal) {
  Device device = describe_gpu(Api::level_zero, fmt::format("ze:{}", ordinal), find_intel_arch(gpu.properties.deviceId),
                               gpu.properties.name);
  ze_driver_properties_t driver{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  FLEET_ZE(zeDriverGetProperties, gpu.driver, &driver);
  device.driver = fmt::format("Level Zero {}.{}.{}", driver.driverVersion >> 24U, (driver.driverVersion >> 16U) & 0xFFU,
                              driver.driverVersion & 0xFFFFU);
  device.uuid = "GPU-" + format_uuid(gpu.properties.uuid.id);
  ze_pci_ext_properties_t pci{ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
  if (FLEET_IMPORT(library(), zeDevicePciGetPropertiesExt)(gpu.handle, &pci) == ZE_RESULT_SUCCESS)
    device.pci = format_pci(pci.address.domain, pci.address.bus, pci.address.device, pci.address.function);
  for (const auto& memory :
       list_of(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
               [&](auto... list) { FLEET_ZE(zeDeviceGetMemoryProperties, gpu.handle, list...); })) {
    device.memory_bytes += static_cast<std::int64_t>(memory.totalSize);
  }
  return device;
}

std::vector<Device> discover() {
  std::vector<Device> devices;
  for (const Found& gpu : find_gpus()) devices.push_back(describe(gpu, devices.size()));
  return devices;
}

/// Each command goes on an immediate list, and signals the one event, which also holds a kernel's timestamps.
class LevelZero final : public Backend {
 public:
  explicit LevelZero(const Device& device) : gpu_(find_gpus().at(find_visible(device, discover()))) {
    const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    FLEET_ZE(zeContextCreate, gpu_.driver, &context, &context_);
    const auto groups =
        list_of(ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
                [&](auto... list) { FLEET_ZE(zeDeviceGetCommandQueueGroupProperties, gpu_.handle, list...); });
    const auto computing = std::ranges::find_if(
        groups, [](const auto& group) { return (group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) != 0; });
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .ordinal = static_cast<std::uint32_t>(computing - groups.begin())};
    FLEET_ZE(zeCommandListCreateImmediate, context_, gpu_.handle, &queue, &list_);

    const ze_event_pool_desc_t events{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                      ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, 1};
    ze_event_pool_handle_t pool = nullptr;
    FLEET_ZE(zeEventPoolCreate, context_, &events, 1, &gpu_.handle, &pool);
    const ze_event_desc_t event{
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST, .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    FLEET_ZE(zeEventCreate, pool, &event, &done_);
    std::size_t largest = 0;
    for (const auto& cache :
         list_of(ze_device_cache_properties_t{ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES},
                 [&](auto... list) { FLEET_ZE(zeDeviceGetCacheProperties, gpu_.handle, list...); })) {
      largest = std::max(largest, cache.cacheSize);
    }
    flush_bytes_ = bytes_to_flush(device, largest);
  }

  void load(std::span<const std::byte> image, const std::string& symbol) override {
    const ze_module_desc_t binary{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_NATIVE, image.size(),
                                  reinterpret_cast<const std::uint8_t*>(image.data())};
    ze_module_handle_t module = nullptr;
    FLEET_ZE(zeModuleCreate, context_, gpu_.handle, &binary, &module, nullptr);
    const ze_kernel_desc_t kernel{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = symbol.c_str()};
    FLEET_ZE(zeKernelCreate, module, &kernel, &kernel_);
  }

  Buffer allocate(std::size_t bytes) override {
    const ze_device_mem_alloc_desc_t memory{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    Buffer buffer = nullptr;
    FLEET_ZE(zeMemAllocDevice, context_, &memory, bytes, 256, gpu_.handle, &buffer);
    return buffer;
  }

  void release(Buffer buffer) override { FLEET_ZE(zeMemFree, context_, buffer); }
  void upload(Buffer to, const std::byte* from, std::size_t bytes) override { move(to, from, bytes); }
  void download(std::byte* to, Buffer from, std::size_t bytes) override { move(to, from, bytes); }
  void copy(Buffer to, Buffer from, std::size_t bytes) override { move(to, from, bytes); }

  void fill(Buffer to, std::uint8_t value, std::size_t bytes) override {
    FLEET_ZE(zeCommandListAppendMemoryFill, list_, to, &value, 1, bytes, fresh_event(), 0, nullptr);
    finish();
  }

  void launch(const Launch& launch, const Buffers& buffers) override {
    FLEET_ZE(zeKernelSetGroupSize, kernel_, launch.block[0], launch.block[1], launch.block[2]);
    std::uint32_t index = 0;
    for (const auto& value : encode_arguments(launch, buffers))
      FLEET_ZE(zeKernelSetArgumentValue, kernel_, index++, value.size(), value.data());
    if (launch.shared_memory > 0) FLEET_ZE(zeKernelSetArgumentValue, kernel_, index, launch.shared_memory, nullptr);
    const ze_group_count_t grid{launch.grid[0], launch.grid[1], launch.grid[2]};
    FLEET_ZE(zeCommandListAppendLaunchKernel, list_, kernel_, &grid, fresh_event(), 0, nullptr);
    finish();
  }

  double time(const Launch& launch, const Buffers& buffers) override {
    this->launch(launch, buffers);
    ze_kernel_timestamp_result_t stamps{};
    FLEET_ZE(zeEventQueryKernelTimestamp, done_, &stamps);
    // The counter is narrow, and may have wrapped round.
    const std::uint64_t mask =
        ~std::uint64_t{0} >> (64 - std::clamp(gpu_.properties.kernelTimestampValidBits, 1U, 64U));
    const std::uint64_t ticks = (stamps.global.kernelEnd - stamps.global.kernelStart) & mask;
    return static_cast<double>(ticks * gpu_.properties.timerResolution) / 1e3;
  }

  std::size_t flush_bytes() const override { return flush_bytes_; }

 private:
  ze_event_handle_t fresh_event() {
    FLEET_ZE(zeEventHostReset, done_);
    return done_;
  }

  void finish() { FLEET_ZE(zeEventHostSynchronize, done_, std::numeric_limits<std::uint64_t>::max()); }

  void move(void* to, const void* from, std::size_t bytes) {
    FLEET_ZE(zeCommandListAppendMemoryCopy, list_, to, from, bytes, fresh_event(), 0, nullptr);
    finish();
  }

  Found gpu_;
  ze_context_handle_t context_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
  ze_event_handle_t done_ = nullptr;
  ze_kernel_handle_t kernel_ = nullptr;
  std::size_t flush_bytes_ = 0;
};

}  // namespace

Runtime level_zero_runtime() {
  return {discover,
          [](const Device& device) -> std::unique_ptr<Backend> { return std::make_unique<LevelZero>(device); }};
}

}  // namespace fleet
