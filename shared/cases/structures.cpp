#include "shared/cases/structures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "shared/base/random.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

using Row = std::vector<double>;

std::int64_t width_of(const Shape& shape) {
  return shape.empty() ? 1 : shape.back();
}

/// How many of its indices must differ.
std::int64_t count_distinct(const InputSpec& input, const Shape& shape) {
  return input.fill == Fill::block_table ? static_cast<std::int64_t>(element_count(shape)) : width_of(shape);
}

std::int64_t count_of_things(const InputSpec& input, const DimValues& dims) {
  return input.of.empty() ? count_distinct(input, shape_of(input, dims)) : evaluate(input.of, dims);
}

std::int64_t rows_used(std::int64_t total, ValueKind kind) {
  const bool is_padded = kind == ValueKind::padded || kind == ValueKind::unused;
  return is_padded && total > 1 ? total - ((total + 3) / 4) : total;
}

/// Which of several sequences a case with gaps leaves empty: the first, the last, and some that are neighbours.
bool is_gap(std::int64_t place, std::int64_t count) {
  return count > 1 && (place == 0 || (count > 2 && place == count - 1) || place % 5 >= 3);
}

/// `count` of the numbers below `total`, none twice.
Row draw_distinct(std::int64_t count, std::int64_t total, Random& random) {
  std::unordered_map<std::int64_t, std::int64_t> swapped;
  const auto at = [&](std::int64_t place) { return swapped.contains(place) ? swapped[place] : place; };
  Row drawn;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t other = random.between(i, total - 1);
    drawn.push_back(static_cast<double>(at(other)));
    swapped[other] = at(i);
  }
  return drawn;
}

/// Where each of `count` sequences ends. None is empty while there are rows for all.
Row draw_ends(std::int64_t count, std::int64_t total, ValueKind kind, Random& random) {
  Row ends;
  if (kind == ValueKind::even || kind == ValueKind::skewed || count > total) {
    const std::int64_t longest = random.between(1, count);
    for (std::int64_t i = 1; i < count; ++i) {
      const std::int64_t lopsided = i < longest ? i : total - (count - i);
      const std::int64_t end = kind == ValueKind::skewed && count <= total ? lopsided : total * i / count;
      ends.push_back(static_cast<double>(end));
    }
  } else {
    for (const double cut : draw_distinct(count - 1, total - 1, random)) ends.push_back(cut + 1);
    std::ranges::sort(ends);
  }
  ends.push_back(static_cast<double>(total));
  return ends;
}

Row draw_offsets(std::int64_t count, std::int64_t total, ValueKind kind, Random& random) {
  const auto is_empty = [&](std::int64_t place) { return kind == ValueKind::gaps && is_gap(place, count); };
  std::int64_t filled = 0;
  for (std::int64_t i = 0; i < count; ++i) filled += is_empty(i) ? 0 : 1;
  const Row ends = filled > 0 ? draw_ends(filled, rows_used(total, kind), kind, random) : Row{};
  Row offsets{0};
  auto end = ends.begin();
  for (std::int64_t i = 0; i < count; ++i) offsets.push_back(is_empty(i) ? offsets.back() : *end++);
  return offsets;
}

Row draw_lengths(std::int64_t count, std::int64_t most, ValueKind kind, Random& random) {
  const std::int64_t least = std::min<std::int64_t>(1, most);
  Row lengths;
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t length = kind == ValueKind::even ? most : random.between(least, most);
    if (kind == ValueKind::skewed) length = i % 2 == 0 ? least : most;
    lengths.push_back(kind == ValueKind::gaps && is_gap(i, count) ? 0 : static_cast<double>(length));
  }
  return lengths;
}

