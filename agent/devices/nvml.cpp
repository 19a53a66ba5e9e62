#include "agent/devices/nvml.hpp"

#include <dlfcn.h>

#include <map>
#include <mutex>

namespace fleet {
namespace {

// nvml.h is missing from many toolkits, so the few parts of its stable ABI that are needed are spelled out here.
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr unsigned kUncorrectedErrors = 1;
constexpr unsigned kSinceDriverLoad = 0;
constexpr std::uint64_t kXidEvents = 8;
constexpr unsigned kCoreClock = 1;
constexpr unsigned kMemoryClock = 2;
constexpr unsigned kDieSensor = 0;
constexpr unsigned kWholeCard = 0xFFFF'FFFF;
/// By bit. The first says only that the card is idle.
constexpr std::array kThrottleReasons{"idle",         "application_clocks", "power_cap",        "hardware_slowdown",
                                      "sync_boost",   "software_thermal",   "hardware_thermal", "power_brake",
                                      "display_clock"};

struct NvmlEvent {
  void* device = nullptr;
  std::uint64_t type = 0;
  std::uint64_t xid = 0;
  unsigned gpu_instance = kWholeCard;
  unsigned compute_instance = kWholeCard;
};

template <typename... Arguments>
int call(void* library, const char* symbol, Arguments... arguments) {
  void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  return address != nullptr ? reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) : kFunctionNotFound;
}

/// Null if there is none that works.
void* nvml() {
  static void* const loaded = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  static const bool works = call(loaded, "nvmlInit_v2") == kSuccess;
  return works ? loaded : nullptr;
}

template <typename... Arguments>
int ask_instance(const Device& device, const char* symbol, Arguments... arguments) {
  if (!device.id.starts_with("cuda:")) return kFunctionNotFound;
  void* handle = nullptr;
  const int found = call(nvml(), "nvmlDeviceGetHandleByUUID", device.uuid.c_str(), &handle);
  return found == kSuccess ? call(nvml(), symbol, handle, arguments...) : found;
}

/// A MIG instance has no counters, clocks or events of its own, so its card is asked.
template <typename... Arguments>
int ask(const Device& device, const char* symbol, Arguments... arguments) {
  if (!device.uuid.starts_with("MIG-")) return ask_instance(device, symbol, arguments...);
  void* card = nullptr;
  const int found = ask_instance(device, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle", &card);
  return found == kSuccess ? call(nvml(), symbol, card, arguments...) : found;
}

bool is_of_another_instance(const NvmlEvent& event, const Device& device) {
  unsigned own = 0;
  return event.gpu_instance != kWholeCard && ask_instance(device, "nvmlDeviceGetGpuInstanceId", &own) == kSuccess &&
         own != event.gpu_instance;
}

std::optional<int> read_gauge(const Device& device, const char* symbol, unsigned which) {
  unsigned value = 0;
  return ask(device, symbol, which, &value) == kSuccess ? std::optional(static_cast<int>(value)) : std::nullopt;
}

/// Null where the driver tells of no events.
void* xid_events_of(const Device& device) {
  static std::mutex mutex;
  static std::map<std::string, void*> by_uuid;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = by_uuid.try_emplace(device.uuid, nullptr);
  void*& events = entry->second;
  if (is_new && (call(nvml(), "nvmlEventSetCreate", &events) != kSuccess ||
                 ask(device, "nvmlDeviceRegisterEvents", kXidEvents, events) != kSuccess))
    events = nullptr;
  return events;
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
  if (ask_instance(device, "nvmlDeviceGetComputeRunningProcesses_v3", &room, nullptr) != kInsufficientSize)
    return Occupancy::vacant;
  const std::optional<double> load = read_nvidia_load(device);
  if (!load) return Occupancy::unknown;
  return *load > 0 ? Occupancy::busy : Occupancy::idle;
}

std::optional<double> read_nvidia_load(const Device& device) {
  std::array<unsigned, 2> percent_busy{};
  if (ask_instance(device, "nvmlDeviceGetUtilizationRates", percent_busy.data()) != kSuccess) return std::nullopt;
  return percent_busy.front() / 100.0;
}

ErrorCounters read_nvidia_errors(const Device& device) {
  constexpr std::size_t kMostXids = 1000;
  ErrorCounters counters;
  if (!device.id.starts_with("cuda:")) return counters;
  std::uint64_t uncorrected = 0;
  const int answer = ask(device, "nvmlDeviceGetTotalEccErrors", kUncorrectedErrors, kSinceDriverLoad, &uncorrected);
  if (answer == kSuccess) counters.uncorrected = uncorrected;
  counters.is_lost = answer == kGpuIsLost;

  unsigned rows_for_corrected = 0;
  unsigned rows_for_uncorrected = 0;
  unsigned is_pending = 0;
  unsigned has_failed = 0;
  if (ask(device, "nvmlDeviceGetRemappedRows", &rows_for_corrected, &rows_for_uncorrected, &is_pending, &has_failed) ==
      kSuccess) {
    counters.is_remap_pending = is_pending != 0;
    counters.has_remap_failed = has_failed != 0;
  }

  void* events = xid_events_of(device);
  NvmlEvent event;
  for (std::size_t heard = 0;
       events != nullptr && heard < kMostXids && call(nvml(), "nvmlEventSetWait_v2", events, &event, 0U) == kSuccess;
       ++heard) {
    if (!is_of_another_instance(event, device)) counters.xids.push_back(event.xid);
  }
  return counters;
}

}  // namespace fleet
