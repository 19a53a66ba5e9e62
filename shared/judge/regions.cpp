#include "shared/judge/regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
  bool is_index = false;
};

Slice parse_slice(const std::string& text, const DimValues& dims) {
  std::vector<std::optional<std::int64_t>> parts;
  for (std::size_t from = 0; from <= text.size();) {
    const std::size_t colon = std::min(text.find(':', from), text.size());
    const std::string part(trim(std::string_view(text).substr(from, colon - from)));
    parts.push_back(part.empty() ? std::nullopt : std::optional(evaluate(part, dims)));
    from = colon + 1;
  }
  const bool is_index = parts.size() == 1;
  if (parts.size() > 3 || (is_index && !parts[0]))
    throw InputError(fmt::format("'{}' is neither an index nor a slice such as 0:4", text));
  parts.resize(3);
  if (parts[2] == 0) throw InputError(fmt::format("the slice '{}' has a step of 0", text));
  return {parts[0], parts[1], parts[2].value_or(1), is_index};
}

Shape indices_of(const Slice& slice, std::int64_t extent) {
  const auto from_end = [&](std::int64_t index) { return index < 0 ? index + extent : index; };
  if (slice.is_index) {
    const std::int64_t index = from_end(slice.start.value_or(0));
    if (index < 0 || index >= extent)
      throw InputError(fmt::format("the index {} lies outside an axis of {}", slice.start.value_or(0), extent));
    return {index};
  }
  const std::int64_t back = slice.step < 0 ? 1 : 0;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(from_end(*given), -back, extent - back) : otherwise;
  };
  const std::int64_t stop = bound(slice.stop, back == 1 ? -1 : extent);
  const std::int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  Shape indices;
  for (std::int64_t i = bound(slice.start, back * (extent - 1)); step > 0 ? i < stop : i > stop; i += step)
    indices.push_back(i);
  return indices;
}

}  // namespace

void validate_selection(const Strings& axes, const DimValues& dims) {
  for (const auto& axis : axes) parse_slice(axis, dims);
}

Picked pick(const Strings& axes, const Shape& shape, const DimValues& dims) {
  if (axes.size() > shape.size())
    throw InputError(fmt::format("[{}] has more axes than the shape {}", join(axes), format_shape(shape)));
  Picked picked{.offsets = {0}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Slice slice = axis < axes.size() ? parse_slice(axes[axis], dims) : Slice{};
    const Shape indices = indices_of(slice, shape[axis]);
    if (!slice.is_index) picked.shape.push_back(std::ssize(indices));
    std::vector<std::size_t> deeper;
    for (const std::size_t offset : picked.offsets) {
      for (const std::int64_t index : indices)
        deeper.push_back((offset * static_cast<std::size_t>(shape[axis])) + static_cast<std::size_t>(index));
    }
    picked.offsets = std::move(deeper);
  }
  if (picked.offsets.empty())
    throw InputError(fmt::format("[{}] selects nothing of the shape {}", join(axes), format_shape(shape)));
  return picked;
}

TensorView gather(const TensorView& tensor, const Picked& picked, TensorStore& room) {
  const std::size_t bytes = traits(tensor.dtype).bytes;
  const TensorView gathered = room.allocate(tensor.name, tensor.dtype, picked.shape);
  for (std::size_t i = 0; i < picked.offsets.size(); ++i)
    std::copy_n(tensor.data + (picked.offsets[i] * bytes), bytes, gathered.data + (i * bytes));
  return gathered;
}

}  // namespace fleet
