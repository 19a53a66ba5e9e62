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

/// What a case's random floats are like.
FLEET_ENUM(ValueKind, normal, shifted, clustered, negative, wide, tiny, ties, constant, large, opposite, holes, zeros,
           unused, special);

/// How an input lies in memory, or comes to lie there.
FLEET_ENUM(Layout, contiguous, transposed, sliced, misaligned, strided, channels_last, offset, broadcast, reused,
           side_stream, vast);

FLEET_ENUM(Fill, random, zeros, ones, causal);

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
  FLEET_MEMBERS(name, shape, dtype, range, fill, in_place);
};

struct Scalar {
  std::string name;
  /// As Python's json module reads it, so Infinity and NaN are allowed.
  std::string literal;
  /// A reference gets it only if it has such a parameter.
  bool is_option = false;
  FLEET_MEMBERS(name, literal, is_option);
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
  FLEET_MEMBERS(inputs, scalars, dims, make_inputs, cases, seed, values, layouts, huge);
  FLEET_KEYS(huge);
};

}  // namespace fleet
