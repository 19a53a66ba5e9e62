// As much of libcuda and NVML as finding one card and checking its health takes. It runs no kernel. Files in the folder
// that NVIDIA_DOUBLE names say what ails the card. test_health.py compiles it, so it needs no header of NVIDIA's.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr int kTimeout = 10;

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
SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(nvmlInit_v2)
SUCCEEDS(nvmlDeviceGetHandleByUUID)
SUCCEEDS(nvmlDeviceRegisterEvents)

int cuDeviceGetCount(int* count) {
  return give(count, 1);
}

int cuDeviceGetName(char* name) {
  return copy(name, "NVIDIA H100", sizeof "NVIDIA H100");
}

int cuDeviceGetAttribute(int* value, int attribute) {
  constexpr int kComputeCapabilityMajor = 75;
  return give(value, attribute == kComputeCapabilityMajor ? 9 : 0);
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

int nvmlDeviceGetTotalEccErrors(void* /*device*/, unsigned is_uncorrected, unsigned /*period*/, std::uint64_t* count) {
  return give(count, is_uncorrected == 1 ? number_in("uncorrected") : 0);
}

int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* of_gpu_and_memory) {
  return give(of_gpu_and_memory, number_in("load"));
}

int nvmlEventSetCreate(void** events) {
  static int only_set = 0;
  return give(events, &only_set);
}

/// An event is told once.
int nvmlEventSetWait_v2(void* /*events*/, std::uint64_t* event) {
  const unsigned xid = number_in("xid");
  return xid != 0 && std::remove(path_of("xid").c_str()) == 0 ? give(event + 2, xid) : kTimeout;
}
}
