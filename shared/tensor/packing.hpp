#pragma once

#include "shared/tensor/store.hpp"

// Elements of a byte or less, as bits in integer words. Neighbours along one axis share a word, the first in its
// lowest bits, and zeros fill the last word.

namespace fleet {

/// Its form, without values.
TensorView packed_form(const TensorView& tensor, DType word, std::int64_t axis);
TensorView pack(const TensorView& tensor, DType word, std::int64_t axis, TensorStore& room);
/// Keeps the first `extent` elements along the axis, or all that the words hold if those are fewer.
TensorView unpack(const TensorView& words, DType dtype, std::int64_t axis, std::int64_t extent, TensorStore& room);

}  // namespace fleet
