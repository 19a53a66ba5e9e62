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
  int64,
  int32,
  int16,
  int8,
  uint64,
  uint32,
  uint16,
  uint8,
  boolean,
};

Strings enum_names(DType /*tag*/);

/// Of a float. Only `ieee` has infinity. NaN is all ones in `fn`, and takes the place of -0 in `fnuz`.
enum class Encoding : std::uint8_t { none, ieee, fn, fnuz };

/// A type's name, and a line that it needs. Where a language lacks the type, its bits come as an integer.
using CType = std::array<std::string_view, 2>;

struct DTypeTraits {
  std::string name;
  Strings aliases;
  /// In CUDA, HIP and OpenCL, or one for all.
  std::vector<CType> c_types;
  Encoding encoding = Encoding::none;
  std::size_t bytes = 0;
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
inline bool is_float8(DType dtype) {
  return is_floating(dtype) && traits(dtype).bytes == 1;
}

/// Takes aliases (bf16, half, torch.float32) in any letter case. Throws InputError with the nearest name.
DType parse_dtype(std::string_view name);

}  // namespace fleet
