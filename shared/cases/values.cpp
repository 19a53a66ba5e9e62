#include "shared/cases/values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <numbers>

#include "shared/base/random.hpp"
#include "shared/cases/structures.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::size_t kQuantiles = 2048;
using Quantiles = std::array<double, kQuantiles + 1>;

/// Quantiles of the normal distribution, found by bisection on a grid so coarse that the last bits of any one
/// math library cannot move them.
Quantiles normal_quantiles() {
  Quantiles quantiles{};
  for (std::size_t i = 0; i <= kQuantiles; ++i) {
    double x = -4;
    for (int halvings = 0; halvings < 18; ++halvings) {
      const double next = x + std::ldexp(4.0, -halvings);
      if (std::erfc(-next / std::numbers::sqrt2) / 2 <= static_cast<double>(i) / kQuantiles) x = next;
    }
    quantiles.at(i) = x;
  }
  return quantiles;
}

template <typename Next>
void generate(const TensorView& tensor, Next next) {
  for_each_block(tensor.size(), [&](std::size_t first, std::span<double> block) {
    for (std::size_t i = 0; i < block.size(); ++i) block[i] = next(first + i);
    store(block, tensor, first);
  });
}

template <typename Shaping>
void fill_from_normal(Random random, const TensorView& tensor, Shaping shape) {
  static const Quantiles quantiles = normal_quantiles();
  generate(tensor, [&](std::size_t) {
    const std::uint64_t bits = random.next();
    const std::size_t at = bits % kQuantiles;
    const double fraction = static_cast<double>(static_cast<std::int64_t>(bits >> 11U)) * 0x1p-53;
    return shape(quantiles[at] + (fraction * (quantiles[at + 1] - quantiles[at])));
  });
}

/// How far a dtype's values may go, so that its squares stay finite and a spread still spans many of its steps.
struct Reach {
  double cluster_mean;
  double cluster_deviation;
  double negative_mean;
  int wide_exponent;
  int tiny_exponent;
  /// Its squares need not stay finite: a sound kernel forms them in float32.
  double large_deviation;
};

Reach reach_of(DType dtype) {
  switch (dtype) {
    case DType::float64: return {1e6, 0.01, -800, 8, -20, 2048};
    case DType::float32: return {100, 0.01, -200, 8, -20, 2048};
    case DType::float16: return {4, 0.125, -8, 5, -7, 2048};
    case DType::bfloat16: return {4, 0.5, -8, 8, -20, 2048};
    default: return {4, 1, -6, 3, -3, std::min(96.0, traits(dtype).highest / 4)};
  }
}

/// A few of each, since one NaN hides all else in its row.
void sprinkle_special_values(Random random, const TensorView& tensor) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::array special{std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, 0.0, -0.0,
                           traits(tensor.dtype).smallest_positive};
  for (std::size_t i = 0; i < std::min(2 * special.size(), tensor.size()); ++i)
    store(std::span(&special.at(i % special.size()), 1), tensor, random.next() % tensor.size());
}

/// One row in four, the second among them, and in a longer row, one block in four.
void punch_holes(Random random, const TensorView& tensor) {
  constexpr std::size_t kBlock = 128;
  constexpr std::size_t kSmallBlock = 32;
  if (tensor.size() == 0) return;
  const auto width = static_cast<std::size_t>(tensor.shape.empty() ? 1 : tensor.shape.back());
  const std::size_t block = width > kBlock ? kBlock : kSmallBlock;
  const std::size_t item = traits(tensor.dtype).bytes;
  const auto is_hole = [&](std::size_t place) { return place == 1 || random.next() % 4 == 0; };
  for (std::size_t row = 0; row < tensor.size() / width; ++row) {
    const bool is_empty = tensor.size() > width && is_hole(row);
    for (std::size_t first = 0; first < width; first += block) {
      if (is_empty || (width > block && is_hole(row + (first / block))))
        std::memset(tensor.data + (((row * width) + first) * item), 0, std::min(block, width - first) * item);
    }
  }
}