Row draw_indices(std::int64_t row, std::int64_t count, std::int64_t total, ValueKind kind, Random& random) {
  Row indices;
  if (kind == ValueKind::even || kind == ValueKind::skewed) {
    for (std::int64_t i = 0; i < count; ++i)
      indices.push_back(static_cast<double>(kind == ValueKind::even ? ((row * count) + i) % total : total - 1 - i));
  } else if (kind == ValueKind::gaps && count <= total / 2) {
    for (const double half : draw_distinct(count, total / 2, random)) indices.push_back((2 * half) + 1);
  } else {
    indices = draw_distinct(count, total, random);
  }
  return indices;
}

/// From products of uniform numbers, since a logarithm's last bits would differ between machines.
Row draw_probabilities(std::int64_t count, ValueKind kind, Random& random) {
  Row weights;
  const std::int64_t favourite = random.between(0, count - 1);
  for (std::int64_t i = 0; i < count; ++i) {
    double weight = 1 - random.uniform();
    for (int factor = 0; factor < 3; ++factor) weight *= 1 - random.uniform();
    if (kind == ValueKind::even) weight = 1;
    if (kind == ValueKind::skewed && i == favourite) weight = static_cast<double>(count);
    weights.push_back(kind == ValueKind::gaps && i != favourite && random.next() % 2 == 0 ? 0 : weight);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

}  // namespace

void validate_structure(const InputSpec& input, const DimValues& dims) {
  if (input.fill == Fill::probabilities) return;
  const Shape shape = shape_of(input, dims);
  const std::int64_t things = count_of_things(input, dims);
  const DType dtype = input.dtype.value_or(DType::int64);
  const bool counts = input.fill == Fill::cu_seqlens || input.fill == Fill::lengths;
  if (things < 0 || static_cast<double>(things - (counts ? 0 : 1)) > traits(dtype).highest)
    throw InputError(fmt::format("'of' is {}, which does not suit {}", things, name_of(dtype)));
  if (input.fill == Fill::cu_seqlens && width_of(shape) < (things > 0 ? 2 : 1))
    throw InputError(
        "cu_seqlens holds one more offset than there are sequences, so give it a shape such as [\"B + 1\"]");
  if (!counts && count_distinct(input, shape) > things)
    throw InputError(fmt::format("it needs {} different indices, but 'of' is only {}; list the dims, or derive one",
                                 count_distinct(input, shape), things));
}

void fill_structure(const InputSpec& input, const Case& which, const TensorView& tensor) {
  if (tensor.size() == 0) return;
  Random random(which.seed, input.name);
  const std::int64_t width = count_distinct(input, tensor.shape);
  const std::int64_t things = count_of_things(input, which.dims);
  const ValueKind kind = varies_structure(input, which.values) ? which.values : ValueKind::normal;
  const auto draw_row = [&](std::int64_t row) {
    switch (input.fill) {
      case Fill::cu_seqlens: return draw_offsets(width - 1, things, kind, random);
      case Fill::lengths: return draw_lengths(width, things, kind, random);
      case Fill::probabilities: return draw_probabilities(width, kind, random);
      default: return draw_indices(row, width, things, kind, random);
    }
  };
  for (std::int64_t row = 0; row < static_cast<std::int64_t>(tensor.size()) / width; ++row)
    store(draw_row(row), tensor, static_cast<std::size_t>(row * width));
}

bool varies_structure(const InputSpec& input, ValueKind kind) {
  if (kind == ValueKind::padded || kind == ValueKind::unused) return input.fill == Fill::cu_seqlens;
  if (kind == ValueKind::gaps && (input.fill == Fill::permutation || input.fill == Fill::block_table)) return false;
  return is_structured(input.fill) && kind >= ValueKind::even;
}

std::vector<Padding> paddings_of(const CaseSpace& space, const Case& which) {
  std::vector<Padding> paddings;
  for (const InputSpec& input : space.inputs) {
    const std::int64_t total = input.fill == Fill::cu_seqlens ? count_of_things(input, which.dims) : 0;
    if (const std::int64_t used = rows_used(total, which.values); used < total)
      paddings.push_back({used, total, shape_of(input, which.dims).back() == total + 1});
  }
  return paddings;
}

}  // namespace fleet
