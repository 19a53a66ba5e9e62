#include "agent/suite/harness.hpp"

namespace fleet {

CellResult trouble_of(const Stage& stage, const CommandEnd& end, const std::string& subject) {
  TestResult output{.status = TestStatus::failed, .trace = end.output.text()};
  stage.tidy(output);
  return {.status = end.has_timed_out ? CellStatus::timed_out : CellStatus::failed,
          .reason = subject + ' ' + stage.describe(end),
          .failure = Failure{.trace = output.trace, .location = output.location}};
}

void Witness::start(std::string name, std::string_view phase) {
  phase_ = phase;
  running_ = std::move(name);
  start_ = Clock::now();
  output_ = {};
}

void Witness::add(TestResult test) {
  running_.reset();
  sitting_.tests.push_back(std::move(test));
}

Sitting Witness::finish(const Stage& stage, const CommandEnd& end, const std::string& subject) {
  if (running_) {
    add({*running_, end.has_timed_out ? TestStatus::timed_out : TestStatus::failed,
         std::string(phase_) + (end.has_timed_out ? "it " : "its process ") + stage.describe(end), heard(),
         since(start_).count()});
  } else if (end.has_timed_out || (end.status && !end.ok())) {
    sitting_.trouble = trouble_of(stage, end, "outside any test, " + subject);
  }
  return std::move(sitting_);
}

}  // namespace fleet
