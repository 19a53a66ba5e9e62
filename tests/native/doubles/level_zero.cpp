// A Level Zero loader with two cards that do not exist. It refuses what the specification says is an error.

#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <set>

#include "tests/native/doubles/card.hpp"

using namespace fleet::doubles;

struct _ze_driver_handle_t {};
struct _ze_context_handle_t {};
struct _ze_command_list_handle_t {};

struct _ze_device_handle_t {
  const char* name;
  std::uint32_t id;
  std::uint32_t bus;
  std::uint64_t largest_buffer = std::uint64_t{4} << 30U;
};

struct _ze_event_pool_handle_t {
  ze_event_pool_desc_t description;
};

struct _ze_event_handle_t {
  ze_event_pool_flags_t flags = 0;
  bool is_promised = false;
  bool is_signalled = false;
  ze_kernel_timestamp_data_t stamps{};
};

struct _ze_module_handle_t {
  std::string image;
};

struct _ze_kernel_handle_t {
  const Kernel* kernel;
  Call call;
};

namespace {

constexpr std::uint32_t kMostThreads = 1024;
constexpr std::uint64_t kNanosecondsPerTick = 50;
constexpr std::uint64_t kTickMask = 0xFFFF'FFFF;
constexpr ze_result_t kInvalid = ZE_RESULT_ERROR_INVALID_ARGUMENT;

_ze_driver_handle_t only_driver;
std::array<_ze_device_handle_t, 3> models{{{"Intel(R) Data Center GPU Max 1550", 0x0bd5, 0xd5},
                                           {"Intel(R) Arc(TM) A770 Graphics", 0x56a0, 0xa0},
                                           {"Intel(R) Arc(TM) A770 Graphics", 0x56a0, 0xa1, 1U << 20U}}};
/// The last, whose limit a test can afford to pass, is seen only where ZE_AFFINITY_MASK lists it.
constexpr std::size_t kUsualCards = 2;
std::set<const void*> handles;

std::vector<std::size_t> visible_cards() {
  return visible_by("ZE_AFFINITY_MASK", std::getenv("ZE_AFFINITY_MASK") != nullptr ? models.size() : kUsualCards);
}

/// Does `work` if the driver is initialised, each handle is one of its own, and `is_valid` holds.
template <typename Work>
ze_result_t checked(std::initializer_list<const void*> given, bool is_valid, Work work) {
  if (handles.empty()) return ZE_RESULT_ERROR_UNINITIALIZED;
  if (!std::ranges::all_of(given, [](const void* handle) { return handles.contains(handle); }))
    return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
  return is_valid ? work() : kInvalid;
}

template <typename T>
bool is(const T* description, ze_structure_type_t type) {
  return description != nullptr && description->stype == type;
}

template <typename T>
ze_result_t make(T** handle, T value) {
  handles.insert(*handle = new T(std::move(value)));
  return ZE_RESULT_SUCCESS;
}

template <typename T>
ze_result_t give(T* place, const T& value) {
  *place = value;
  return ZE_RESULT_SUCCESS;
}

/// A count of 0 asks how many there are.
template <typename T>
ze_result_t give_list(std::uint32_t* count, T* room, const std::vector<T>& items) {
  const auto total = static_cast<std::uint32_t>(items.size());
  if (room != nullptr) std::copy_n(items.begin(), std::min(*count, total), room);
  return give(count, *count == 0 ? total : std::min(*count, total));
}

/// An event must be reset before it is signalled again. The clock starts just before it wraps round.
template <typename Work>
ze_result_t append(ze_event_handle_t event, Work queue_work) {
  if (event->is_promised) return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
  event->is_promised = true;
  const std::uint64_t start = card().nanoseconds();
  queue_work();
  card().enqueue([=] {
    event->stamps = {kTickMask - 1,
                     (kTickMask - 1 + ((card().nanoseconds() - start) / kNanosecondsPerTick)) & kTickMask};
    event->is_signalled = true;
  });
  return ZE_RESULT_SUCCESS;
}

}  // namespace

