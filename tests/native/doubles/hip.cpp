// A HIP runtime with three cards that do not exist. It refuses what the HIP reference says is an error.

#include <hip/hip_runtime_api.h>

#include <cstring>
#include <optional>
#include <set>

#include "tests/native/doubles/amd_cards.hpp"
#include "tests/native/doubles/card.hpp"

using namespace fleet::doubles;

struct ihipStream_t {};

struct ihipEvent_t {
  bool is_recorded = false;
  std::optional<std::uint64_t> nanoseconds;
};

struct ihipModule_t {
  std::string_view image;
};

struct ihipModuleSymbol_t {
  const Kernel* kernel;
};

namespace {

/// The others are seen only where HIP_VISIBLE_DEVICES lists them.
constexpr std::size_t kUsualCards = 3;
constexpr std::size_t kMostThreads = 1024;
constexpr std::size_t kMostSharedMemory = 65536;

std::set<const void*> handles;
int current_device = 0;
/// It has had memory or a stream.
bool is_active = false;

std::optional<std::size_t> model_of(int device) {
  open_node("/dev/kfd");
  const auto visible = std::getenv("HIP_VISIBLE_DEVICES") != nullptr
                           ? visible_by("HIP_VISIBLE_DEVICES", kAmdCards.size())
                           : visible_by("CUDA_VISIBLE_DEVICES", kUsualCards);
  return device >= 0 && device < std::ssize(visible) ? std::optional(visible.at(static_cast<std::size_t>(device)))
                                                     : std::nullopt;
}

template <typename T>
hipError_t make(T** handle, T value) {
  if (handle == nullptr) return hipErrorInvalidValue;
  handles.insert(*handle = new T(value));
  return hipSuccess;
}

bool is_stream(hipStream_t stream) {
  return stream == nullptr || handles.contains(stream);
}

/// A bundle lists its parts, each as an offset, a size and a name that ends with its target.
std::string_view find_code_object(const char* bundle, std::string_view target) {
  const char* at = bundle + std::strlen("__CLANG_OFFLOAD_BUNDLE__");
  const auto next = [&] {
    std::uint64_t value = 0;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  };
  for (std::uint64_t parts = next(); parts > 0; --parts) {
    const std::array entry{next(), next(), next()};
    if (std::string_view(at, entry[2]).ends_with(target)) return {bundle + entry[0], entry[1]};
    at += entry[2];
  }
  return {};
}

}  // namespace

const char* hipGetErrorString(hipError_t error) {
  if (error == hipErrorIllegalAddress) return "an illegal memory access was encountered";
  return error == hipErrorInvalidConfiguration ? "invalid configuration argument" : "the double refuses this call";
}

