#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shared/cases/expression.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

struct OpSpec;

/// Goes up whenever the same id would give other inputs.
constexpr int kGeneratorVersion = 1;

/// One call in a cell. With the op's config, its id is enough to rebuild its inputs anywhere.
struct Case {
  std::uint32_t seed = 0;
  DimValues dims;
  ValueKind values = ValueKind::normal;
  Layout layout = Layout::contiguous;
  /// The input that has the layout, or without one, the zeros; empty for all that can.
  std::string input;

  /// "g1:5f3a09c2:M=7,N=128", or with more, "g1:5f3a09c2:M=7,N=128:shifted:transposed@a"
  std::string id() const;
  bool operator==(const Case&) const = default;
};

/// Throws InputError unless the id is of this generator, and has the op's dims.
Case parse_case(const OpSpec& op, std::string_view id);

/// "M=7,N=128"
std::string format_dims(const DimValues& dims);
/// Each member of `product`, with each value of one more dim.
std::vector<DimValues> extend_product(const std::vector<DimValues>& product, const std::string& name,
                                      const std::vector<std::int64_t>& values);
/// Adds the dims that are expressions. Throws InputError if they give a shape or a range that cannot be.
Case make_case(const CaseSpace& space, std::uint32_t seed, DimValues dims);

/// The values that generate_cases() may give a dim that has a range.
std::pair<std::int64_t, std::int64_t> usual_range(const CaseSpace& space, const DimSpec& dim);
bool is_range(const DimSpec& dim);
/// Whether generate_cases() could have chosen these.
bool are_usual(const CaseSpace& space, const DimValues& dims);
/// In all of its declared inputs.
double input_elements(const CaseSpace& space, const DimValues& dims);

/// An op's plain cases, which are contiguous and have normal values, the smallest first. They are the same for every
/// dtype and arch, on every machine. Throws InputError if the dims give a shape or a range that cannot be.
std::vector<Case> generate_cases(const OpSpec& op);

Shape shape_of(const InputSpec& input, const DimValues& dims);
/// With a literal for each that is an expression.
std::vector<Scalar> resolve_scalars(std::vector<Scalar> scalars, const DimValues& dims);
/// The least and greatest value of an input that has a range.
std::pair<double, double> range_of(const InputSpec& input, const DimValues& dims);

}  // namespace fleet
