#pragma once

#include "shared/cases/case.hpp"

// Inputs whose elements depend on each other: offsets, lengths, indices without repeats, and probabilities.

namespace fleet {

/// Throws InputError if it cannot have its structure under these dims.
void validate_structure(const InputSpec& input, const DimValues& dims);
void fill_structure(const InputSpec& input, const Case& which, const TensorView& tensor);
/// Whether that kind of values changes it.
bool varies_structure(const InputSpec& input, ValueKind kind);

/// Rows after the last sequence, which nothing promises to write.
struct Padding {
  std::int64_t used = 0;
  std::int64_t total = 0;
  /// There are as many sequences as rows.
  bool is_ambiguous = false;
};

std::vector<Padding> paddings_of(const CaseSpace& space, const Case& which);

}  // namespace fleet
