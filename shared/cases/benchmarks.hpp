#pragma once

#include "shared/cases/case.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

/// One timed case of a cell.
struct Benchmark {
  /// "M=4096,N=128"
  std::string name;
  Case which;
  std::optional<double> flops;
  std::optional<double> bytes;
};

/// Those that a cell of this dtype times. Throws InputError for a shape or a count that cannot be.
std::vector<Benchmark> benchmarks_of(const OpSpec& op, DType dtype, const BenchmarkChoice& choice = {});

/// Two ops with the same digest take the same arguments, so that one can stand in for the other.
std::string digest_of_arguments(const OpSpec& op);

}  // namespace fleet
