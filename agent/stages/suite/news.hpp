#pragma once

#include "agent/stages/suite/harness.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

/// What fleet_runner/suite_news.py is told, whatever it serves.
Json news_request(const BuiltSuite& built, const std::string& mark);

/// Reads what fleet_runner/suite_news.py tells of the sessions of pytest or unittest that one command starts.
class News {
 public:
  explicit News(const BuiltSuite& built) : built_(built), witness_(built) {}

  /// A line without its mark.
  void read(std::string_view line);
  Witness& witness() { return witness_; }
  bool has_collected() const { return has_collected_; }
  int sessions() const { return sessions_; }
  /// Puts what the witness has seen among the tests that were listed.
  Sitting complete(Sitting witnessed);

 private:
  void take(const Json& event);
  void begin_session(bool repeats_failures);
  void list(TestResult test);
  void note(Usage usage);
  std::string name_in_session(const std::string& name) const;

  const BuiltSuite& built_;
  Witness witness_;
  std::vector<TestResult> reused_;
  std::vector<TestResult> listed_;
  std::vector<TestPlace> deselected_;
  std::map<std::string, int> uses_;
  /// For the names of this session that an earlier one has used.
  std::map<std::string, std::string> renamed_;
  /// What passed in a session that was there to repeat failures.
  Strings passed_again_;
  int sessions_ = 0;
  bool repeats_failures_ = false;
  bool has_collected_ = false;
  std::string error_;
};

}  // namespace fleet
