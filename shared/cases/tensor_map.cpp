#include "shared/cases/tensor_map.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) throw InputError(std::string(rule));
}

void require_within(const Shape& values, const char* field, std::int64_t least, std::int64_t most) {
  const auto is_within_range = [&](std::int64_t value) { return value >= least && value <= most; };
  require(std::ranges::all_of(values, is_within_range),
          fmt::format("'{}' is {}, but must lie from {} to {}", field, format_shape(values), least, most));
}

bool is_padded(MapElement element) {
  return element == MapElement::fp4_padded || element == MapElement::uint6;
}

MapElement choose_element(const TensorMapSpec& spec, DType storage) {
  if (spec.element) {
    const bool is_packed = *spec.element >= MapElement::fp4_packed;
    require(is_packed ? traits(storage).bytes == 1 : storage == DType::float32,
            fmt::format("{} needs {} storage, not {}", name_of(*spec.element), is_packed ? "uint8" : "float32",
                        name_of(storage)));
    return *spec.element;
  }
  // The hardware only moves bits, so these go by their size.
  if (traits(storage).bytes == 1) return MapElement::uint8;
  return storage == DType::int16 ? MapElement::uint16 : parse_name<MapElement>("dtype", name_of(storage));
}

std::int64_t bits_of(MapElement element, DType storage) {
  if (element < MapElement::fp4_packed) return 8 * static_cast<std::int64_t>(traits(storage).bytes);
  return element == MapElement::uint6 ? 6 : 4;
}

void check_global(const TensorMap& map, std::int64_t bits, std::size_t base_bytes) {
  const std::size_t rank = map.global_shape.size();
  const bool needs_three = map.interleave != Interleave::none || !map.lower_corner.empty();
  require(rank >= (needs_three ? 3 : 1) && rank <= 5,
          needs_three ? "an interleaved or im2col map has 3 to 5 dimensions" : "a map has 1 to 5 dimensions");
  require(map.global_strides.size() == rank - 1,
          fmt::format("'global_strides' needs {}: the innermost is implied", count_of(rank - 1, "stride")));
  require(map.element_strides.size() == rank, fmt::format("'element_strides' needs {}", count_of(rank, "stride")));
  require_within(map.global_shape, "global_shape", 1, std::int64_t{1} << 32U);
  require_within(map.global_strides, "global_strides", 0, (std::int64_t{1} << 40U) - 1);
  require_within(map.element_strides, "element_strides", 1, 8);
  const int alignment = map.interleave == Interleave::b32 || is_padded(map.element) ? 32 : 16;
  require(std::ranges::all_of(map.global_strides, [&](std::int64_t stride) { return stride % alignment == 0; }),
          fmt::format("'global_strides' is {}, but each must be a multiple of {} bytes",
                      format_shape(map.global_strides), alignment));
  const int multiple = is_padded(map.element) ? 128 : 1 + static_cast<int>(map.element == MapElement::fp4_packed);
  require(map.global_shape[0] % multiple == 0,
          fmt::format("with {}, the innermost extent must be a multiple of {}", name_of(map.element), multiple));

  double reach = static_cast<double>(map.global_shape[0] * bits) / 8;
  for (std::size_t i = 1; i < rank; ++i)
    reach += static_cast<double>(map.global_shape[i] - 1) * static_cast<double>(map.global_strides[i - 1]);
  require(reach <= static_cast<double>(base_bytes),
          fmt::format("it spans {:.0f} bytes, but its base has {}", reach, base_bytes));
}

