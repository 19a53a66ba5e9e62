#include "shared/judge/pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fleet {
namespace {

/// The indices along one axis at which something is wrong.
struct Reach {
  std::int64_t first = -1;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t most = 0;
  std::int64_t step = 0;

  void add(std::int64_t index) {
    if (first < 0) first = index;
    least = std::min(least, index);
    most = std::max(most, index);
    step = std::gcd(step, index - first);
  }
};

std::string name_axis(std::size_t axis, std::size_t rank, std::int64_t count) {
  const char* ending = count > 1 ? "s" : "";
  if (rank == 1) return fmt::format("element{}", ending);
  if (axis + 2 >= rank) return fmt::format("{}{}", axis + 1 == rank ? "column" : "row", ending);
  return fmt::format("slice{} of axis {}", ending, axis);
}

/// Empty unless that many wrong elements are unlikely to lie so by chance.
std::string describe_reach(const Reach& reach, const Shape& shape, std::size_t axis, std::size_t wrong,
                           bool is_all_wrong) {
  const std::int64_t extent = shape[axis];
  const std::int64_t count = reach.most - reach.least + 1;
  if (reach.step > 1 && count > extent / 2 && wrong >= 8 && count > 2 * reach.step)
    return fmt::format("one in {} {}", reach.step, name_axis(axis, shape.size(), 2));
  const double chance = std::pow(static_cast<double>(count) / static_cast<double>(extent), static_cast<double>(wrong));
  const bool is_at_edge = reach.least == 0 || reach.most == extent - 1;
  if (count == extent || (chance > 0.01 && (!is_all_wrong || reach.most != extent - 1))) return {};
  const std::string name = name_axis(axis, shape.size(), count);
  if (is_at_edge)
    return fmt::format("the {} {}{}", reach.least == 0 ? "first" : "last", count > 1 ? fmt::format("{} ", count) : "",
                       name);
  return count > 1 ? fmt::format("{} {} to {}", name, reach.least, reach.most)
                   : fmt::format("{} {}", name, reach.least);
}

class Survey {
 public:
  explicit Survey(const Shape& shape) : shape_(shape), reaches_(shape.size()) {}

  void add_wrong(std::size_t offset, double got, double wanted, double ratio) {
    ++wrong_;
    worst_ = std::max(worst_, ratio);
    if (std::isfinite(got - wanted)) largest_ = std::max(largest_, std::fabs(got - wanted));
    residues_ |= std::uint64_t{1} << (offset % 48);
    balance_ += (got > wanted ? 1 : 0) - (got < wanted ? 1 : 0);
    for (std::size_t axis = shape_.size(); axis-- > 0; offset /= static_cast<std::size_t>(shape_[axis]))
      reaches_[axis].add(static_cast<std::int64_t>(offset % static_cast<std::size_t>(shape_[axis])));
    zeros_ += got == 0 ? 1 : 0;
    nans_ += std::isnan(got) ? 1 : 0;
    if (wrong_ == 1) factor_ = got / wanted;
    is_scaled_ = is_scaled_ &&
                 std::fabs((got / wanted) - factor_) <= 0.05 * std::min(std::fabs(factor_), std::fabs(factor_ - 1));
  }

  WrongElements elements() const {
    WrongElements found{.worst_error = std::isfinite(worst_) ? std::optional(worst_) : std::nullopt,
                        .largest = largest_,
                        .bias = balance_ / static_cast<double>(std::max<std::size_t>(wrong_, 1)),
                        .residues = residues_};
    for (const Reach& reach : reaches_) {
      found.low.push_back(reach.least);
      found.high.push_back(reach.most);
    }
    return found;
  }

  std::string describe() const {
    double boxed = 1;
    for (const Reach& reach : reaches_) boxed *= static_cast<double>(reach.most - reach.least + 1);
    Strings places;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (std::string place =
              describe_reach(reaches_[axis], shape_, axis, wrong_, boxed == static_cast<double>(wrong_));
          !place.empty())
        places.push_back(std::move(place));
    }
    Strings parts;
    if (!places.empty()) parts.push_back("only " + join(places, ", and only "));
    if (zeros_ == wrong_) {
      parts.emplace_back("every wrong value is 0");
    } else if (nans_ == wrong_) {
      parts.emplace_back("every wrong value is NaN, as unwritten memory is here");
    } else if (is_scaled_ && wrong_ >= 4) {
      parts.push_back(fmt::format("every wrong value is about {:.4g} times the expected one", factor_));
    }
    return join(parts, "; ");
  }

 private:
  const Shape& shape_;
  std::vector<Reach> reaches_;
  std::size_t wrong_ = 0;
  std::size_t zeros_ = 0;
  std::size_t nans_ = 0;
  double worst_ = 0;
  double largest_ = 0;
  std::uint64_t residues_ = 0;
  /// Those that are too large, less those that are too small.
  double balance_ = 0;
  double factor_ = 1;
  bool is_scaled_ = true;
};

}  // namespace

WrongElements describe_errors(const TensorView& actual, const TensorView& expected, const Bounds& bounds,
                              Mismatch& mismatch) {
  constexpr std::array kEdges{1.0, 2.0, 10.0, 100.0, std::numeric_limits<double>::max()};
  mismatch.histogram.assign(kEdges.size() + 1, 0);
  Survey survey(actual.shape);
  for_each_error(actual, expected, bounds, [&](std::size_t offset, double got, double wanted, double ratio) {
    ++mismatch.histogram[static_cast<std::size_t>(std::ranges::lower_bound(kEdges, ratio) - kEdges.begin())];
    if (ratio > 1) survey.add_wrong(offset, got, wanted, ratio);
  });
  if (mismatch.histogram.front() < actual.size()) mismatch.pattern = survey.describe();
  return survey.elements();
}

}  // namespace fleet
