#include "agent/devices/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/digest.hpp"

namespace fleet {

std::size_t bytes_to_flush(const Device& device, std::size_t stated) {
  if (!device.is_gpu()) return 0;
  // No runtime of AMD's tells of its Infinity Cache, which has up to 256 MB.
  const std::size_t least = std::size_t{arch_of(device).vendor == Vendor::amd ? 512U : 256U} << 20U;
  return std::max(2 * stated, least);
}

Runtime runtime_of(Api api) {
#ifdef FLEET_HAVE_CUDA
  if (api == Api::cuda) return cuda_runtime();
#endif
#ifdef FLEET_HAVE_HIP
  if (api == Api::hip) return hip_runtime();
#endif
#ifdef FLEET_HAVE_LEVEL_ZERO
  if (api == Api::level_zero) return level_zero_runtime();
#endif
#ifdef FLEET_HAVE_OPENCL
  if (api == Api::opencl) return opencl_runtime();
#endif
  throw std::runtime_error(
      fmt::format("this build left the {} back end out; install its headers and build again", name_of(api)));
}

void check_health(Backend& backend) {
  std::vector<std::byte> sent(std::size_t{1} << 16U);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<std::byte>(i % 251);
  std::vector<std::byte> received(sent.size());
  Buffer first = backend.allocate(sent.size());
  Buffer second = backend.allocate(sent.size());
  backend.upload(first, sent.data(), sent.size());
  backend.copy(second, first, sent.size());
  backend.download(received.data(), second, sent.size());
  backend.release(first);
  backend.release(second);
  if (sent != received) throw RunnerFault(RunnerFault::Kind::machine, "the device's memory failed its self-test");
}

Device describe_gpu(Api api, const std::string& id, const std::string& arch, const std::string& product) {
  Device device = find_arch(arch) ? describe_device(id, arch, storable(product))
                                  : Device{.id = id, .product = fmt::format("{} ({})", storable(product), arch)};
  device.apis = {api};
  return device;
}

std::string format_pci(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::string format_uuid(const void* sixteen_bytes) {
  const std::string hex = to_hex({static_cast<const char*>(sixteen_bytes), 16});
  return fmt::format("{}-{}-{}-{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4), hex.substr(16, 4),
                     hex.substr(20));
}

std::size_t find_visible(const Device& device, const std::vector<Device>& visible) {
  const auto found = std::ranges::find_if(visible, [&](const Device& each) {
    return each.arch == device.arch && (device.pci.empty() || each.pci == device.pci);
  });
  if (found == visible.end())
    throw RunnerFault(RunnerFault::Kind::machine, fmt::format("the runtime does not show {}", device.id));
  return static_cast<std::size_t>(found - visible.begin());
}

Strings encode_arguments(const Launch& launch, const Buffers& buffers) {
  Strings values;
  for (const Argument& argument : launch.arguments) {
    values.push_back(argument.tensor.empty()
                         ? from_hex(argument.value)
                         : std::string(reinterpret_cast<const char*>(&buffers.at(argument.tensor)), sizeof(Buffer)));
  }
  return values;
}

}  // namespace fleet
