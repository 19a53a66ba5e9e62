#include "agent/stages/suite/news.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

TestResult read_test(const Json& told) {
  auto test = told.get<TestResult>();
  if (test.status != TestStatus::skipped) test.message.insert(0, describe(test.phase));
  return test;
}

}  // namespace

Json news_request(const BuiltSuite& built, const std::string& mark) {
  return {{"mark", mark},
          {"timeout", built.test_timeout()},
          {"root", built.workspace().root.string()},
          {"is_under_tool", built.launcher != nullptr},
          {"reusable", built.reusable.tests},
          {"together", built.reusable.together},
          {"packages", built.op().external ? Variables{} : built.workspace().packages}};
}

void News::read(std::string_view line) {
  try {
    take(parse_json(line));
  } catch (const InputError&) {
    error_ = "other output cut into the word of a test";
  }
}

void News::take(const Json& event) {
  if (event.contains("session")) begin_session(member_or(event, "repeats_failures", false));
  if (event.contains("start"))
    witness_.start(name_in_session(member_or<std::string>(event, "start", "")), TestPhase::setup);
  if (event.contains("set_up")) witness_.leave_phase();
  read_member(event, "collected", has_collected_);
  read_member(event, "error", error_);
  if (event.contains("listed")) {
    for (const Json& test : list_in(event, "listed")) list(read_test(test));
  }
  if (event.contains("usage")) note(event.at("usage").get<Usage>());
  if (event.contains("reused")) {
    for (const Json& test : list_in(event, "reused")) reused_.push_back(read_test(test));
  }
  if (event.contains("deselected") && !repeats_failures_) {
    for (const Json& test : list_in(event, "deselected")) deselected_.push_back(test.get<TestPlace>());
  }
  if (!event.contains("test")) return;
  TestResult test = read_test(event.at("test"));
  test.name = name_in_session(test.name);
  if (repeats_failures_ && test.status == TestStatus::passed) passed_again_.push_back(test.name);
  witness_.add(std::move(test));
}

void News::note(Usage usage) {
  const std::unique_ptr<OpenWatch>& opens = built_.workspace().opens;
  const auto counted = std::exchange(usage.opens, {});
  if (opens) opens->explain(counted);
  built_.cell().at.ledger->usage.add(std::move(usage));
}

void News::begin_session(bool repeats_failures) {
  if (witness_.is_in_test()) {
    for (TestResult& test : witness_.take_tests("its process ended", TestStatus::failed, FindingKind::crash))
      witness_.add(std::move(test));
  }
  ++sessions_;
  ++built_.cell().at.ledger->begun_sessions;
  repeats_failures_ = repeats_failures;
  renamed_.clear();
}

void News::list(TestResult test) {
  const int use = ++uses_[test.name];
  if (use > 1 && repeats_failures_) return;
  if (use > 1) test.name = renamed_[test.name] = fmt::format("{} ({})", test.name, use);
  listed_.push_back(std::move(test));
}

std::string News::name_in_session(const std::string& name) const {
  const auto found = renamed_.find(name);
  return found != renamed_.end() ? found->second : name;
}

Sitting News::complete(Sitting witnessed) {
  // One session may run what another leaves out.
  std::erase_if(deselected_, [&](const TestPlace& test) { return uses_[test.name]++ > 0; });
  Sitting sitting{std::move(listed_), std::move(witnessed.trouble), sessions_ > 1, std::move(deselected_),
                  std::move(reused_)};
  fill_in(sitting.tests, std::move(witnessed.tests));
  for (TestResult& test : sitting.tests) {
    if (has_failed(test) && contains(passed_again_, test.name)) test.status = TestStatus::flaky;
  }
  if (!error_.empty()) sitting.trouble = {CellStatus::error, error_};
  return sitting;
}

}  // namespace fleet
