#include "shared/cases/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// The likeliest to be taken first.
constexpr std::array<std::int64_t, 20> kSizes{64, 128, 16, 32, 256, 8,  4,   2,   1,    3,
                                              6,  12,  17, 24, 48,  96, 192, 512, 1024, 4096};
constexpr std::size_t kLikelySizes = 9;
/// In elements of inputs.
constexpr double kLargestTried = 1U << 22U;

std::string format_dim(const DimSpec& dim) {
  if (!dim.expression.empty()) return '"' + dim.expression + '"';
  if (!dim.values.empty()) return fmt::format("[{}]", fmt::join(dim.values, ", "));
  Strings bounds;
  if (dim.has_min) bounds.push_back(fmt::format("min = {}", dim.min));
  if (dim.max) bounds.push_back(fmt::format("max = {}", *dim.max));
  if (dim.multiple_of > 1) bounds.push_back(fmt::format("multiple_of = {}", dim.multiple_of));
  return bounds.empty() ? "" : "{ " + join(bounds) + " }";
}

/// A range if one fits all that was seen, and otherwise a list.
DimSpec narrowed(DimSpec dim, const std::map<std::int64_t, bool>& is_taken) {
  std::vector<std::int64_t> taken;
  std::int64_t step = 0;
  for (const auto& [size, takes] : is_taken) {
    if (takes) step = std::gcd(step, taken.emplace_back(size));
  }
  if (taken.size() == is_taken.size()) return dim;
  dim.multiple_of = step;
  for (const auto& [size, takes] : is_taken) {
    if (takes || size % step != 0) continue;
    if (size < taken.front()) {
      std::tie(dim.min, dim.has_min) = std::pair(taken.front(), true);
    } else if (size > taken.back()) {
      dim.max = taken.back();
    } else {
      dim.values = taken;
    }
  }
  if (taken.size() == 1) dim.values = taken;
  return dim;
}

class Survey {
 public:
  Survey(const CaseSpace& space, const Case& refused, const Trying& turns_down)
      : space_(space), refused_(refused), turns_down_(turns_down) {}

  std::string run() {
    const std::optional<DimValues> anchor = find_anchor();
    if (!anchor) return {};
    Strings entries;
    bool is_narrower = false;
    for (const DimSpec& dim : space_.dims) {
      const std::string text = format_dim(is_range(dim) ? narrowed(dim, try_sizes(dim, *anchor)) : dim);
      is_narrower = is_narrower || text != format_dim(dim);
      if (!text.empty()) entries.push_back(dim.name + " = " + text);
    }
    if (is_spent_ || !is_narrower) {
      // What it asks of one dim hangs on another, so only this much is sure.
      entries.clear();
      for (const DimSpec& dim : space_.dims)
        entries.push_back(dim.name + " = " +
                          format_dim(is_range(dim) ? DimSpec{.values = {anchor->at(dim.name)}} : dim));
    }
    return "dims = { " + join(entries) + " }";
  }

 private:
  bool suits(const DimSpec& dim, std::int64_t size) const {
    const auto [least, most] = usual_range(space_, dim);
    return size >= least && size <= most && size % dim.multiple_of == 0;
  }

  /// Unset if it could not be tried.
  std::optional<bool> takes(const DimValues& dims) {
    try {
      const Case which = make_case(space_, refused_.seed, dims);
      if (is_spent_ || input_elements(space_, which.dims) > kLargestTried) return std::nullopt;
      const std::optional<bool> is_refused = turns_down_(which);
      is_spent_ = !is_refused;
      return is_refused ? std::optional(!*is_refused) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// Sizes that it takes: one for all dims, or for one of them.
  std::optional<DimValues> find_anchor() {
    for (std::size_t changed = 0; changed <= space_.dims.size(); ++changed) {
      for (const std::int64_t size : std::span(kSizes).first(kLikelySizes)) {
        DimValues dims = refused_.dims;
        for (std::size_t i = 0; i < space_.dims.size(); ++i) {
          const DimSpec& dim = space_.dims[i];
          if (is_range(dim) && (changed == 0 || changed == i + 1) && suits(dim, size)) dims[dim.name] = size;
        }
        if (dims != refused_.dims && takes(dims) == true) return dims;
      }
    }
    return std::nullopt;
  }

  std::map<std::int64_t, bool> try_sizes(const DimSpec& dim, DimValues dims) {
    std::map<std::int64_t, bool> is_taken{{dims.at(dim.name), true}};
    std::vector<std::int64_t> sizes(kSizes.begin(), kSizes.end());
    sizes.insert(sizes.end(), {refused_.dims.at(dim.name), usual_range(space_, dim).second});
    for (const std::int64_t size : sizes) {
      if (is_taken.contains(size) || !suits(dim, size)) continue;
      dims[dim.name] = size;
      if (const std::optional<bool> answer = takes(dims)) is_taken[size] = *answer;
    }
    return is_taken;
  }

  const CaseSpace& space_;
  const Case& refused_;
  const Trying& turns_down_;
  bool is_spent_ = false;
};

}  // namespace

std::string suggest_dims(const CaseSpace& space, const Case& refused, const Trying& turns_down) {
  return Survey(space, refused, turns_down).run();
}

}  // namespace fleet
