#pragma once

#include "agent/stages/suite/harness.hpp"

namespace fleet {

/// Runs a suite's tests, in as many processes as their crashes take. Calls throw as BuiltSuite::run() does.
class Examination {
 public:
  explicit Examination(const BuiltSuite& built);

  bool can_list() const { return harness_.list != nullptr; }
  Sitting list();
  /// With the suite's retries. A plain command takes no names.
  Sitting run(const Strings& names);
  /// Whether each of the failures among `tests` is one here too, after the same tests before it.
  bool fails_alike(const std::vector<TestResult>& tests);
  /// Without the waits for the device.
  Seconds spent() const { return spent_; }

 private:
  Sitting sit(const Strings& names, bool alone);
  Sitting run_to_the_end(Strings names) const;
  /// Runs `names`, and forgives those of `doubted` that pass.
  void try_again(Sitting& sitting, const Strings& names, const Strings& doubted, bool alone);

  const BuiltSuite& built_;
  Harness harness_;
  bool was_shared_ = false;
  Seconds spent_{0};
};

}  // namespace fleet
