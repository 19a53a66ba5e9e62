#pragma once

#include <cstdint>
#include <string_view>

namespace fleet {

/// What the last lines of pytest's and unittest's output count. It is all that is known of tests that nothing observes.
class SummaryLines {
 public:
  /// Any line of a command's output.
  void read(std::string_view line);

  bool has_any() const { return has_any_; }
  std::int64_t failed() const { return failed_; }
  /// Skipped, or expected to fail.
  std::int64_t idle() const { return idle_; }
  std::int64_t total() const { return total_; }

 private:
  void read_pytests(std::string_view counts);
  void read_unittests(std::string_view counts);

  bool has_any_ = false;
  bool awaits_unittests_verdict_ = false;
  std::int64_t failed_ = 0;
  std::int64_t idle_ = 0;
  std::int64_t total_ = 0;
};

}  // namespace fleet
