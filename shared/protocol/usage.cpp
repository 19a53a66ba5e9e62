#include "shared/protocol/usage.hpp"

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Usage);

void Usage::add(Usage more) {
  constexpr std::size_t kMostItems = 50'000;
  constexpr std::size_t kMostStateChanges = 5000;
  compiling_seconds += std::clamp(more.compiling_seconds, 0.0, 1e9);
  ended_sessions += more.ended_sessions > 0 ? 1 : 0;
  has_files_in_common = has_files_in_common || more.has_files_in_common;
  if (state_changes.size() < kMostStateChanges) state_changes.merge(more.state_changes);
  const std::size_t items = modules.size() + late_modules.size() + search_path.size() + roots.size() + touches.size() +
                            outside.size() + opens.size() + specialisations.size();
  if (items > kMostItems) {
    touches.emplace();
    return;
  }
  modules.merge(more.modules);
  late_modules.merge(more.late_modules);
  search_path.merge(more.search_path);
  roots.merge(more.roots);
  touches.merge(more.touches);
  outside.merge(more.outside);
  specialisations.merge(more.specialisations);
  for (const auto& [path, count] : more.opens) opens[path] += std::clamp<std::int64_t>(count, 0, INT32_MAX);
}

}  // namespace fleet
