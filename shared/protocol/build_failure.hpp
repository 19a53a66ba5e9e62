#pragma once

#include <stdexcept>

#include "shared/judge/likeness.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// The verdict on every cell that needed a build which did not succeed: `failed` for the code's fault, `error` for the
/// machine's, or `timed_out`.
class BuildFailure : public std::runtime_error {
 public:
  BuildFailure(CellStatus status, const std::string& reason, std::string output = {})
      : std::runtime_error(reason), status_(status), output_(std::move(output)) {}

  static BuildFailure for_timeout(double seconds, std::string output = {});

  bool is_of_machine() const { return status_ == CellStatus::error; }
  const std::string& output() const { return output_; }
  CellResult as_result() const;

  std::optional<Location> location;

 private:
  CellStatus status_;
  std::string output_;
};

}  // namespace fleet
