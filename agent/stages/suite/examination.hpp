#pragma once

#include "agent/stages/suite/harness.hpp"

namespace fleet {

template <typename Wanted>
Strings names_of(const std::vector<TestResult>& tests, Wanted is_wanted) {
  Strings names;
  for (const TestResult& test : tests) {
    if (is_wanted(test)) names.push_back(test.name);
  }
  return names;
}

inline bool is_waiting(const TestResult& test) {
  return test.status == TestStatus::not_run;
}

/// The tests up to the last of `wanted`, since those before it may be why it failed.
Strings names_up_to(const std::vector<TestResult>& tests, const Strings& wanted);

/// Runs a suite's tests, in as many processes as their crashes take. Calls throw as BuiltSuite::run() does.
class Examination {
 public:
  explicit Examination(const BuiltSuite& built);

  bool can_list() const { return harness_.list != nullptr; }
  Sitting list();
  /// With the suite's retries. A plain command takes no names.
  Sitting run(const Strings& names);
  /// The same for all that it has, or that the run asks for, in as few processes as it can.
  Sitting run_all();
  /// Without retries.
  Sitting run_once(const Strings& names) { return sit(names, false); }
  /// Runs the failures among `tests` here, after the same tests before them, and marks each as new or not.
  void mark_new_failures(std::vector<TestResult>& tests);
  /// Without the waits for the device.
  Seconds spent() const { return spent_; }

 private:
  /// Without `names`, all.
  Sitting sit(const std::optional<Strings>& names, bool alone);
  Sitting run_from_the_start() const;
  Sitting run_to_the_end(Strings names, int hung_setups = 0) const;
  Sitting with_retries(Sitting sitting);
  /// Runs `names`, and forgives those of `doubted` that pass.
  void try_again(Sitting& sitting, const Strings& names, const Strings& doubted, bool alone);

  const BuiltSuite& built_;
  Harness harness_;
  bool was_shared_ = false;
  Seconds spent_{0};
};

}  // namespace fleet
