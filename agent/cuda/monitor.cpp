#include "agent/cuda/monitor.hpp"

#include <dlfcn.h>

namespace fleet {
namespace {

// nvml.h is missing from many toolkits, so the few parts of its stable ABI that are needed are spelled out here.
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;
constexpr unsigned kCoreClock = 1;
constexpr unsigned kMemoryClock = 2;
constexpr unsigned kDieSensor = 0;
/// By bit. The first says only that the card is idle.
constexpr std::array kThrottleReasons{"idle",         "application_clocks", "power_cap",        "hardware_slowdown",
                                      "sync_boost",   "software_thermal",   "hardware_thermal", "power_brake",
                                      "display_clock"};

template <typename... Arguments>
int call(void* library, const char* symbol, Arguments... arguments) {
  void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  return address != nullptr ? reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) : kFunctionNotFound;
}

void* open_library() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return call(library, "nvmlInit_v2") == kSuccess ? library : nullptr;
}

template <typename... Arguments>
int ask(const Device& device, const char* symbol, Arguments... arguments) {
  if (!device.id.starts_with("cuda:")) return kFunctionNotFound;
  static void* const library = open_library();
  void* handle = nullptr;
  const int found = call(library, "nvmlDeviceGetHandleByUUID", device.uuid.c_str(), &handle);
  return found == kSuccess ? call(library, symbol, handle, arguments...) : found;
}

std::optional<int> read_gauge(const Device& device, const char* symbol, unsigned which) {
  unsigned value = 0;
  return ask(device, symbol, which, &value) == kSuccess ? std::optional(static_cast<int>(value)) : std::nullopt;
}

}  // namespace

CardState read_card_state(const Device& device) {
  CardState state{read_gauge(device, "nvmlDeviceGetClockInfo", kCoreClock),
                  read_gauge(device, "nvmlDeviceGetClockInfo", kMemoryClock),
                  read_gauge(device, "nvmlDeviceGetTemperature", kDieSensor)};
  std::uint64_t bits = 0;
  if (ask(device, "nvmlDeviceGetCurrentClocksEventReasons", &bits) != kSuccess &&
      ask(device, "nvmlDeviceGetCurrentClocksThrottleReasons", &bits) != kSuccess) {
    return state;
  }
  Strings& reasons = state.throttle_reasons.emplace();
  for (std::size_t bit = 1; bit < kThrottleReasons.size(); ++bit) {
    if (((bits >> bit) & 1U) != 0) reasons.emplace_back(kThrottleReasons.at(bit));
  }
  return state;
}

Occupancy read_occupancy(const Device& device) {
  // With no room for the list, the call says only whether it would be empty.
  unsigned room = 0;
  if (ask(device, "nvmlDeviceGetComputeRunningProcesses_v3", &room, nullptr) != kInsufficientSize)
    return Occupancy::vacant;
  std::array<unsigned, 2> percent_busy{};
  const bool known = ask(device, "nvmlDeviceGetUtilizationRates", percent_busy.data()) == kSuccess;
  return known && percent_busy.front() == 0 ? Occupancy::idle : Occupancy::busy;
}

}  // namespace fleet
