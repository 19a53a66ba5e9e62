#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace fleet {

/// SplitMix64. The standard library's distributions differ between vendors, and a case must not.
class Random {
 public:
  /// Each label gives a stream of its own.
  Random(std::uint64_t seed, std::string_view label) : state_(seed) {
    for (const char c : label) state_ = next() ^ static_cast<unsigned char>(c);
  }

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>(static_cast<std::int64_t>(next() >> 11U)) * 0x1p-53; }

  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(most - least + 1));
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[next() % i]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace fleet
