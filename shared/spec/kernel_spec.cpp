#include "shared/spec/kernel_spec.hpp"

#include <algorithm>

namespace fleet {

std::vector<Api> KernelSource::apis() const {
  if (language == Language::cuda || language == Language::hip) return {vendor == Vendor::nvidia ? Api::cuda : Api::hip};
  return vendor == Vendor::intel ? std::vector{Api::level_zero, Api::opencl} : std::vector{Api::opencl};
}

std::optional<Api> KernelSource::api_on(const Device& device) const {
  const auto chosen = std::ranges::find_first_of(device.apis, apis());
  return chosen != device.apis.end() ? std::optional(*chosen) : std::nullopt;
}

const KernelSource* KernelSpec::source_for(Vendor vendor) const {
  const auto found = std::ranges::find(sources, vendor, &KernelSource::vendor);
  return found != sources.end() ? &*found : nullptr;
}

}  // namespace fleet
