#pragma once

#include <map>
#include <memory>
#include <span>

#include "agent/system/runner_fault.hpp"
#include "shared/arch/device.hpp"
#include "shared/cases/launch.hpp"

namespace fleet {

/// An address on the device, or whatever stands for one.
using Buffer = void*;
using Buffers = std::map<std::string, Buffer>;

/// One open device, with one kernel. Each call returns once the device has done it, and throws RunnerFault. What is not
/// released goes with the process, which is disposable.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual void load(std::span<const std::byte> image, const std::string& symbol) = 0;

  // No size is zero.
  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void release(Buffer buffer) = 0;
  virtual void upload(Buffer to, const std::byte* from, std::size_t bytes) = 0;
  virtual void download(std::byte* to, Buffer from, std::size_t bytes) = 0;
  virtual void copy(Buffer to, Buffer from, std::size_t bytes) = 0;
  virtual void fill(Buffer to, std::uint8_t value, std::size_t bytes) = 0;

  /// The grid is not empty.
  virtual void launch(const Launch& launch, const Buffers& buffers) = 0;
  /// Launches a kernel that has run before, and returns its microseconds by the device's own clock.
  virtual double time(const Launch& launch, const Buffers& buffers) = 0;
  /// Later calls of time() use the stream of that number, or the default one, where a back end has several.
  virtual void choose_stream(std::optional<std::size_t> /*number*/) {}
  /// How much must be written to push all else out of a GPU's caches. Zero for a CPU.
  virtual std::size_t flush_bytes() const = 0;
};

/// `stated` is the size of the cache that the device's runtime tells of, which may be far from its last level.
std::size_t bytes_to_flush(const Device& device, std::size_t stated);

/// A vendor's runtime, which is loaded when first used. Both functions throw where it is missing or broken.
struct Runtime {
  /// The devices that the vendor's own variables leave visible. One whose arch the table lacks has an empty `arch`.
  std::vector<Device> (*discover)();
  std::unique_ptr<Backend> (*open)(const Device& device);
};

/// Throws if this build left it out.
Runtime runtime_of(Api api);

Runtime cuda_runtime();
Runtime hip_runtime();
Runtime level_zero_runtime();
Runtime opencl_runtime();

/// Moves a pattern through the device's memory. Throws a fault of the machine if it does not come back whole.
void check_health(Backend& backend);

// For the back ends' own use.

/// With an empty `arch` if the table lacks that one.
Device describe_gpu(Api api, const std::string& id, const std::string& arch, const std::string& product);
std::string format_pci(unsigned domain, unsigned bus, unsigned device, unsigned function);
std::string format_uuid(const void* sixteen_bytes);
/// The place of `device` among `visible`, by its address.
std::size_t find_visible(const Device& device, const std::vector<Device>& visible);
/// The bytes of each argument, as a kernel's parameter holds them. A tensor map's are left to its back end.
Strings encode_arguments(const Launch& launch, const Buffers& buffers);

}  // namespace fleet
