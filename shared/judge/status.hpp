#pragma once

#include "shared/base/members.hpp"

namespace fleet {

FLEET_ENUM(CellStatus, queued, running, passed, xfailed, unsupported, failed, timed_out, no_agent, not_tested, error,
           cancelled);

inline bool is_final(CellStatus status) {
  return status != CellStatus::queued && status != CellStatus::running;
}
inline bool is_pass(CellStatus status) {
  return status == CellStatus::passed || status == CellStatus::xfailed;
}
inline bool is_failure(CellStatus status) {
  return status == CellStatus::failed || status == CellStatus::timed_out;
}

}  // namespace fleet
