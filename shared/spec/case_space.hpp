#pragma once

#include <map>
#include <optional>
#include <vector>

#include "shared/base/members.hpp"
#include "shared/base/text.hpp"
#include "shared/spec/entry_point.hpp"
#include "shared/tensor/dtype.hpp"

namespace fleet {

using DimValues = std::map<std::string, std::int64_t, std::less<>>;

/// What a case's random floats are like; from `even` on, its structured inputs. A task's `normal` ones are its own, and
/// only it has `centred` ones.
FLEET_ENUM(ValueKind, normal, shifted, clustered, negative, wide, tiny, ties, constant, large, opposite, holes, zeros,
           unused, special, centred, even, skewed, gaps, padded);

/// How an input lies in memory, or comes to lie there.
FLEET_ENUM(Layout, contiguous, transposed, sliced, misaligned, strided, channels_last, offset, broadcast, reused,
           side_stream, vast);

/// An `output` is a buffer for the op to write. Those after it are the structured ones.
FLEET_ENUM(Fill, random, zeros, ones, causal, output, cu_seqlens, lengths, permutation, block_table, routing,
           probabilities);

inline bool is_structured(Fill fill) {
  return fill > Fill::output;
}

/// The names of a module's weights and buffers begin so, among a case's inputs and outputs.
constexpr std::string_view kStatePrefix = "self.";

inline bool is_state(std::string_view name) {
  return name.starts_with(kStatePrefix);
}

struct InputSpec {
  std::string name;
  /// Expressions of the dims.
  Strings shape;
  /// Unset: the cell's.
  std::optional<DType> dtype;
  /// Empty, or the least and greatest value, as numbers or expressions of the dims.
  Strings range;
  Fill fill = Fill::random;
  /// The op may change it.
  bool in_place = false;
  /// For a structured fill, an expression: how many things it counts or points into. May be empty.
  std::string of;
  /// Set where the op gets its bits in integers, packed along that axis.
  std::optional<DType> stored_as;
  std::int64_t pack_axis = -1;
  FLEET_MEMBERS(name, shape, dtype, range, fill, in_place, of, stored_as, pack_axis);
};

struct Scalar {
  std::string name;
  /// As Python's json module reads it, so Infinity and NaN are allowed.
  std::string literal;
  /// A reference gets it only if it has such a parameter.
  bool is_option = false;
  /// Of the dims. Unless it is empty, each case's literal comes from it: one number, or a list.
  Strings expressions;
  bool is_list = false;
  FLEET_MEMBERS(name, literal, is_option, expressions, is_list);
};

/// A list of values, an expression of other dims, or a range.
struct DimSpec {
  std::string name;
  std::vector<std::int64_t> values;
  std::string expression;
  std::int64_t min = 1;
  /// Unset: the generator's choice.
  std::optional<std::int64_t> max;
  std::int64_t multiple_of = 1;
  bool has_min = false;
  FLEET_MEMBERS(name, values, expression, min, max, multiple_of, has_min);
};

/// The arguments that an op is called with.
struct CaseSpace {
  std::vector<InputSpec> inputs;
  std::vector<Scalar> scalars;
  /// Each expression comes after the dims that it uses.
  std::vector<DimSpec> dims;
  std::optional<EntryPoint> make_inputs;
  /// Unset: the generator's choice.
  std::optional<int> cases;
  std::uint64_t seed = 0;
  /// Unset: the usual ones.
  std::optional<std::vector<ValueKind>> values;
  /// Unset: the usual ones, which the op may refuse.
  std::optional<std::vector<Layout>> layouts;
  /// One case has an input of more than 2³¹ elements.
  bool huge = false;
  /// What a class is constructed with, and the mode that a module is put in.
  std::vector<Scalar> init;
  bool training = true;
  /// The reference's file is a KernelBench task, which makes the inputs in each runner. `inputs` are then only the
  /// values that take the place of its random ones.
  bool is_task = false;
  FLEET_MEMBERS(inputs, scalars, dims, make_inputs, cases, seed, values, layouts, huge, init, training, is_task);
  FLEET_KEYS(huge);
};

}  // namespace fleet
