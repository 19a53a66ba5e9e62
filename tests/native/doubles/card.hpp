#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// What the doubles of HIP and Level Zero share: a card that runs the conformance kernels on the host.

namespace fleet::doubles {

using Sizes = std::array<std::uint32_t, 3>;

struct Call {
  Sizes grid{};
  Sizes block{};
  std::size_t shared_memory = 0;
  /// The bytes of each.
  std::vector<std::string> arguments;
};

struct Kernel {
  /// The bytes of each, without OpenCL's parameter for local memory.
  std::vector<std::size_t> parameters;
  bool takes_shared_memory = false;
  /// Throws std::out_of_range for an access outside its buffers.
  void (*run)(const Call&) = nullptr;
};

/// Null for a name that tests/native/conformance lacks.
const Kernel* find_kernel(const std::string& name);

/// Nothing that is queued happens before finish(), so a caller that does not wait gets wrong results.
class Card {
 public:
  void* allocate(std::size_t bytes);
  bool release(const void* buffer);
  bool holds(const void* start, std::size_t bytes) const;

  /// Filling twice `cache_bytes` leaves the cache cold. That is the last level, of which a runtime need not tell.
  void fill(void* to, int value, std::size_t bytes, std::size_t cache_bytes);
  void enqueue(std::function<void()> work) { queue_.push_back(std::move(work)); }
  void launch(const Kernel& kernel, const Call& call);
  /// False once a kernel has faulted.
  bool finish();
  bool has_faulted() const { return has_faulted_; }
  /// Moves only while a kernel runs, by a microsecond for each block, or half of that while the cache is warm.
  std::uint64_t nanoseconds() const { return nanoseconds_; }

 private:
  std::map<const std::byte*, std::vector<std::byte>> buffers_;
  bool is_warm_ = false;
  std::vector<std::function<void()>> queue_;
  std::uint64_t nanoseconds_ = 0;
  bool has_faulted_ = false;
};

Card& card();

/// A runtime keeps its device's file open from its start. Most tests make none, and go without.
void open_node(const char* path);

/// The numbers below `count` that a variable lists, up to the first that is none; all of them if it is unset.
std::vector<std::size_t> visible_by(const char* variable, std::size_t count);

}  // namespace fleet::doubles
