#include "shared/suites/left_state.hpp"

#include <algorithm>

#include "shared/suites/coverage.hpp"

namespace fleet {

LeftState sum_up(const std::set<StateChange>& changes) {
  LeftState state;
  for (const auto& [file, name, holder] : changes) {
    state.names.insert(name);
    state.files.insert({file, holder});
  }
  state.files.erase("");
  return state;
}

void add_state(LeftState& all, const LeftState& more) {
  all.names.insert(more.names.begin(), more.names.end());
  all.files.insert(more.files.begin(), more.files.end());
}

bool may_meet_state(const LeftState& state, const std::set<std::string>& changed_files) {
  return !state.names.empty() && std::ranges::any_of(changed_files, [&](const std::string& path) {
    return is_helper_of_tests(path) || state.files.contains(path);
  });
}

}  // namespace fleet
