// As much of libcuda and NVML as finding one card and checking its health takes. It runs no kernel. Files in the folder
// that NVIDIA_DOUBLE names say what ails the card. test_health.py compiles it, so it needs no header of NVIDIA's.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kInsufficientSize = 7;
constexpr int kTimeout = 10;

// NVML's handles. With a file `mig`, CUDA shows the GPU instance of that number in place of the card.
int card = 0;
int instance = 0;

bool has_context = false;

std::string path_of(const char* name) {
  const char* folder = std::getenv("NVIDIA_DOUBLE");
  return std::string(folder != nullptr ? folder : "") + '/' + name;
}

/// 0 where there is no such file.
unsigned number_in(const char* name) {
  unsigned number = 0;
  if (std::FILE* file = std::fopen(path_of(name).c_str(), "r")) {
    if (std::fscanf(file, "%u", &number) != 1) number = 0;
    std::fclose(file);
  }
  return number;
}

template <typename T, typename Value>
int give(T* place, Value value) {
  *place = static_cast<T>(value);
  return 0;
}

int copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

// The caller's arguments are left unread.
#define SUCCEEDS(function) \
  int function() {         \
    return 0;              \
  }

extern "C" {

SUCCEEDS(cuInit)
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuDeviceGetUuid_v2)
SUCCEEDS(cuDeviceTotalMem_v2)
SUCCEEDS(cuDriverGetVersion)
SUCCEEDS(cuCtxGetCurrent)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(nvmlInit_v2)

int cuDeviceGetCount(int* count) {
  return give(count, 1);
}

int cuDeviceGetName(char* name) {
  const std::string product = number_in("mig") != 0 ? "NVIDIA H100 MIG 1g.10gb" : "NVIDIA H100";
  return copy(name, product.c_str(), product.size() + 1);
}

int cuDeviceGetAttribute(int* value, int attribute) {
  constexpr int kComputeCapabilityMajor = 75;
  return give(value, attribute == kComputeCapabilityMajor ? 9 : 0);
}

int cuDevicePrimaryCtxRetain() {
  return give(&has_context, true);
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  return give(is_active, has_context);
}

int cuMemAlloc_v2(void** buffer, std::size_t bytes) {
  return give(buffer, std::malloc(bytes));
}

int cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) {
  return copy(to, from, bytes);
}

int cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  return copy(to, from, bytes);
}

int cuMemcpyDtoD_v2(unsigned char* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes);
  to[bytes / 2] |= static_cast<unsigned char>(number_in("stuck_bits"));
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  return give(device, std::string(uuid).rfind("MIG-", 0) == 0 ? &instance : &card);
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void* device, void** parent) {
  return device == &instance ? give(parent, &card) : kInvalidArgument;
}

int nvmlDeviceGetGpuInstanceId(void* device, unsigned* id) {
  return device == &instance ? give(id, number_in("mig")) : kNotSupported;
}

int nvmlDeviceGetTotalEccErrors(void* device, unsigned is_uncorrected, unsigned /*period*/, std::uint64_t* count) {
  return device == &card ? give(count, is_uncorrected == 1 ? number_in("uncorrected") : 0) : kInvalidArgument;
}

int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* of_gpu_and_memory) {
  return number_in("mig") == 0 ? give(of_gpu_and_memory, number_in("load")) : kNotSupported;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* /*device*/, unsigned* count) {
  give(count, number_in("processes"));
  return *count > 0 ? kInsufficientSize : 0;
}

int nvmlDeviceRegisterEvents(void* device) {
  return device == &card ? 0 : kInvalidArgument;
}

int nvmlEventSetCreate(void** events) {
  static int only_set = 0;
  return give(events, &only_set);
}

/// An event is told once. It is of the whole card, unless the file `xid_instance` names a GPU instance.
int nvmlEventSetWait_v2(void* /*events*/, std::uint64_t* event) {
  const unsigned xid = number_in("xid");
  const unsigned place = number_in("xid_instance");
  event[3] = place != 0 ? place : ~std::uint64_t{0};  // The compute instance's number is the upper half.
  return xid != 0 && std::remove(path_of("xid").c_str()) == 0 ? give(event + 2, xid) : kTimeout;
}
}
