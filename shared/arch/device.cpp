#include "shared/arch/device.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(Device);

Device describe_device(std::string id, const std::string& arch, std::string product) {
  const auto entry = find_arch(arch);
  if (!entry) throw InputError("unknown arch '" + arch + "'");
  Device device{.id = std::move(id), .arch = arch, .product = std::move(product)};
  device.family = entry->families.empty() ? "" : entry->families.front();
  device.card = find_card(arch, device.product);
  device.capabilities = capabilities_of(*entry, device.product);
  return device;
}

Arch arch_of(const Device& device) {
  return find_arch(device.arch).value_or(Arch{.name = device.arch});
}

}  // namespace fleet
