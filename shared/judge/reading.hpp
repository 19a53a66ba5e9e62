#pragma once

#include <set>

#include "shared/judge/judge.hpp"
#include "shared/judge/regions.hpp"

namespace fleet {

/// The output that the config means by `name`: a lone one is "0" too. Throws InputError, about `key`, if there is none.
const TensorView& require_output(const Tensors& outputs, std::string_view key, const std::string& name);
bool names_output(std::string_view name, const std::string& output);
std::optional<DType> promised_dtype(const Checks& checks, const std::string& output);

/// Both sides' outputs, brought into one form so that they can be compared element by element: under the same names,
/// unpacked, without padding, and in the same order.
class Reading {
 public:
  /// Throws InputError where the config does not suit the reference's outputs.
  Reading(const Checks& checks, const Tensors& inputs, Tensors of_op, Tensors of_reference,
          const Circumstances& circumstances);

  /// In that form, with codes replaced by what they stand for. They last as long as this object.
  Draw read(Draw draw);
  void add_to(Draws& draws, const Draw& draw);

  /// The output's own shape, of which a digest tells nothing.
  Shape actual_shape(const TensorView& output) const;
  Shape expected_shape(const TensorView& output) const;
  /// The elements that a subset of blocks wrote; unset if all ran.
  std::optional<Picked> find_written(const TensorView& output) const;

  Tensors actual;
  Tensors expected;
  /// What stands in the way of that.
  Findings findings;

 private:
  void name_by_place(const Tensors& inputs);
  void pair_states(const Tensors& inputs);
  void unpack_codes();
  TensorView as_codes(const TensorView& output, DType promised);
  void find_unpadded_axes();
  void drop_padding(Tensors& outputs);

  const Checks& checks_;
  const Circumstances& circumstances_;
  /// What runners say about their outputs, in tensors whose names begin with '#'.
  Tensors actual_remarks_;
  Tensors expected_remarks_;
  /// By output, the op's words, for those that the reference packs too.
  std::map<std::string, DType> words_;
  /// Outputs' axes that are only by chance as long as padded rows.
  std::set<std::pair<std::string, std::int64_t>> unpadded_;
  TensorStore room_;
};

}  // namespace fleet
