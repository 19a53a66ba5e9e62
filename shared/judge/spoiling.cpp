#include "shared/judge/spoiling.hpp"

#include <cmath>
#include <functional>

#include "shared/tensor/convert.hpp"

namespace fleet {

Tensors spoil(const TensorView& output, TensorStore& room) {
  const std::vector<double> values = values_of(output);
  if (values.empty()) return {};
  const double least = std::min(std::ranges::min(values), 0.0);
  const double most = std::max(std::ranges::max(values), output.dtype == DType::boolean ? 1.0 : 0.0);
  const double limit = traits(output.dtype).highest;
  const std::array<std::function<double(double)>, 2> changes{[](double /*value*/) { return 0.0; },
                                                             [&](double value) {
                                                               if (is_floating(output.dtype))
                                                                 return std::clamp((2 * value) + 1, -limit, limit);
                                                               return value < most ? value + 1 : least;
                                                             }};
  Tensors spoilt;
  for (const auto& change : changes) {
    std::vector<double> changed(values.size());
    std::ranges::transform(values, changed.begin(), change);
    if (changed != values)
      store(changed, spoilt.emplace_back(room.allocate(output.name, output.dtype, output.shape)), 0);
  }
  return spoilt;
}

}  // namespace fleet
