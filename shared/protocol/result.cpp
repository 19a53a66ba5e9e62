#include "shared/protocol/result.hpp"

#include "shared/base/json.hpp"

namespace fleet {

GpuSeconds& GpuSeconds::operator+=(const GpuSeconds& more) {
  start_up += more.start_up;
  compiling += more.compiling;
  waiting += more.waiting;
  kernels += more.kernels;
  return *this;
}

void CellResult::add_regression(const std::string& what) {
  status = CellStatus::failed;
  regressed = true;
  reason += (reason.empty() ? "" : "\n") + what;
}

}  // namespace fleet
