#pragma once

#include <set>

#include "agent/trial/case_judge.hpp"
#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Adds up what a trial's cases came to.
class Tally {
 public:
  Tally(const Cell& cell, const Errand& errand, Outcome& outcome) : cell_(cell), errand_(errand), outcome_(outcome) {}

  /// The first that does not pass settles the result.
  void add(const CaseInputs& inputs, const Judgement& judgement);
  /// The op did not come back from the case, which `has_failed` if that was its own doing.
  void add_fault(const Case& which, bool has_failed);
  void add_refusal(const Case& which, const std::string& raised);
  /// Adds the notes, and says why cases that all passed prove nothing; empty if they do.
  std::string finish();

  bool has_counted(const Case& which) const { return counted_.contains(which.id()); }

 private:
  const Cell& cell_;
  const Errand& errand_;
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
