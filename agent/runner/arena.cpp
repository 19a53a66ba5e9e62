#include "agent/runner/arena.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// Each half is mapped by itself. No machine's page is larger.
std::size_t in_whole_pages(std::size_t bytes) {
  constexpr std::size_t kPage = std::size_t{64} << 10U;
  return ((bytes / kPage) + (bytes % kPage != 0 ? 1 : 0)) * kPage;
}

}  // namespace

std::size_t Arena::aligned(std::size_t offset) {
  constexpr std::size_t kAlignment = 256;
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

Arena::Arena(std::int64_t bytes)
    : half_(in_whole_pages(static_cast<std::size_t>(bytes))), file_(memory_file()), next_output_(half_) {
  if (ftruncate(fd(), static_cast<off_t>(2 * half_)) != 0 ||
      fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_errno("cannot size shared memory");
  }
}

TensorView Arena::add_input(const std::string& name, DType dtype, const Shape& shape) {
  TensorView input{name, dtype, shape};
  if (input.bytes() > half_ - next_input_) {
    throw std::runtime_error(
        fmt::format("input '{}' of shape {} does not fit in the machine's memory", name, format_shape(shape)));
  }
  input.data = memory_.address_of(next_input_, input.bytes());
  next_input_ = aligned(next_input_ + input.bytes());
  return input;
}

message::Staged Arena::describe(const TensorView& input) const {
  return {input.name, input.dtype, input.shape, memory_.offset_of(input.data)};
}

TensorView Arena::adopt_output(const message::Staged& staged) {
  TensorView output{abridged(staged.name, 200), staged.dtype, staged.shape};
  if (staged.offset != next_output_ || output.bytes() > (2 * half_) - next_output_)
    throw InputError("an output lies outside its place");
  output.data = memory_.address_of(next_output_, output.bytes());
  next_output_ = aligned(next_output_ + output.bytes());
  return output;
}

}  // namespace fleet
