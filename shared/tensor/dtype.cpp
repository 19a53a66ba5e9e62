#include "shared/tensor/dtype.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fleet {
namespace {

DTypeTraits floating(const char* name, Strings aliases, int exponent_bits, int fraction_bits, Encoding encoding,
                     std::vector<CType> c_types) {
  DTypeTraits row{name, std::move(aliases), std::move(c_types), encoding};
  row.bytes = static_cast<std::size_t>(1 + exponent_bits + fraction_bits) / 8;
  row.fraction_bits = fraction_bits;
  row.bias = (1 << (exponent_bits - 1)) - (encoding == Encoding::fnuz ? 0 : 1);
  row.in_numpy = row.bytes > 2 || fraction_bits == 10;  // Its narrowest float is IEEE's half.
  row.epsilon = std::ldexp(1, -fraction_bits);
  row.smallest_positive = std::ldexp(row.epsilon, 1 - row.bias);
  const int top_exponent = (1 << exponent_bits) - (encoding == Encoding::ieee ? 2 : 1) - row.bias;
  row.highest = std::ldexp(2 - (row.epsilon * (encoding == Encoding::fn ? 2 : 1)), top_exponent);
  row.lowest = -row.highest;
  return row;
}

template <typename T, typename Limits = std::numeric_limits<T>>
DTypeTraits integer(const char* name, Strings aliases, std::vector<CType> c_types) {
  DTypeTraits row{name, std::move(aliases), std::move(c_types), Encoding::none, sizeof(T)};
  row.lowest = static_cast<double>(Limits::lowest());
  row.highest = static_cast<double>(Limits::max());
  return row;
}

}  // namespace

const std::vector<DTypeTraits>& dtype_table() {
  using enum Encoding;
  static const std::vector<DTypeTraits> table{
      floating("float64", {"f64", "fp64", "double"}, 11, 52, ieee, {{"double"}}),
      floating("float32", {"f32", "fp32", "float"}, 8, 23, ieee, {{"float"}}),
      floating("float16", {"f16", "fp16", "half"}, 5, 10, ieee,
               {{"__half", "#include <cuda_fp16.h>"},
                {"__half", "#include <hip/hip_fp16.h>"},
                {"half", "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif"}}),
      floating(
          "bfloat16", {"bf16"}, 8, 7, ieee,
          {{"__nv_bfloat16", "#include <cuda_bf16.h>"}, {"hip_bfloat16", "#include <hip/hip_bfloat16.h>"}, {"ushort"}}),
      floating("float8_e4m3fn", {"e4m3", "e4m3fn", "fp8_e4m3", "fp8_e4m3fn", "f8e4m3", "float8_e4m3"}, 4, 3, fn,
               {{"__nv_fp8_e4m3", "#include <cuda_fp8.h>"}, {"unsigned char"}, {"uchar"}}),
      floating("float8_e5m2", {"e5m2", "fp8_e5m2", "f8e5m2"}, 5, 2, ieee,
               {{"__nv_fp8_e5m2", "#include <cuda_fp8.h>"}, {"unsigned char"}, {"uchar"}}),
      integer<std::int64_t>("int64", {"i64", "long"}, {{"long"}}),
      integer<std::int32_t>("int32", {"i32"}, {{"int"}}),
      integer<std::int16_t>("int16", {"i16"}, {{"short"}}),
      integer<std::int8_t>("int8", {"i8"}, {{"signed char"}}),
      integer<std::uint64_t>("uint64", {"u64"}, {{"unsigned long"}}),
      integer<std::uint32_t>("uint32", {"u32"}, {{"unsigned"}}),
      integer<std::uint16_t>("uint16", {"u16"}, {{"unsigned short"}}),
      integer<std::uint8_t>("uint8", {"u8"}, {{"unsigned char"}}),
      integer<bool>("bool", {"boolean"}, {{"bool"}, {"bool"}, {"uchar"}}),
  };
  return table;
}

Strings enum_names(DType /*tag*/) {
  Strings names;
  for (const DTypeTraits& row : dtype_table()) names.push_back(row.name);
  return names;
}

DType parse_dtype(std::string_view name) {
  std::string_view bare = trim(name);
  for (const std::string_view prefix : {"torch.", "numpy.", "np.", "jnp.", "tf."}) {
    if (lower(bare).starts_with(prefix)) bare.remove_prefix(prefix.size());
  }
  for (const DTypeTraits& row : dtype_table()) {
    if (std::ranges::count(row.aliases, lower(bare)) > 0) return parse_name<DType>("dtype", row.name);
  }
  return parse_name<DType>("dtype", bare);
}

}  // namespace fleet
