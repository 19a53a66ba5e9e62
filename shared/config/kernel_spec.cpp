#include "shared/config/kernel_spec.hpp"

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(ArtifactChecks, max_registers, max_spills, max_local_memory, required_patterns, forbidden_patterns);
FLEET_DEFINE_JSON(KernelSource, vendor, path, language, flags, checks);
FLEET_DEFINE_JSON(OutputSpec, name, shape, dtype, zeroed, in_place);
FLEET_DEFINE_JSON(ArgumentSpec, text, dtype, in_cell_dtype);
FLEET_DEFINE_JSON(TensorMapSpec, name, base, global_shape, global_strides, box_shape, element_strides, dtype, element,
                  swizzle, interleave, fills_nan, lower_corner, upper_corner, wide);
FLEET_DEFINE_JSON(KernelSpec, sources, entry, include_dirs, buildtime, runtime, outputs, arguments, grid, block,
                  cluster, shared_memory, tensor_maps);

std::vector<Api> KernelSource::apis() const {
  if (language == Language::cuda || language == Language::hip) return {vendor == Vendor::nvidia ? Api::cuda : Api::hip};
  return vendor == Vendor::intel ? std::vector{Api::level_zero, Api::opencl} : std::vector{Api::opencl};
}

const KernelSource* KernelSpec::source_for(Vendor vendor) const {
  const auto found = std::ranges::find(sources, vendor, &KernelSource::vendor);
  return found != sources.end() ? &*found : nullptr;
}

}  // namespace fleet
