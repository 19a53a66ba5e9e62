#include "shared/protocol/build_failure.hpp"

#include <fmt/core.h>

namespace fleet {

BuildFailure BuildFailure::for_timeout(double seconds, std::string output) {
  return {CellStatus::timed_out, fmt::format("the build took longer than build_timeout = {:g} s", seconds),
          std::move(output)};
}

CellResult BuildFailure::as_result() const {
  CellResult result{
      .status = status_, .reason = what(), .failure = Failure{.trace = abridged(output_, 8000), .location = location}};
  if (status_ == CellStatus::timed_out) result.findings = {{.kind = FindingKind::timeout, .cause = "build"}};
  if (status_ == CellStatus::failed) result.findings = findings_in_build(output_.empty() ? result.reason : output_);
  return result;
}

}  // namespace fleet
