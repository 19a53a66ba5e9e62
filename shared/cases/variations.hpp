#pragma once

#include "shared/cases/case.hpp"

namespace fleet {

/// How an op may turn a case down without failing it.
enum class Refusal : std::uint8_t { none, deliberate, any };
constexpr auto enum_names(Refusal /*tag*/) {
  return std::array{"none", "deliberate", "any"};
}

/// All of a cell's cases, in the order in which they run.
struct Agenda {
  std::vector<Case> cases;
  /// Those after the first so many were not asked for, and a slow op is spared them.
  std::size_t required = 0;
};

/// Cases that failed before, as far as they still suit the op; then the plain ones; then those with other values,
/// layouts and shapes, the likeliest to fail first.
Agenda make_agenda(const OpSpec& op, DType dtype, const Strings& earlier_failures = {});

Refusal allowed_refusal(const OpSpec& op, const Case& which);
/// Whether its values or shape are the generator's idea, so that neither the op nor its reference may have been meant
/// for them.
bool is_hostile(const OpSpec& op, const Case& which);

/// The tensors of JAX and TensorFlow have no strides.
bool can_take(Framework framework, Layout layout);
bool takes_layouts(const OpSpec& op);
bool takes_value_kinds(const InputSpec& input);
/// Throws InputError if no dim can make an input that large.
Case make_huge_case(const OpSpec& op);

}  // namespace fleet
