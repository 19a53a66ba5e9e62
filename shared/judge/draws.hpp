#pragma once

#include <map>
#include <optional>
#include <vector>

#include "shared/base/members.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// How one run of the reference is disturbed.
FLEET_ENUM(Grain, fine, coarse);

/// One such run. It has no outputs if the reference raised.
struct Draw {
  Tensors outputs;
  /// What it sorted, or took an index of.
  Tensors keys;
  /// Otherwise only its inputs were disturbed.
  bool saw_steps = true;
  /// A step came near float16's largest value, in a case of that dtype.
  bool overflows = false;
  /// The outputs that were worked out from the indices of a selection, as a count for each expert is.
  Strings chosen;
  /// The most terms that any of its steps added up, if it could tell without seeing into them.
  std::optional<double> terms;
  /// The outputs whose entries have been put in the expected order.
  Strings unordered;
};

/// The least and the greatest value that each element took.
struct Span {
  Shape shape;
  std::vector<double> low;
  std::vector<double> high;
};

/// How the draws lay around one expected output.
struct Scatter {
  /// Of the finite values in all draws, and the expected one.
  Span span;
  /// The sum of the fine draws' squared errors; infinite where one gave no number.
  std::vector<double> squares;
  /// For each fine draw, its error at every `stride`th element.
  std::vector<std::vector<double>> samples;
  std::size_t stride = 1;
  bool is_chosen = false;
  bool is_unordered = false;
};

/// What the reference's draws for one case have shown so far. Each one can only allow more, so a case that passes
/// with some of them would pass with all.
class Draws {
 public:
  /// For a case that is too large for any.
  static Draws impossible();

  int count() const { return count_; }
  Grain next_grain() const;
  /// The next one's number among those of its grain.
  int next_turn() const;
  bool is_complete() const;
  void add(const Tensors& expected, const Draw& draw);

  /// Null if no draw had that output.
  const Scatter* of(const std::string& output) const;
  const std::map<std::string, Span>& keys() const { return keys_; }
  /// The reference's own steps could not be disturbed, so the draws show too little.
  bool is_blind() const { return is_blind_; }
  bool overflows() const { return overflows_; }
  std::optional<double> terms() const { return terms_; }

 private:
  int count_ = 0;
  bool is_blind_ = false;
  bool overflows_ = false;
  std::optional<double> terms_;
  std::map<std::string, Scatter> outputs_;
  std::map<std::string, Span> keys_;
};

}  // namespace fleet