void check_corners(const TensorMap& map) {
  const std::size_t corners = map.wide ? 1 : map.global_shape.size() - 2;
  require(map.lower_corner.size() == corners && map.upper_corner.size() == corners,
          fmt::format("each corner needs {}", count_of(corners, "offset")));
  const std::int64_t limit = std::array{32768, 128, 16}.at(corners - 1);
  require_within(map.lower_corner, "lower_corner", -limit, limit - 1);
  require_within(map.upper_corner, "upper_corner", -limit, limit - 1);
  const std::size_t first = map.interleave == Interleave::none ? 1 : 0;
  for (std::size_t i = 0; i < corners; ++i)
    require(map.global_shape[first + i] + map.upper_corner[i] > map.lower_corner[i], "the corners enclose no pixel");
  require(map.box_shape.size() == 2, "an im2col map's 'box_shape' is [channels per pixel, pixels per column]");
  require_within({map.box_shape[0]}, "box_shape[0]", 1, 256);
  require_within({map.box_shape[1]}, "box_shape[1]", 1, 1024);
  require(!map.wide || map.swizzle == Swizzle::b64 || map.swizzle == Swizzle::b128 || map.swizzle == Swizzle::atom32,
          "a wide map needs the swizzle 64B, 128B or 128B_atom_32B");
}

void check_box(const TensorMap& map, std::int64_t bits) {
  if (map.lower_corner.empty()) {
    require(map.box_shape.size() == map.global_shape.size(), "'box_shape' needs as many dimensions as 'global_shape'");
    require_within(map.box_shape, "box_shape", 1, 256);
  } else {
    check_corners(map);
  }
  require(!is_padded(map.element) || map.box_shape[0] == 128,
          fmt::format("with {}, the box's innermost extent must be 128", name_of(map.element)));
  if (map.interleave != Interleave::none) return;
  const std::int64_t inner_bits = map.box_shape[0] * bits;
  require(inner_bits % 128 == 0,
          fmt::format("the box's innermost extent is {} bytes, but must be a multiple of 16", inner_bits / 8));
  const int span = 16 << std::min(static_cast<int>(map.swizzle), 3);
  require(map.swizzle == Swizzle::none || inner_bits / 8 <= span,
          fmt::format("the box's innermost extent is {} bytes, but the swizzle spans {}", inner_bits / 8, span));
}

void check_modes(const TensorMap& map) {
  require(map.interleave != Interleave::b32 || map.swizzle == Swizzle::b32, "the interleave 32B needs the swizzle 32B");
  require(map.element != MapElement::uint6 || map.interleave == Interleave::none, "uint6 cannot be interleaved");
  const bool suits_padding = map.swizzle == Swizzle::none || map.swizzle == Swizzle::b128 ||
                             map.swizzle == Swizzle::atom32 ||
                             (map.swizzle == Swizzle::atom64 && map.element == MapElement::uint6);
  require(!is_padded(map.element) || suits_padding,
          fmt::format("{} cannot take the swizzle {}", name_of(map.element), name_of(map.swizzle)));
  require(!map.fills_nan || (map.element >= MapElement::float16 && map.element < MapElement::fp4_packed),
          fmt::format("fill_mode = \"nan\" needs floats of 16 bits or more, not {}", name_of(map.element)));
}

}  // namespace

bool needs_blackwell(const TensorMapSpec& spec) {
  return spec.wide || spec.element >= MapElement::fp4_packed || spec.swizzle >= Swizzle::atom32;
}

TensorMap resolve_tensor_map(const TensorMapSpec& spec, const DimValues& values, const TensorView& base) {
  try {
    const DType storage = spec.dtype.value_or(base.dtype);
    TensorMap map{choose_element(spec, storage),
                  evaluate_all(spec.global_shape, values),
                  evaluate_all(spec.global_strides, values),
                  evaluate_all(spec.box_shape, values),
                  evaluate_all(spec.element_strides, values),
                  spec.swizzle,
                  spec.interleave,
                  spec.fills_nan,
                  evaluate_all(spec.lower_corner, values),
                  evaluate_all(spec.upper_corner, values),
                  spec.wide};
    check_modes(map);
    check_global(map, bits_of(map.element, storage), base.bytes());
    check_box(map, bits_of(map.element, storage));
    return map;
  } catch (const InputError& error) {
    throw InputError(fmt::format("tensor map '{}': {}", spec.name, error.what()));
  }
}

}  // namespace fleet