ze_result_t zeInit(ze_init_flags_t flags) {
  if (flags > (ZE_INIT_FLAG_GPU_ONLY | ZE_INIT_FLAG_VPU_ONLY)) return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  if (visible_cards().empty()) return ZE_RESULT_ERROR_UNINITIALIZED;
  dlopen("libze_intel_gpu.so.1", RTLD_NOW);
  open_node("/dev/dri/renderD128");
  handles.insert(&only_driver);
  for (const auto& model : models) handles.insert(&model);
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGet(std::uint32_t* count, ze_driver_handle_t* room) {
  return checked({}, count != nullptr, [&] { return give_list(count, room, {&only_driver}); });
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t* properties) {
  return checked({driver}, is(properties, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES),
                 [&] { return give(&properties->driverVersion, 0x0103'6013U); });
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, std::uint32_t* count, ze_device_handle_t* room) {
  std::vector<ze_device_handle_t> devices;
  for (const std::size_t index : visible_cards()) devices.push_back(&models.at(index));
  std::ranges::sort(devices);
  return checked({driver}, count != nullptr, [&] { return give_list(count, room, devices); });
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
  return checked({device}, is(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES), [&] {
    ze_device_properties_t own{.stype = properties->stype,
                               .type = ZE_DEVICE_TYPE_GPU,
                               .vendorId = 0x8086,
                               .deviceId = device->id,
                               .maxMemAllocSize = device->largest_buffer,
                               .timerResolution = kNanosecondsPerTick,
                               .kernelTimestampValidBits = 32};
    // Vendor, model, revision, domain and bus: the same on every like machine.
    const std::array<std::uint16_t, 5> uuid{0x8086, static_cast<std::uint16_t>(device->id), 8, 0,
                                            static_cast<std::uint16_t>(device->bus)};
    std::memcpy(own.uuid.id, uuid.data(), sizeof uuid);
    std::string_view(device->name).copy(own.name, sizeof own.name - 1);
    return give(properties, own);
  });
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t device) {
  return checked({device}, true, [] { return card().has_faulted() ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS; });
}

/// It is newer than some headers.
extern "C" ze_result_t zeDeviceSynchronize(ze_device_handle_t device) {
  return checked({device}, true, [] { return card().finish() ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEVICE_LOST; });
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t* properties) {
  return checked({device}, is(properties, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES),
                 [&] { return give(&properties->address, {0, device->bus, 0, 0}); });
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, std::uint32_t* count,
                                        ze_device_memory_properties_t* room) {
  return checked({device}, room == nullptr || is(room, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES),
                 [&] { return give_list(count, room, {{.totalSize = std::uint64_t{16} << 30U}}); });
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t device, std::uint32_t* count,
                                       ze_device_cache_properties_t* room) {
  return checked({device}, room == nullptr || is(room, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES),
                 [&] { return give_list(count, room, {{.cacheSize = 4096}}); });
}

/// The first group only copies.
ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, std::uint32_t* count,
                                                   ze_command_queue_group_properties_t* room) {
  return checked({device}, room == nullptr || is(room, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES), [&] {
    return give_list(count, room,
                     {{.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, .numQueues = 1},
                      {.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, .numQueues = 1}});
  });
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t* description,
                            ze_context_handle_t* context) {
  return checked({driver}, is(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC), [&] { return make(context, {}); });
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t* queue, ze_command_list_handle_t* list) {
  return checked({context, device},
                 is(queue, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC) && queue->ordinal == 1 && queue->index == 0,
                 [&] { return make(list, {}); });
}

ze_result_t zeEventPoolCreate(ze_context_handle_t context, const ze_event_pool_desc_t* description, std::uint32_t count,
                              ze_device_handle_t* devices, ze_event_pool_handle_t* pool) {
  return checked({context},
                 is(description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC) && description->count > 0 &&
                     (count == 0 || handles.contains(*devices)),
                 [&] { return make(pool, {*description}); });
}

ze_result_t zeEventCreate(ze_event_pool_handle_t pool, const ze_event_desc_t* description, ze_event_handle_t* event) {
  return checked({pool}, is(description, ZE_STRUCTURE_TYPE_EVENT_DESC), [&] {
    return description->index < pool->description.count ? make(event, {pool->description.flags}) : kInvalid;
  });
}

ze_result_t zeEventHostReset(ze_event_handle_t event) {
  return checked({event}, true, [&] { return give(event, {event->flags}); });
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t event, std::uint64_t /*timeout*/) {
  return checked({event}, true, [&] {
    if ((event->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0 || !event->is_promised)
      return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    return card().finish() ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEVICE_LOST;
  });
}

ze_result_t zeEventQueryKernelTimestamp(ze_event_handle_t event, ze_kernel_timestamp_result_t* stamps) {
  return checked({event}, stamps != nullptr, [&] {
    if ((event->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP) == 0)
      return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    return event->is_signalled ? give(stamps, {event->stamps, event->stamps}) : ZE_RESULT_NOT_READY;
  });
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                             std::size_t bytes, std::size_t alignment, ze_device_handle_t device, void** buffer) {
  return checked({context, device}, is(description, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC), [&] {
    if ((alignment & (alignment - 1)) != 0) return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    return bytes > 0 && bytes <= device->largest_buffer ? give(buffer, card().allocate(bytes))
                                                        : ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  });
}

ze_result_t zeMemFree(ze_context_handle_t context, void* buffer) {
  return checked({context}, true, [&] { return card().release(buffer) ? ZE_RESULT_SUCCESS : kInvalid; });
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void* to, const void* from, std::size_t bytes,
                                          ze_event_handle_t event, std::uint32_t waits, ze_event_handle_t* /*events*/) {
  return checked({list, event}, waits == 0 && (card().holds(to, bytes) || card().holds(from, bytes)),
                 [&] { return append(event, [&] { card().enqueue([=] { std::memcpy(to, from, bytes); }); }); });
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t list, void* to, const void* pattern,
                                          std::size_t pattern_bytes, std::size_t bytes, ze_event_handle_t event,
                                          std::uint32_t waits, ze_event_handle_t* /*events*/) {
  return checked({list, event}, waits == 0 && pattern_bytes == 1 && card().holds(to, bytes), [&] {
    const int value = *static_cast<const unsigned char*>(pattern);
    return append(event, [&] { card().fill(to, value, bytes, std::size_t{16} << 20U); });
  });
}

ze_result_t zeModuleCreate(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t* description,
                           ze_module_handle_t* module, ze_module_build_log_handle_t* /*log*/) {
  return checked({context, device},
                 is(description, ZE_STRUCTURE_TYPE_MODULE_DESC) && description->format == ZE_MODULE_FORMAT_NATIVE, [&] {
                   const std::string image(reinterpret_cast<const char*>(description->pInputModule),
                                           description->inputSize);
                   return image.starts_with("\177ELF") && image.find(".ze_info") != std::string::npos
                              ? make(module, {image})
                              : ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
                 });
}

ze_result_t zeKernelCreate(ze_module_handle_t module, const ze_kernel_desc_t* description, ze_kernel_handle_t* handle) {
  return checked({module}, is(description, ZE_STRUCTURE_TYPE_KERNEL_DESC), [&] {
    const Kernel* kernel = find_kernel(description->pKernelName);
    if (kernel == nullptr || module->image.find(std::string(".text.") + description->pKernelName) == std::string::npos)
      return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    return make(handle, {kernel, {.arguments = std::vector<std::string>(kernel->parameters.size())}});
  });
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t kernel, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  const std::uint64_t threads = std::uint64_t{x} * y * z;
  return checked({kernel}, true, [&] {
    return threads > 0 && threads <= kMostThreads ? give(&kernel->call.block, {x, y, z})
                                                  : ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  });
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t handle, std::uint32_t index, std::size_t bytes,
                                     const void* value) {
  return checked({handle}, true, [&] {
    const std::vector<std::size_t>& parameters = handle->kernel->parameters;
    if (index == parameters.size() && handle->kernel->takes_shared_memory)
      return value == nullptr ? give(&handle->call.shared_memory, bytes) : kInvalid;
    if (index >= parameters.size()) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    if (bytes != parameters[index]) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    return give(&handle->call.arguments[index], std::string(static_cast<const char*>(value), bytes));
  });
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t list, ze_kernel_handle_t handle,
                                            const ze_group_count_t* grid, ze_event_handle_t event, std::uint32_t waits,
                                            ze_event_handle_t* /*events*/) {
  return checked({list, handle, event}, waits == 0 && grid != nullptr, [&] {
    Call call = handle->call;
    call.grid = {grid->groupCountX, grid->groupCountY, grid->groupCountZ};
    if (call.block[0] == 0 || std::ranges::count(call.grid, 0U) > 0 || std::ranges::count(call.arguments, "") > 0)
      return kInvalid;
    return append(event, [&] { card().launch(*handle->kernel, call); });
  });
}
