#pragma once

#include <array>
#include <span>
#include <vector>

namespace fleet {

/// A view of an arena's file. Under a limit on address space, each half is mapped only as far as it is used.
class SharedHalves {
 public:
  /// The file must outlive this.
  SharedHalves(int file, std::size_t half) : file_(file), half_(half) {}
  SharedHalves(const SharedHalves&) = delete;
  SharedHalves& operator=(const SharedHalves&) = delete;
  ~SharedHalves();

  /// Of so many bytes, which lie within one half. It lasts as long as this object.
  std::byte* address_of(std::size_t offset, std::size_t bytes);
  std::size_t offset_of(const std::byte* address) const;

 private:
  int file_;
  std::size_t half_;
  /// For each half, from the smallest to the largest. All begin at its start.
  std::array<std::vector<std::span<std::byte>>, 2> windows_;
};

}  // namespace fleet
