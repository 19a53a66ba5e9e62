#pragma once

#include <optional>

#include "shared/cases/structures.hpp"
#include "shared/judge/draws.hpp"
#include "shared/judge/finding.hpp"
#include "shared/judge/status.hpp"
#include "shared/spec/case_space.hpp"
#include "shared/spec/checks.hpp"

namespace fleet {

/// What is known of a case besides its tensors.
struct Circumstances {
  DimValues dims;
  /// Its values or shape are the generator's idea. The tolerance is then no tighter than `auto`'s, and what the
  /// reference cannot give, or the dtype cannot hold, is not judged.
  bool is_hostile = false;
  ValueKind values = ValueKind::normal;
  std::vector<Padding> paddings;
};

struct Judgement {
  /// Passed, failed, or error where the reference or the config is at fault.
  CellStatus status = CellStatus::passed;
  /// Of every output, in their order.
  Findings findings;
  /// For an error: why nothing can be judged.
  std::string obstacle;
  /// A traceback, if the user's check had a say.
  std::string trace;
  /// Set where one element shows the first finding.
  std::optional<Mismatch> mismatch;
  /// The largest error, as a fraction of its tolerance.
  double worst_error = 0;
  /// Elements for which the reference had a number. With none, a pass says nothing.
  std::size_t compared = 0;
  /// It has not passed, and further draws could change that. It then tells no more than its status.
  bool wants_draws = false;
  /// It has failed, and further draws could show more that is wrong.
  bool is_partial = false;
  /// The reference gave a value that the dtype cannot hold.
  bool has_overflowed = false;
  /// Those for which zeros would have passed too.
  Strings vacuous_outputs;
  /// Some output is not among those.
  bool is_telling = false;
};

Judgement failed_with(Finding finding);
Judgement obstructed(std::string obstacle);
/// The first that does not pass settles the status. Later ones add their findings.
void add_judgement(Judgement& all, Judgement one);

/// Its reason: the obstacle, or the first finding. What the op did to memory comes before what is wrong with a value.
std::string describe(const Judgement& judgement);

/// Whether that output is one of the gradients that the checks ask for.
bool is_gradient(const Checks& checks, std::string_view output);

/// Whether the call itself gave it, and neither its backward pass nor a module's state.
bool is_result(const Checks& checks, std::string_view output);

/// The checks for calls that give no gradients.
Checks without_gradients(Checks checks);

/// Holds one call's outputs to the reference's and to the op's invariants. It depends on nothing but its arguments.
/// Of a random op, and of what a user's check is to judge, it looks only at the form.
Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Draws& draws, const Circumstances& circumstances = {});

}  // namespace fleet
