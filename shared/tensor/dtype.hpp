#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shared/base/names.hpp"

namespace fleet {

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

constexpr auto enum_names(DType /*tag*/) {
  return std::array{"float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int64", "int32",
                    "int16",   "int8",    "uint64",  "uint32",   "uint16",        "uint8",       "bool"};
}

struct DTypeTraits {
  std::size_t bytes;
  /// The gap between 1 and the next value; 0 for integers and bool.
  double epsilon;
  double smallest_positive;
  double lowest;
  double highest;
};

const DTypeTraits& traits(DType dtype);
inline bool is_floating(DType dtype) {
  return dtype <= DType::float8_e5m2;
}
inline bool is_float8(DType dtype) {
  return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2;
}

/// Takes aliases (bf16, half, torch.float32) in any letter case. Throws InputError with the nearest name.
DType parse_dtype(std::string_view name);

}  // namespace fleet
