#include "shared/tensor/dtype.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fleet {
namespace {

DTypeTraits floating(const char* name, Strings aliases, int exponent_bits, int fraction_bits, Encoding encoding,
                     std::vector<CType> c_types) {
  DTypeTraits row{name, std::move(aliases), std::move(c_types), encoding};
  row.bits = 1 + static_cast<std::size_t>(exponent_bits + fraction_bits);
  row.bytes = (row.bits + 7) / 8;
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

std::vector<CType> as_byte() {
  return {{"unsigned char"}, {"unsigned char"}, {"uchar"}};
}

DTypeTraits power_of_two(const char* name, Strings aliases) {
  return {name, std::move(aliases), as_byte(), Encoding::exponent, 1, 8, 0, 127, false, 1, 0x1p-127, 0x1p-127, 0x1p127};
}

DTypeTraits nibble(const char* name, Strings aliases, double lowest) {
  return {name, std::move(aliases), as_byte(), Encoding::none, 1, 4, 0, 0, false, 0, 1, lowest, lowest + 15};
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
      floating("float8_e4m3fnuz", {"e4m3fnuz", "fp8_e4m3fnuz"}, 4, 3, fnuz, as_byte()),
      floating("float8_e5m2fnuz", {"e5m2fnuz", "fp8_e5m2fnuz"}, 5, 2, fnuz, as_byte()),
      power_of_two("float8_e8m0fnu", {"e8m0", "ue8m0", "float8_e8m0"}),
      floating("float4_e2m1fn", {"fp4", "e2m1", "float4_e2m1", "float4_e2m1fn_x2"}, 2, 1, finite, as_byte()),
      integer<std::int64_t>("int64", {"i64", "long"}, {{"long"}}),
      integer<std::int32_t>("int32", {"i32"}, {{"int"}}),
      integer<std::int16_t>("int16", {"i16"}, {{"short"}}),
      integer<std::int8_t>("int8", {"i8"}, {{"signed char"}}),
      integer<std::uint64_t>("uint64", {"u64"}, {{"unsigned long"}}),
      integer<std::uint32_t>("uint32", {"u32"}, {{"unsigned"}}),
      integer<std::uint16_t>("uint16", {"u16"}, {{"unsigned short"}}),
      integer<std::uint8_t>("uint8", {"u8"}, {{"unsigned char"}}),
      integer<bool>("bool", {"boolean"}, {{"bool"}, {"bool"}, {"uchar"}}),
      nibble("int4", {"i4"}, -8),
      nibble("uint4", {"u4"}, 0),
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

DType parse_cell_dtype(std::string_view name) {
  const DType dtype = parse_dtype(name);
  if (is_code(dtype))
    throw InputError(name_of(dtype) + " cannot be a cell's dtype; give it to an input, or in output_dtype");
  return dtype;
}

}  // namespace fleet
