#pragma once

#include <map>
#include <optional>
#include <span>

#include "shared/tensor/tensor.hpp"

namespace fleet {

/// What rerunning the reference has shown about one case: by how much a sound implementation may miss each element.
class Leeway {
 public:
  Leeway(DType cell, bool is_hostile, bool is_far_from_zero);

  /// As a share of a value in that dtype.
  static double step_of(DType dtype);
  /// Writes `input` to `nudged`, with each element moved by about a step of its dtype. Each even `draw` is to either
  /// side, and the next is its mirror image, so that the two break a tie both ways. Without one, all move up.
  static void nudge(const TensorView& input, const TensorView& nudged, std::uint32_t seed, std::optional<int> draw);

  /// Takes the reference's outputs for inputs that were nudged to either side.
  void add_scatter(const Tensors& expected, const Tensors& nudged);
  /// Takes those for inputs that were all nudged up, which shows how many terms a running sum has added.
  void add_drift(const Tensors& inputs, const Tensors& expected, const Tensors& nudged);

  /// Empty if nothing is known of that output.
  std::span<const double> of(const std::string& output) const;
  /// The root mean square of what the latest nudge moved that output by; 0 before the first.
  double scatter_of(const std::string& output) const;

 private:
  DType cell_;
  bool is_hostile_;
  double factor_;
  std::map<std::string, std::vector<double>> errors_;
  std::map<std::string, double> scatter_;
};

}  // namespace fleet
