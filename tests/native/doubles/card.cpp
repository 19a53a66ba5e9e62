#include "tests/native/doubles/card.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace fleet::doubles {
namespace {

template <typename T>
T value_of(const Call& call, std::size_t index) {
  T value{};
  std::memcpy(static_cast<void*>(&value), call.arguments.at(index).data(), sizeof(T));
  return value;
}

template <typename T>
T& element(const Call& call, std::size_t argument, std::size_t index) {
  T* place = value_of<T*>(call, argument) + index;
  if (!card().holds(place, sizeof(T))) throw std::out_of_range("not the device's memory");
  return *place;
}

std::size_t threads_along(const Call& call, std::size_t axis) {
  return std::size_t{call.grid.at(axis)} * call.block.at(axis);
}

void axpy(const Call& call) {
  for (std::size_t i = 0; i < std::min<std::size_t>(threads_along(call, 0), value_of<std::uint32_t>(call, 3)); ++i)
    element<float>(call, 2, i) = (value_of<float>(call, 4) * element<float>(call, 0, i)) + element<float>(call, 1, i);
}

void mixed(const Call& call) {
  const std::array<std::int64_t, 4> values{value_of<std::int8_t>(call, 0), value_of<std::int64_t>(call, 1),
                                           value_of<std::int16_t>(call, 2),
                                           static_cast<std::int64_t>(value_of<float>(call, 3))};
  for (std::size_t i = 0; i < values.size(); ++i) element<std::int64_t>(call, 4, i) = values.at(i);
}

void coordinates(const Call& call) {
  const std::size_t width = threads_along(call, 0);
  const std::size_t height = threads_along(call, 1);
  for (std::size_t i = 0; i < width * height * threads_along(call, 2); ++i) {
    const std::size_t block = (i % width / call.block[0]) + (10 * (i / width % height / call.block[1])) +
                              (100 * (i / width / height / call.block[2]));
    element<std::int32_t>(call, 0, i) = static_cast<std::int32_t>(block);
  }
}

void reverse(const Call& call) {
  const std::size_t width = call.block[0];
  std::vector<float> shared(call.shared_memory / sizeof(float));
  for (std::size_t start = 0; start < threads_along(call, 0); start += width) {
    for (std::size_t i = 0; i < width; ++i) shared.at(i) = element<float>(call, 0, start + i);
    for (std::size_t i = 0; i < width; ++i) element<float>(call, 1, start + i) = shared.at(width - 1 - i);
  }
}

void accumulate(const Call& call) {
  for (std::size_t i = 0; i < threads_along(call, 0); ++i)
    element<float>(call, 1, i) += (element<float>(call, 0, i) *= 2);
}

void stray(const Call& call) {
  element<float>(call, 0, std::size_t{1} << 44U) = 0;
}

void endless(const Call& /*call*/) {
  while (true) pause();
}

}  // namespace

const Kernel* find_kernel(const std::string& name) {
  static const std::map<std::string, Kernel> kernels{
      {"axpy", {{8, 8, 8, 4, 4}, false, axpy}},    {"mixed", {{1, 8, 2, 4, 8}, false, mixed}},
      {"coordinates", {{8}, false, coordinates}},  {"reverse", {{8, 8}, true, reverse}},
      {"accumulate", {{8, 8}, false, accumulate}}, {"stray", {{8}, false, stray}},
      {"endless", {{8}, false, endless}}};
  return kernels.contains(name) ? &kernels.at(name) : nullptr;
}

void* Card::allocate(std::size_t bytes) {
  std::vector<std::byte> buffer(bytes, std::byte{0x55});
  std::byte* start = buffer.data();
  buffers_[start] = std::move(buffer);
  return start;
}

bool Card::release(const void* buffer) {
  return queue_.empty() && buffers_.erase(static_cast<const std::byte*>(buffer)) > 0;
}

bool Card::holds(const void* start, std::size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(start);
  auto after = buffers_.upper_bound(first);
  if (after == buffers_.begin()) return false;
  const auto& [address, buffer] = *--after;
  return first + bytes <= address + buffer.size();
}

void Card::fill(void* to, int value, std::size_t bytes, std::size_t cache_bytes) {
  enqueue([=, this] {
    is_warm_ = is_warm_ && bytes < 2 * cache_bytes;
    std::memset(to, value, bytes);
  });
}

void Card::launch(const Kernel& kernel, const Call& call) {
  enqueue([this, &kernel, call] {
    kernel.run(call);
    nanoseconds_ +=
        std::uint64_t{std::exchange(is_warm_, true) ? 500U : 1000U} * call.grid[0] * call.grid[1] * call.grid[2];
  });
}

bool Card::finish() {
  try {
    for (const auto& work : queue_) work();
  } catch (const std::out_of_range&) {
    has_faulted_ = true;
  }
  queue_.clear();
  return !has_faulted_;
}

Card& card() {
  static Card only;
  return only;
}

void open_node(const char* path) {
  [[maybe_unused]] static const int node = open(path, O_RDONLY | O_CLOEXEC);
}

std::vector<std::size_t> visible_by(const char* variable, std::size_t count) {
  const char* list = std::getenv(variable);
  std::vector<std::size_t> visible;
  for (std::size_t i = 0; list == nullptr && i < count; ++i) visible.push_back(i);
  std::istringstream entries(list != nullptr ? list : "");
  for (std::size_t entry = 0; entries >> entry && entry < count; entries.ignore()) visible.push_back(entry);
  return visible;
}

}  // namespace fleet::doubles
