#pragma once

#include "shared/cases/expression.hpp"
#include "shared/spec/kernel_spec.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// All that the driver needs to encode one.
struct TensorMap {
  MapElement element = MapElement::uint8;
  Shape global_shape;
  Shape global_strides;
  Shape box_shape;
  Shape element_strides;
  Swizzle swizzle = Swizzle::none;
  Interleave interleave = Interleave::none;
  bool fills_nan = false;
  Shape lower_corner;
  Shape upper_corner;
  bool wide = false;
  FLEET_MEMBERS(element, global_shape, global_strides, box_shape, element_strides, swizzle, interleave, fills_nan,
                lower_corner, upper_corner, wide);
};

bool needs_blackwell(const TensorMapSpec& spec);

/// Throws InputError for whatever the driver would refuse, and for a map that reaches past the end of `base`.
TensorMap resolve_tensor_map(const TensorMapSpec& spec, const DimValues& values, const TensorView& base);

}  // namespace fleet