hipError_t hipInit(unsigned flags) {
  return flags == 0 ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDriverGetVersion(int* version) {
  *version = 60'241'134;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  for (*count = 0; model_of(*count);) ++*count;
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  const auto model = model_of(device);
  if (!model) return hipErrorInvalidDevice;
  *properties = {};
  kAmdCards.at(*model).name.copy(properties->name, sizeof properties->name - 1);
  kAmdCards.at(*model).target.copy(properties->gcnArchName, sizeof properties->gcnArchName - 1);
  properties->totalGlobalMem = std::size_t{16} << 30U;
  properties->l2CacheSize = 4096;
  properties->pciBusID = kFirstAmdBus + static_cast<int>(*model);
  return hipSuccess;
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  const auto model = model_of(device);
  if (!model) return hipErrorInvalidDevice;
  *uuid = {};
  kAmdCards.at(*model).serial.copy(uuid->bytes, sizeof uuid->bytes);
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  if (!model_of(device)) return hipErrorInvalidDevice;
  current_device = device;
  return hipSuccess;
}

hipError_t hipDevicePrimaryCtxGetState(hipDevice_t device, unsigned* flags, int* active) {
  if (!model_of(device)) return hipErrorInvalidDevice;
  *flags = 0;
  *active = is_active ? 1 : 0;
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() {
  return model_of(current_device) ? hipStreamSynchronize(nullptr) : hipErrorNoDevice;
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  is_active = true;
  return make(stream, {});
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  if (!is_stream(stream)) return hipErrorInvalidHandle;
  return card().finish() ? hipSuccess : hipErrorIllegalAddress;
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data, unsigned flags) {
  if (!is_stream(stream) || callback == nullptr || flags != 0) return hipErrorInvalidValue;
  card().enqueue([=] { callback(stream, hipSuccess, data); });
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return flags == hipEventDefault ? make(event, {}) : hipErrorInvalidValue;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  if (!handles.contains(event) || !is_stream(stream)) return hipErrorInvalidHandle;
  *event = {.is_recorded = true};
  card().enqueue([=] { event->nanoseconds = card().nanoseconds(); });
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  if (!handles.contains(start) || !handles.contains(stop) || !start->is_recorded || !stop->is_recorded)
    return hipErrorInvalidHandle;
  if (!start->nanoseconds || !stop->nanoseconds) return hipErrorNotReady;
  *milliseconds = static_cast<float>(*stop->nanoseconds - *start->nanoseconds) / 1e6F;
  return hipSuccess;
}

hipError_t hipMalloc(void** buffer, std::size_t bytes) {
  if (buffer == nullptr) return hipErrorInvalidValue;
  if (!model_of(current_device)) return hipErrorNoDevice;
  is_active = true;
  *buffer = bytes > 0 ? card().allocate(bytes) : nullptr;
  return hipSuccess;
}

hipError_t hipFree(void* buffer) {
  card().finish();
  return buffer == nullptr || card().release(buffer) ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  if (!is_stream(stream)) return hipErrorInvalidHandle;
  const bool to_device = kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice;
  const bool from_device = kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice;
  if (card().holds(to, bytes) != to_device || card().holds(from, bytes) != from_device) return hipErrorInvalidValue;
  card().enqueue([=] { std::memcpy(to, from, bytes); });
  return hipSuccess;
}

hipError_t hipMemsetAsync(void* to, int value, std::size_t bytes, hipStream_t stream) {
  if (!is_stream(stream) || !card().holds(to, bytes)) return hipErrorInvalidValue;
  card().fill(to, value, bytes, std::size_t{256} << 20U);  // As on an MI300X.
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const auto model = model_of(current_device);
  if (!model) return hipErrorNoDevice;
  const auto* bundle = static_cast<const char*>(image);
  if (std::strncmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24) != 0) return hipErrorInvalidImage;
  const std::string_view target = kAmdCards.at(*model).target;
  const std::string_view object = find_code_object(bundle, target.substr(0, target.find(':')));
  return object.empty() ? hipErrorNoBinaryForGpu : make(module, {object});
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  if (!handles.contains(module)) return hipErrorInvalidHandle;
  const bool is_there = module->image.find(std::string(name) + ".kd") != std::string_view::npos;
  return is_there && find_kernel(name) != nullptr ? make(function, {find_kernel(name)}) : hipErrorNotFound;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j,
                                 unsigned k, unsigned shared_memory, hipStream_t stream, void** parameters,
                                 void** extra) {
  if (!handles.contains(function) || !is_stream(stream)) return hipErrorInvalidHandle;
  const std::size_t threads = std::size_t{i} * j * k;
  if (x == 0 || y == 0 || z == 0 || threads == 0 || threads > kMostThreads || shared_memory > kMostSharedMemory)
    return hipErrorInvalidConfiguration;
  // NOLINTBEGIN(performance-no-int-to-ptr): the header's markers are small numbers.
  if (parameters != nullptr || extra == nullptr || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END)
    return hipErrorInvalidValue;
  // NOLINTEND(performance-no-int-to-ptr)
  const std::string packed(static_cast<const char*>(extra[1]), *static_cast<const std::size_t*>(extra[3]));
  Call call{{x, y, z}, {i, j, k}, shared_memory};
  std::size_t offset = 0;
  for (const std::size_t size : function->kernel->parameters) {
    while (offset % size != 0) ++offset;
    if (offset + size > packed.size()) return hipErrorInvalidValue;
    call.arguments.push_back(packed.substr(offset, size));
    offset += size;
  }
  card().launch(*function->kernel, call);
  return hipSuccess;
}
