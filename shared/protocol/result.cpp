#include "shared/protocol/result.hpp"

#include "shared/base/json.hpp"

namespace fleet {

void CellResult::add_regression(const std::string& what) {
  status = CellStatus::failed;
  regressed = true;
  reason += (reason.empty() ? "" : "\n") + what;
}

}  // namespace fleet
