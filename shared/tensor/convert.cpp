#include "shared/tensor/convert.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "shared/base/vectorized.hpp"

namespace fleet {
namespace {

/// A binary floating-point format narrower than float.
template <typename Bits, int ExponentBits, int FractionBits, bool HasInfinity>
struct Minifloat {
  using Stored = Bits;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr std::uint64_t kSign = 1U << (ExponentBits + FractionBits);
  static constexpr std::uint64_t kNan = kSign - 1;
  static constexpr std::uint64_t kOverflow = HasInfinity ? kSign - (1U << FractionBits) : kNan;
  static constexpr int kDroppedBits = 52 - FractionBits;
  static constexpr std::uint64_t kRebias = std::uint64_t{1023 - kBias} << 52U;
  static constexpr double kSmallestNormal = std::bit_cast<double>(kRebias + (std::uint64_t{1} << 52U));
  static constexpr double kSubnormalStep = kSmallestNormal / (1U << FractionBits);

  /// Through float and without a branch, so that many are decoded at once.
  static float decode(Bits bits) {
    constexpr std::uint32_t kShift = 23 - FractionBits;
    const auto sign = static_cast<std::uint32_t>(bits / kSign) << 31U;
    const auto magnitude = static_cast<std::uint32_t>(bits & kNan);
    if constexpr (ExponentBits == 8) return std::bit_cast<float>(std::uint32_t{bits} << kShift);
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(magnitude)) *
                                                        static_cast<float>(kSubnormalStep));
    std::uint32_t value =
        magnitude < (1U << FractionBits) ? subnormal : (magnitude << kShift) + (std::uint32_t{127 - kBias} << 23U);
    if (magnitude >= kOverflow) value |= 0x7F80'0000U;  // With its fraction's bits, that is NaN.
    return std::bit_cast<float>(sign | value);
  }

  static Bits encode(double value) {
    const double size = std::fabs(value);
    const auto raw = std::bit_cast<std::uint64_t>(size);
    const std::uint64_t half_to_even = (std::uint64_t{1} << (kDroppedBits - 1)) - 1 + ((raw >> kDroppedBits) & 1U);
    std::uint64_t magnitude = std::min((raw - kRebias + half_to_even) >> kDroppedBits, kOverflow);
    if (size < kSmallestNormal) magnitude = static_cast<std::uint64_t>(std::nearbyint(size / kSubnormalStep));
    if (std::isnan(value)) magnitude = kNan;
    return static_cast<Bits>(magnitude | ((std::bit_cast<std::uint64_t>(value) >> 63U) * kSign));
  }
};

template <typename T>
struct Native {
  using Stored = T;

  static T decode(T value) { return value; }

  template <typename Real>
  static T encode(Real value) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::is_integer) {
      if (std::isnan(value)) return 0;
      if (value <= static_cast<Real>(Limits::lowest())) return Limits::lowest();
      if (value >= static_cast<Real>(Limits::max())) return Limits::max();
      return static_cast<T>(std::nearbyint(value));
    } else {
      return static_cast<T>(value);
    }
  }
};

struct Boolean {
  using Stored = std::uint8_t;

  static double decode(Stored byte) { return byte != 0 ? 1 : 0; }
  static Stored encode(double value) { return value != 0 ? 1 : 0; }
};

template <typename Visit>
void with_codec(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float64: return visit(Native<double>{});
    case DType::float32: return visit(Native<float>{});
    case DType::float16: return visit(Minifloat<std::uint16_t, 5, 10, true>{});
    case DType::bfloat16: return visit(Minifloat<std::uint16_t, 8, 7, true>{});
    case DType::float8_e4m3fn: return visit(Minifloat<std::uint8_t, 4, 3, false>{});
    case DType::float8_e5m2: return visit(Minifloat<std::uint8_t, 5, 2, true>{});
    case DType::int64: return visit(Native<std::int64_t>{});
    case DType::int32: return visit(Native<std::int32_t>{});
    case DType::int16: return visit(Native<std::int16_t>{});
    case DType::int8: return visit(Native<std::int8_t>{});
    case DType::uint64: return visit(Native<std::uint64_t>{});
    case DType::uint32: return visit(Native<std::uint32_t>{});
    case DType::uint16: return visit(Native<std::uint16_t>{});
    case DType::uint8: return visit(Native<std::uint8_t>{});
    case DType::boolean: return visit(Boolean{});
  }
}

template <typename Real>
void load_as(const TensorView& tensor, std::size_t first, std::span<Real> values) {
  with_codec(tensor.dtype, [&]<typename Codec>(Codec) {
    const auto* stored = reinterpret_cast<const typename Codec::Stored*>(tensor.data) + first;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Real>(Codec::decode(stored[i]));
  });
}

template <typename Real>
void store_from(std::span<const Real> values, const TensorView& tensor, std::size_t first) {
  with_codec(tensor.dtype, [&]<typename Codec>(Codec) {
    auto* stored = reinterpret_cast<typename Codec::Stored*>(tensor.data) + first;
    for (std::size_t i = 0; i < values.size(); ++i) stored[i] = Codec::encode(values[i]);
  });
}

}  // namespace

FLEET_VECTORIZED void load(const TensorView& tensor, std::size_t first, std::span<double> values) {
  load_as(tensor, first, values);
}

void store(std::span<const double> values, const TensorView& tensor, std::size_t first) {
  store_from(values, tensor, first);
}

void convert(const TensorView& from, const TensorView& to) {
  const std::size_t count = from.size();
  if (from.dtype == to.dtype) {
    std::copy_n(from.data, from.bytes(), to.data);
  } else if (!is_floating(from.dtype) && traits(from.dtype).bytes == 8) {
    for (std::size_t i = 0; i < count; ++i) {
      const long double exact = element_at(from, i);
      store_from(std::span(&exact, 1), to, i);
    }
  } else {
    for_each_block(count, [&](std::size_t first, std::span<double> block) {
      load(from, first, block);
      store(block, to, first);
    });
  }
}

double round_to(DType dtype, double value) {
  with_codec(dtype, [&]<typename Codec>(Codec) { value = static_cast<double>(Codec::decode(Codec::encode(value))); });
  return value;
}

long double element_at(const TensorView& tensor, std::size_t offset) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "long double must hold every 64-bit integer");
  long double value = 0;
  load_as(tensor, offset, std::span(&value, 1));
  return value;
}

std::string format_element(const TensorView& tensor, std::size_t offset) {
  const long double value = element_at(tensor, offset);
  if (std::isnan(value)) return "nan";
  if (tensor.dtype == DType::boolean) return value != 0 ? "true" : "false";
  if (!is_floating(tensor.dtype)) return fmt::format("{:.0f}", value);
  if (tensor.dtype == DType::float64) return fmt::format("{}", static_cast<double>(value));
  return fmt::format("{}", static_cast<float>(value));
}

}  // namespace fleet
