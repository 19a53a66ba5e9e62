#include "agent/runner/arena.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared/base/error.hpp"

namespace fleet {

std::size_t Arena::aligned(std::size_t offset) {
  constexpr std::size_t kAlignment = 256;
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

Arena::Arena(std::int64_t bytes)
    : half_(aligned(static_cast<std::size_t>(bytes))), file_(memory_file()), next_output_(half_) {
  if (ftruncate(fd(), static_cast<off_t>(2 * half_)) != 0 ||
      fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_errno("cannot size shared memory");
  }
  void* mapping = mmap(nullptr, 2 * half_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd(), 0);
  if (mapping == MAP_FAILED) throw_errno("cannot map shared memory");
  madvise(mapping, 2 * half_, MADV_DONTFORK);
  madvise(mapping, 2 * half_, MADV_DONTDUMP);
  base_ = static_cast<std::byte*>(mapping);
}

Arena::~Arena() {
  munmap(base_, 2 * half_);
}

TensorView Arena::add_input(const std::string& name, DType dtype, const Shape& shape) {
  TensorView input{name, dtype, shape, base_ + next_input_};
  if (input.bytes() > half_ - next_input_) {
    throw std::runtime_error(
        fmt::format("input '{}' of shape {} does not fit in the machine's memory", name, format_shape(shape)));
  }
  next_input_ = aligned(next_input_ + input.bytes());
  return input;
}

message::Staged Arena::describe(const TensorView& input) const {
  return {input.name, input.dtype, input.shape, static_cast<std::size_t>(input.data - base_)};
}

TensorView Arena::adopt_output(const message::Staged& staged) {
  TensorView output{abridged(staged.name, 200), staged.dtype, staged.shape, base_ + next_output_};
  if (staged.offset != next_output_ || output.bytes() > (2 * half_) - next_output_)
    throw InputError("an output lies outside its place");
  next_output_ = aligned(next_output_ + output.bytes());
  return output;
}

}  // namespace fleet
