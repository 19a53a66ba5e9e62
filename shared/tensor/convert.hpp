#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "shared/tensor/tensor.hpp"

namespace fleet {

/// Tensors are worked on in blocks of doubles that fit the first-level cache.
constexpr std::size_t kBlockSize = 1024;
using Block = std::array<double, kBlockSize>;

/// Calls `visit(first, block)` with scratch space for each stretch of `count` elements.
template <typename Visit>
void for_each_block(std::size_t count, Visit visit) {
  Block block;
  for (std::size_t first = 0; first < count; first += kBlockSize) {
    visit(first, std::span(block).first(std::min(kBlockSize, count - first)));
  }
}

/// Reads elements from `first` on. Exact, except for 64-bit integers beyond 2^53.
void load(const TensorView& tensor, std::size_t first, std::span<double> values);
/// Writes elements from `first` on, rounding once, to nearest even. Integers saturate. Floats overflow to
/// infinity, or to NaN in a format that has none.
void store(std::span<const double> values, const TensorView& tensor, std::size_t first);

/// Copies between tensors of one shape. Integers that fit their new type stay exact.
void convert(const TensorView& from, const TensorView& to);
std::vector<double> values_of(const TensorView& tensor);
double round_to(DType dtype, double value);

/// One element, exact for every dtype.
long double element_at(const TensorView& tensor, std::size_t offset);
/// The shortest text that identifies the element's value.
std::string format_element(const TensorView& tensor, std::size_t offset);

}  // namespace fleet
