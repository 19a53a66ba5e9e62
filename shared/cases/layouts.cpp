#include "shared/cases/layouts.hpp"

#include <algorithm>
#include <numeric>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Leaves a tensor of any dtype as aligned as its buffer.
constexpr std::int64_t kAlignedStart = 256;
constexpr std::int64_t kPastInt32 = (std::int64_t{1} << 31U) + 4096;

/// The axes from the outermost in memory to the innermost.
std::vector<std::size_t> order_axes(Layout layout, std::size_t rank) {
  std::vector<std::size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (layout == Layout::transposed) std::swap(order[rank - 1], order[rank - 2]);
  if (layout == Layout::channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// The last index of an axis lies past 2³¹ elements, while its stride stays below that.
void spread(const Shape& shape, Shape& strides) {
  const auto axis = std::ranges::find_if(shape, [](std::int64_t extent) { return extent >= 3; });
  if (axis == shape.end()) return;
  std::int64_t& stride = strides[static_cast<std::size_t>(axis - shape.begin())];
  const std::int64_t step = *axis * stride;
  // Outer axes, of 2 at most, step within the gap.
  stride = std::max(((kPastInt32 / (*axis - 1)) + kAlignedStart) / kAlignedStart * kAlignedStart,
                    step * (std::int64_t{1} << (axis - shape.begin())));
}

}  // namespace

bool can_have(Layout layout, std::size_t rank) {
  if (layout == Layout::channels_last) return rank >= 4;
  if (layout == Layout::transposed || layout == Layout::sliced || layout == Layout::broadcast) return rank >= 2;
  return rank >= 1;
}

Layout layout_of(const CaseSpace& space, const Case& which, const std::string& input, std::size_t rank) {
  if (!can_have(which.layout, rank) || (!which.input.empty() && which.input != input) || is_state(input))
    return Layout::contiguous;
  if (which.layout != Layout::broadcast) return which.layout;
  // Its rows must be equal, which only the generator can see to.
  const auto declared = std::ranges::find(space.inputs, input, &InputSpec::name);
  const bool is_free =
      !space.make_inputs && declared != space.inputs.end() && declared->fill == Fill::random && !declared->in_place;
  return is_free ? Layout::broadcast : Layout::contiguous;
}

Arrangement arrange(Layout layout, const Shape& shape, std::uint32_t seed) {
  Arrangement place{Shape(shape.size())};
  std::int64_t stride = layout == Layout::strided ? 2 : 1;
  const std::vector<std::size_t> order = order_axes(layout, shape.size());
  for (std::size_t i = order.size(); i-- > 0;) {
    place.strides[order[i]] = stride;
    const bool is_half_row = layout == Layout::sliced && i + 1 == order.size();
    stride *= std::max<std::int64_t>(shape[order[i]], 1) * (is_half_row ? 2 : 1);
  }
  if (layout == Layout::broadcast) place.strides.front() = 0;
  if (layout == Layout::vast) spread(shape, place.strides);
  if (layout == Layout::offset) place.start = kAlignedStart;
  if (layout == Layout::misaligned) place.start = seed % 2 == 0 ? 1 : 3;
  place.span = place.start + 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) place.span += (shape[axis] - 1) * place.strides[axis];
  if (element_count(shape) == 0) place.span = place.start;
  return place;
}

}  // namespace fleet
