#include "shared/tensor/npy.hpp"

#include <fmt/core.h>

#include "shared/tensor/convert.hpp"

namespace fleet {

std::string format_npy(const TensorView& tensor) {
  TensorView saved{tensor.name, traits(tensor.dtype).in_numpy ? tensor.dtype : DType::float32, tensor.shape};
  std::string extents;
  for (const std::int64_t extent : tensor.shape) extents += fmt::format("{}, ", extent);
  // The names' first letters are numpy's kinds: float, int, uint and bool.
  std::string header = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}",
                                   name_of(saved.dtype).front(), traits(saved.dtype).bytes, extents);
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  header.append(63 - ((kMagic.size() + 2 + header.size()) % 64), ' ').append("\n");
  std::string file =
      std::string(kMagic) + static_cast<char>(header.size() % 256) + static_cast<char>(header.size() / 256) + header;
  const std::size_t start = file.size();
  file.resize(start + saved.bytes());
  saved.data = reinterpret_cast<std::byte*>(file.data() + start);
  convert(tensor, saved);
  return file;
}

}  // namespace fleet