void fill_floats(ValueKind kind, Random random, const TensorView& tensor, bool is_second) {
  const Reach reach = reach_of(tensor.dtype);
  Random other(Random(random).next(), "scales");
  const auto fill = [&](auto shape) { fill_from_normal(random, tensor, shape); };
  switch (kind) {
    case ValueKind::shifted: return fill([](double x) { return 3 + x; });
    case ValueKind::clustered:
      return fill([&](double x) { return reach.cluster_mean + (reach.cluster_deviation * x); });
    case ValueKind::negative: return fill([&](double x) { return reach.negative_mean + x; });
    case ValueKind::wide:
      return fill([&](double x) {
        return std::ldexp(x, static_cast<int>(other.between(-reach.wide_exponent, reach.wide_exponent)));
      });
    case ValueKind::tiny: return fill([&](double x) { return std::ldexp(x, reach.tiny_exponent); });
    // These two add up exactly, whereas equal terms that must be rounded all err to one side.
    case ValueKind::ties:
      return fill([](double x) { return std::copysign(std::min(std::ceil(2 * std::fabs(x)), 4.0) / 2, x); });
    case ValueKind::constant: return generate(tensor, [](std::size_t) { return 0.75; });
    case ValueKind::large: return fill([&](double x) { return reach.large_deviation * x; });
    case ValueKind::opposite: return fill([&](double x) { return (is_second ? 1 : -1) * (reach.negative_mean + x); });
    case ValueKind::zeros: return generate(tensor, [](std::size_t) { return 0.0; });
    default: break;
  }
  fill([](double x) { return x; });
  if (kind == ValueKind::holes) punch_holes(other, tensor);
  if (kind == ValueKind::special) sprinkle_special_values(other, tensor);
}

/// The dtype's nearest value to `bound` that does not lie beyond it, looking in `direction`.
double inside(DType dtype, double bound, double direction) {
  const DTypeTraits& limits = traits(dtype);
  const double exact = std::max(limits.lowest, std::min(bound, limits.highest));
  const double rounded = round_to(dtype, exact);
  if ((rounded - exact) * direction >= 0) return rounded;
  const double gap = std::max(limits.smallest_positive, std::ldexp(limits.epsilon, std::ilogb(exact)));
  return rounded + (direction * gap);
}

void fill_between(std::pair<double, double> range, Random random, const TensorView& tensor) {
  const double least = inside(tensor.dtype, range.first, 1);
  const double most = inside(tensor.dtype, range.second, -1);
  if (least > most || least > range.second || most < range.first) {
    throw InputError(fmt::format("input '{}': {} has no value in the range [{}, {}]", tensor.name,
                                 name_of(tensor.dtype), range.first, range.second));
  }
  const bool whole = !is_floating(tensor.dtype);
  generate(tensor, [&](std::size_t) {
    const double u = random.uniform();
    const double value = whole ? least + std::floor(u * (most - least + 1)) : (least * (1 - u)) + (most * u);
    return std::clamp(value, least, most);
  });
}

/// Ones on and below the diagonal of the last two dims, so that no row is empty.
void fill_causal(const TensorView& tensor) {
  const auto columns = static_cast<std::size_t>(tensor.shape.back());
  const auto rows = static_cast<std::size_t>(tensor.shape[tensor.shape.size() - 2]);
  generate(tensor, [&](std::size_t i) { return i % columns <= i / columns % rows ? 1.0 : 0.0; });
}

/// Every code is as likely as any other. A scale stays near 1, so that none drowns the rest.
void fill_codes(Random random, const TensorView& tensor) {
  for (std::byte& code : std::span(tensor.data, tensor.size()))
    code = static_cast<std::byte>(is_packed(tensor.dtype) ? random.between(0, 15) : random.between(124, 130));
}

}  // namespace

void fill_input(const InputSpec& input, const Case& which, const TensorView& tensor, bool is_second) {
  const Random random(which.seed, input.name);
  if (input.fill == Fill::causal) {
    fill_causal(tensor);
  } else if (is_structured(input.fill)) {
    fill_structure(input, which, tensor);
  } else if (input.fill == Fill::output) {
    // What the op leaves unwritten is then NaN, or an integer that it is unlikely to mean.
    generate(tensor, [&](std::size_t) { return is_floating(tensor.dtype) ? NAN : 91.0; });
  } else if (input.fill != Fill::random) {
    generate(tensor, [&](std::size_t) { return input.fill == Fill::ones ? 1.0 : 0.0; });
  } else if (!input.range.empty()) {
    fill_between(range_of(input, which.dims), random, tensor);
  } else if (is_code(tensor.dtype)) {
    fill_codes(random, tensor);
  } else if (is_floating(tensor.dtype)) {
    const bool is_spared = which.values == ValueKind::zeros && which.layout == Layout::contiguous &&
                           !which.input.empty() && which.input != input.name;
    fill_floats(is_spared ? ValueKind::normal : which.values, random, tensor, is_second);
  } else {
    fill_between({-10, 10}, random, tensor);
  }
}

}  // namespace fleet
