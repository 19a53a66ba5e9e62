#include "shared/tensor/packing.hpp"

#include <algorithm>

namespace fleet {
namespace {

std::size_t per_word(DType dtype, DType word) {
  return traits(word).bits / traits(dtype).bits;
}

/// Calls `visit` with each element, the byte of the words that holds it, and its shift in that byte.
template <typename Visit>
void for_each_field(const TensorView& elements, const TensorView& words, std::int64_t axis, Visit visit) {
  const Around loose(elements.shape, axis);
  const Around tight(words.shape, axis);
  const std::size_t count = per_word(elements.dtype, words.dtype);
  const std::size_t bits = traits(elements.dtype).bits;
  const std::size_t bytes = traits(words.dtype).bytes;
  std::byte* element = elements.data;
  for (std::size_t row = 0; row < loose.outer; ++row) {
    for (std::size_t i = 0; i < loose.extent; ++i) {
      const std::size_t bit = i % count * bits;
      std::byte* first = words.data + (((row * tight.extent) + (i / count)) * tight.inner * bytes) + (bit / 8);
      for (std::size_t k = 0; k < loose.inner; ++k) visit(*element++, first[k * bytes], bit % 8);
    }
  }
}

std::byte mask_of(DType dtype) {
  return static_cast<std::byte>((1U << traits(dtype).bits) - 1);
}

}  // namespace

TensorView packed_form(const TensorView& tensor, DType word, std::int64_t axis) {
  const auto count = static_cast<std::int64_t>(per_word(tensor.dtype, word));
  TensorView words{tensor.name, word, tensor.shape};
  std::int64_t& extent = words.shape[Around(tensor.shape, axis).axis];
  extent = (extent + count - 1) / count;
  return words;
}

TensorView pack(const TensorView& tensor, DType word, std::int64_t axis, TensorStore& room) {
  const TensorView words = room.allocate(tensor.name, word, packed_form(tensor, word, axis).shape);
  std::fill_n(words.data, words.bytes(), std::byte{0});
  for_each_field(tensor, words, axis, [mask = mask_of(tensor.dtype)](std::byte element, std::byte& into, auto shift) {
    into |= (element & mask) << shift;
  });
  return words;
}

TensorView unpack(const TensorView& words, DType dtype, std::int64_t axis, std::int64_t extent, TensorStore& room) {
  Shape shape = words.shape;
  std::int64_t& along = shape[Around(shape, axis).axis];
  along = std::min(extent, along * static_cast<std::int64_t>(per_word(dtype, words.dtype)));
  const TensorView tensor = room.allocate(words.name, dtype, shape);
  for_each_field(tensor, words, axis, [mask = mask_of(dtype)](std::byte& element, std::byte from, auto shift) {
    element = (from >> shift) & mask;
  });
  return tensor;
}

}  // namespace fleet
