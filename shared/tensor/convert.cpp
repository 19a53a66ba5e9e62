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
template <typename Bits>
struct Minifloat {
  using Stored = Bits;
  static constexpr std::uint32_t kSign = 1U << ((8 * sizeof(Bits)) - 1);
  Encoding encoding;
  int fraction_bits;
  int bias;
  double subnormal_step;
  std::uint32_t nan = encoding == Encoding::fnuz ? kSign : kSign - 1;
  std::uint32_t overflow = encoding == Encoding::ieee ? kSign - (1U << fraction_bits) : nan;

  /// Through float and without a branch, so that many are decoded at once.
  float decode(std::uint32_t bits) const {
    if (sizeof(Bits) == 2 && bias == 127) return std::bit_cast<float>(bits << 16U);  // The top half of a float.
    const std::uint32_t magnitude = bits % kSign;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(magnitude)) *
                                                        static_cast<float>(subnormal_step));
    const std::uint32_t normal = (magnitude << (23 - fraction_bits)) + (static_cast<std::uint32_t>(127 - bias) << 23U);
    std::uint32_t value = magnitude < (1U << fraction_bits) ? subnormal : normal;
    if (magnitude >= overflow) value |= 0x7F80'0000U;  // With its fraction's bits, that is NaN.
    if (sizeof(Bits) == 1 && bits == nan) value |= 0x7FC0'0000U;
    return std::bit_cast<float>((bits / kSign << 31U) | value);
  }

  Bits encode(double value) const {
    const auto raw = std::bit_cast<std::uint64_t>(std::fabs(value));
    const int dropped = 52 - fraction_bits;
    const std::uint64_t rebias = static_cast<std::uint64_t>(1023 - bias) << 52U;
    const std::uint64_t half_to_even = (std::uint64_t{1} << (dropped - 1)) - 1 + ((raw >> dropped) & 1U);
    auto magnitude = std::min<std::uint64_t>((raw - rebias + half_to_even) >> dropped, overflow);
    if (raw >> 52U <= rebias >> 52U) magnitude = std::llrint(std::fabs(value) / subnormal_step);
    if (std::isnan(value)) magnitude = nan;
    if (sizeof(Bits) == 1 && encoding == Encoding::fnuz && magnitude == 0) return 0;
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

/// In the low half of its byte.
struct IntegerNibble {
  using Stored = std::uint8_t;
  int lowest;

  double decode(Stored bits) const { return static_cast<int>(static_cast<unsigned>(bits - lowest) % 16) + lowest; }
  Stored encode(double value) const {
    return static_cast<Stored>(std::clamp<int>(Native<int>::encode(value), lowest, lowest + 15) + 16) % 16;
  }
};

/// E2M1, in the low half of its byte. It saturates, as the hardware does.
struct FloatNibble {
  using Stored = std::uint8_t;
  static constexpr std::array kMagnitudes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};

  static double decode(Stored bits) { return (bits % 16 < 8 ? 1 : -1) * kMagnitudes.at(bits % 8); }
  static Stored encode(double value) {
    Stored code = 0;
    for (; code < 7; ++code) {
      const double middle = (kMagnitudes.at(code) + kMagnitudes.at(code + 1)) / 2;
      if (!(std::fabs(value) > middle) && (std::fabs(value) != middle || code % 2 == 0)) break;
    }
    return code + (std::signbit(value) ? 8 : 0);
  }
};

struct PowerOfTwo {
  using Stored = std::uint8_t;

  static double decode(Stored bits) { return bits == 255 ? NAN : std::ldexp(1, bits - 127); }
  static Stored encode(double value) {
    if (!std::isfinite(value)) return 255;
    return static_cast<Stored>(std::clamp(std::ilogb(value / 0.75), -127, 128) + 127);
  }
};

template <typename Visit>
void with_codec(DType dtype, Visit visit) {
  if (dtype == DType::float64) return visit(Native<double>{});
  if (dtype == DType::float32) return visit(Native<float>{});
  if (dtype == DType::boolean) return visit(Boolean{});
  const DTypeTraits& row = traits(dtype);
  if (row.encoding == Encoding::exponent) return visit(PowerOfTwo{});
  if (row.encoding == Encoding::finite) return visit(FloatNibble{});
  if (is_packed(dtype)) return visit(IntegerNibble{static_cast<int>(row.lowest)});
  const auto visit_sized = [&]<typename Bits>(Bits) {
    if constexpr (sizeof(Bits) <= 2) {
      if (is_floating(dtype))
        return visit(Minifloat<Bits>{row.encoding, row.fraction_bits, row.bias, row.smallest_positive});
    }
    return row.lowest < 0 ? visit(Native<std::make_signed_t<Bits>>{}) : visit(Native<Bits>{});
  };
  if (row.bytes == 1) return visit_sized(std::uint8_t{});
  if (row.bytes == 2) return visit_sized(std::uint16_t{});
  return row.bytes == 4 ? visit_sized(std::uint32_t{}) : visit_sized(std::uint64_t{});
}

template <typename Real>
void load_as(const TensorView& tensor, std::size_t first, std::span<Real> values) {
  with_codec(tensor.dtype, [&]<typename Codec>(Codec codec) {
    const auto* stored = reinterpret_cast<const typename Codec::Stored*>(tensor.data) + first;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Real>(codec.decode(stored[i]));
  });
}

template <typename Real>
void store_from(std::span<const Real> values, const TensorView& tensor, std::size_t first) {
  with_codec(tensor.dtype, [&]<typename Codec>(Codec codec) {
    auto* stored = reinterpret_cast<typename Codec::Stored*>(tensor.data) + first;
    for (std::size_t i = 0; i < values.size(); ++i) stored[i] = codec.encode(values[i]);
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

std::vector<double> values_of(const TensorView& tensor) {
  std::vector<double> values(tensor.size());
  load(tensor, 0, values);
  return values;
}

double round_to(DType dtype, double value) {
  with_codec(dtype,
             [&]<typename Codec>(Codec codec) { value = static_cast<double>(codec.decode(codec.encode(value))); });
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
