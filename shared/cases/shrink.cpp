#include "shared/cases/shrink.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

using Sizes = std::vector<std::int64_t>;

/// In rising order. For a range: its least, those at and just past a power of two, and some on the way up to `size`.
Sizes sizes_below(const CaseSpace& space, const DimSpec& dim, std::int64_t size) {
  std::set<std::int64_t> sizes(dim.values.begin(), dim.values.end());
  if (is_range(dim)) {
    const std::int64_t least = usual_range(space, dim).first;
    sizes.insert({least, least + dim.multiple_of, least + (2 * dim.multiple_of)});
    for (std::int64_t power = dim.multiple_of; power < size; power *= 2)
      sizes.insert({power, power + dim.multiple_of, size - power});
    std::erase_if(sizes, [&](std::int64_t each) { return each < least || each % dim.multiple_of != 0; });
  }
  return {sizes.begin(), sizes.lower_bound(size)};
}

class Shrinker {
 public:
  Shrinker(const CaseSpace& space, Case failing, const Trying& fails)
      : space_(space), best_(std::move(failing)), fails_(fails) {}

  Case run() {
    adopt({best_.seed, best_.dims, best_.values});
    adopt({best_.seed, best_.dims, ValueKind::normal, best_.layout, best_.input});
    while (std::ranges::count_if(space_.dims, [&](const DimSpec& dim) { return lessen(dim); }) > 0) {
    }
    return best_;
  }

 private:
  bool lessen(const DimSpec& dim) {
    return std::ranges::any_of(sizes_below(space_, dim, best_.dims.at(dim.name)), [&](std::int64_t size) {
      Case smaller = best_;
      smaller.dims[dim.name] = size;
      try {
        smaller.dims = make_case(space_, smaller.seed, smaller.dims).dims;
      } catch (const InputError&) {
        return false;
      }
      return adopt(smaller);
    });
  }

  bool adopt(const Case& which) {
    if (is_spent_ || which == best_ || !tried_.insert(which.id()).second) return false;
    const std::optional<bool> failed = fails_(which);
    is_spent_ = !failed;
    if (failed == true) best_ = which;
    return failed == true;
  }

  const CaseSpace& space_;
  Case best_;
  const Trying& fails_;
  std::set<std::string> tried_;
  bool is_spent_ = false;
};

struct Condition {
  std::string text;
  std::function<bool(const Case&)> holds;
};

template <typename Kind>
Condition share_kind(const std::vector<Case>& failing, Kind Case::* member, const char* noun) {
  std::set<Kind> kinds;
  for (const Case& which : failing) kinds.insert(which.*member);
  Strings names;
  for (const Kind kind : kinds) names.push_back(name_of(kind));
  const std::string last = names.back();
  names.pop_back();
  return {fmt::format("with {}{}{} {}", join(names), names.empty() ? "" : " or ", last, noun),
          [=](const Case& which) { return kinds.contains(which.*member) && !kinds.contains(Kind{}); }};
}

/// The simpler first.
std::vector<Condition> propose(const std::vector<Case>& failing) {
  std::vector<Condition> conditions{share_kind(failing, &Case::layout, "inputs"),
                                    share_kind(failing, &Case::values, "values")};
  for (const auto& dim : failing.front().dims) {
    const auto size = [name = dim.first](const Case& which) { return which.dims.at(name); };
    const std::int64_t least = size(std::ranges::min(failing, {}, size));
    conditions.push_back(
        {fmt::format("when {} is {}", dim.first, least), [=](const Case& which) { return size(which) == least; }});
    conditions.push_back({fmt::format("when {} is {} or more", dim.first, least),
                          [=](const Case& which) { return size(which) >= least; }});
    // Of two tiles that fit, the larger claims less.
    for (std::int64_t tile = 1024; tile >= 2; tile /= 2)
      conditions.push_back({fmt::format("when {} is not a multiple of {}", dim.first, tile),
                            [=](const Case& which) { return size(which) % tile != 0; }});
    for (const auto& other : failing.front().dims) {
      if (other.first > dim.first) {
        conditions.push_back(
            {fmt::format("when {} and {} differ", dim.first, other.first),
             [=, name = other.first](const Case& which) { return size(which) != which.dims.at(name); }});
      }
    }
  }
  return conditions;
}

}  // namespace

Case shrink(const CaseSpace& space, Case failing, const Trying& fails) {
  return Shrinker(space, std::move(failing), fails).run();
}

std::string find_condition(const std::vector<TriedCase>& tried_cases) {
  std::vector<Case> failing;
  std::vector<Case> passing;
  for (const TriedCase& each : tried_cases) (each.failed ? failing : passing).push_back(each.which);
  if (failing.empty() || passing.empty()) return {};
  std::string best;
  // Some cases pass by luck, such as one of a single element.
  std::ptrdiff_t fewest_unexplained = (std::ssize(passing) / 4) + 1;
  for (const Condition& condition : propose(failing)) {
    const std::ptrdiff_t unexplained = std::ranges::count_if(passing, condition.holds);
    if (unexplained >= fewest_unexplained || !std::ranges::all_of(failing, condition.holds)) continue;
    fewest_unexplained = unexplained;
    best = "only " + condition.text;
  }
  return best;
}

}  // namespace fleet
