#pragma once

#include <array>
#include <cstdint>

#include "shared/base/members.hpp"
#include "shared/base/names.hpp"

namespace fleet {

/// The rows of dtype_table(), floats first. config.schema.json lists them too.
enum class DType : std::uint8_t {
  float64,
  float32,
  float16,
  bfloat16,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float4_e2m1fn,
  int64,
  int32,
  int16,
  int8,
  uint64,
  uint32,
  uint16,
  uint8,
  boolean,
  int4,
  uint4,
};

Strings enum_names(DType /*tag*/);

/// Of a float. Only `ieee` has infinity. NaN is all ones in `fn`, and takes the place of -0 in `fnuz`. A `finite`
/// one has neither. An `exponent` is a power of two without a sign, or with all ones, NaN.
enum class Encoding : std::uint8_t { none, ieee, fn, fnuz, finite, exponent };

/// A type's name, and a line that it needs. Where a language lacks the type, its bits come as an integer.
using CType = std::array<std::string_view, 2>;

struct DTypeTraits {
  std::string name;
  Strings aliases;
  /// In CUDA, HIP and OpenCL, or one for all.
  std::vector<CType> c_types;
  Encoding encoding = Encoding::none;
  /// In a TensorView, where an element of four bits has a byte to itself.
  std::size_t bytes = 0;
  std::size_t bits = 8 * bytes;
  int fraction_bits = 0;
  int bias = 0;
  bool in_numpy = true;
  /// The gap between 1 and the next value; 0 for integers and bool.
  double epsilon = 0;
  double smallest_positive = 1;
  double lowest = 0;
  double highest = 0;
  FLEET_MEMBERS(name, aliases, bytes, fraction_bits, bias, in_numpy);
};

const std::vector<DTypeTraits>& dtype_table();
inline const DTypeTraits& traits(DType dtype) {
  return dtype_table().at(static_cast<std::size_t>(dtype));
}
inline bool is_floating(DType dtype) {
  return dtype < DType::int64;
}
/// A float of a byte or less, in which values are kept and not computed.
inline bool only_stores(DType dtype) {
  return is_floating(dtype) && traits(dtype).bytes == 1;
}
/// Code gets several in a word.
inline bool is_packed(DType dtype) {
  return traits(dtype).bits < 8;
}
/// Frameworks can hardly compute with it, so code mostly holds its bits in integers.
inline bool is_code(DType dtype) {
  return is_packed(dtype) || traits(dtype).encoding == Encoding::exponent;
}

/// Takes aliases (bf16, half, torch.float32) in any letter case. Throws InputError with the nearest name.
DType parse_dtype(std::string_view name);
/// The same, but refuses those that only single inputs and outputs can have.
DType parse_cell_dtype(std::string_view name);

}  // namespace fleet
