#include "shared/cases/values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "shared/cases/random.hpp"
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

void fill_normal(Random random, const TensorView& tensor) {
  static const Quantiles quantiles = normal_quantiles();
  generate(tensor, [&](std::size_t) {
    const std::uint64_t bits = random.next();
    const std::size_t at = bits % kQuantiles;
    const double fraction = static_cast<double>(static_cast<std::int64_t>(bits >> 11U)) * 0x1p-53;
    return quantiles[at] + (fraction * (quantiles[at + 1] - quantiles[at]));
  });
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

}  // namespace

void fill_input(const InputSpec& input, const Case& which, const TensorView& tensor) {
  const Random random(which.seed, input.name);
  if (input.fill == Fill::causal) {
    fill_causal(tensor);
  } else if (input.fill != Fill::random) {
    generate(tensor, [&](std::size_t) { return input.fill == Fill::ones ? 1.0 : 0.0; });
  } else if (!input.range.empty()) {
    fill_between(range_of(input, which.dims), random, tensor);
  } else if (is_floating(tensor.dtype)) {
    fill_normal(random, tensor);
  } else {
    fill_between({-10, 10}, random, tensor);
  }
}

}  // namespace fleet
