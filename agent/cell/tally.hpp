#pragma once

#include <set>

#include "agent/cell/case_judge.hpp"

namespace fleet {

/// Adds up what a trial's cases came to.
class Tally {
 public:
  Tally(const Job& job, Outcome& outcome) : job_(job), outcome_(outcome) {}

  /// The first that does not pass settles the result.
  void add(const CaseInputs& inputs, const Judgement& judgement);
  void add_refusal(const Case& which, const std::string& raised);
  /// Adds the notes, and says why cases that all passed prove nothing; empty if they do.
  std::string finish();

  bool has_counted(const Case& which) const { return counted_.contains(which.id()); }

 private:
  const Job& job_;
  Outcome& outcome_;
  std::size_t compared_ = 0;
  double worst_error_ = 0;
  bool is_telling_ = false;
  /// By output, how many plain cases zeros would have passed.
  std::map<std::string, int> vacuous_;
  int plain_cases_ = 0;
  Strings refused_;
  std::string first_refusal_;
  /// A case that failed before runs twice, and counts once.
  std::set<std::string> counted_;
};

}  // namespace fleet
