#include "shared/tensor/dtype.hpp"

#include <limits>
#include <map>

namespace fleet {
namespace {

template <typename T>
constexpr DTypeTraits native() {
  using Limits = std::numeric_limits<T>;
  return {sizeof(T), static_cast<double>(Limits::epsilon()),
          Limits::is_integer ? 1.0 : static_cast<double>(Limits::denorm_min()), static_cast<double>(Limits::lowest()),
          static_cast<double>(Limits::max())};
}

constexpr std::array<DTypeTraits, enum_names(DType{}).size()> kTraits{{
    native<double>(),
    native<float>(),
    {2, 0x1p-10, 0x1p-24, -65504, 65504},
    {2, 0x1p-7, 0x1p-133, -0x1.FEp127, 0x1.FEp127},
    {1, 0x1p-3, 0x1p-9, -448, 448},
    {1, 0x1p-2, 0x1p-16, -57344, 57344},
    native<std::int64_t>(),
    native<std::int32_t>(),
    native<std::int16_t>(),
    native<std::int8_t>(),
    native<std::uint64_t>(),
    native<std::uint32_t>(),
    native<std::uint16_t>(),
    native<std::uint8_t>(),
    native<bool>(),
}};

}  // namespace

const DTypeTraits& traits(DType dtype) {
  return kTraits.at(static_cast<std::size_t>(dtype));
}

DType parse_dtype(std::string_view name) {
  using enum DType;
  static const std::map<std::string, DType, std::less<>> aliases{
      {"f64", float64},
      {"fp64", float64},
      {"double", float64},
      {"f32", float32},
      {"fp32", float32},
      {"float", float32},
      {"f16", float16},
      {"fp16", float16},
      {"half", float16},
      {"bf16", bfloat16},
      {"e4m3", float8_e4m3fn},
      {"e4m3fn", float8_e4m3fn},
      {"fp8_e4m3", float8_e4m3fn},
      {"fp8_e4m3fn", float8_e4m3fn},
      {"f8e4m3", float8_e4m3fn},
      {"float8_e4m3", float8_e4m3fn},
      {"e5m2", float8_e5m2},
      {"fp8_e5m2", float8_e5m2},
      {"f8e5m2", float8_e5m2},
      {"i64", int64},
      {"long", int64},
      {"i32", int32},
      {"i16", int16},
      {"i8", int8},
      {"u64", uint64},
      {"u32", uint32},
      {"u16", uint16},
      {"u8", uint8},
      {"boolean", boolean},
  };
  std::string_view bare = trim(name);
  for (const std::string_view prefix : {"torch.", "numpy.", "np.", "jnp.", "tf."}) {
    if (lower(bare).starts_with(prefix)) bare.remove_prefix(prefix.size());
  }
  if (const auto alias = aliases.find(lower(bare)); alias != aliases.end()) return alias->second;
  return parse_name<DType>("dtype", bare);
}

}  // namespace fleet
