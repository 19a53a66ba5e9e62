#pragma once

#include "shared/cases/case.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// All of a cell's cases, in the order in which they run.
struct Agenda {
  std::vector<Case> cases;
  /// Those after the first so many are variations that the config did not ask for.
  std::size_t required = 0;
  /// The first so many have failed before. They come again in their usual places, since an op may keep state.
  std::size_t recalled = 0;
};

/// Cases that failed before, as far as they still suit the op; then the plain ones; then those with other values,
/// layouts and shapes, the likeliest to fail first.
Agenda make_agenda(const OpSpec& op, DType dtype, const Strings& earlier_failures = {});

/// Whether it has a layout, or an empty or long size, that the config does not promise.
bool may_refuse(const OpSpec& op, const Case& which);
/// Whether its values or shape are the generator's idea, so that neither the op nor its reference may have been meant
/// for them.
bool is_hostile(const OpSpec& op, const Case& which);

/// The tensors of JAX and TensorFlow have no strides, and only PyTorch on a GPU has a caller's stream.
bool can_take(Framework framework, Layout layout, bool on_gpu);
/// Whether the op is first called on other contents of the same buffers.
bool reuses_buffers(Layout layout);
bool takes_layouts(const OpSpec& op);
bool takes_value_kinds(const InputSpec& input);
bool varies_any_structure(const CaseSpace& space, ValueKind kind);
/// Throws InputError if no dim can make an input that large.
Case make_huge_case(const OpSpec& op);

}  // namespace fleet
