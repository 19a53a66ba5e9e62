#include "shared/judge/choices.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

using Numbers = std::vector<double>;

/// An output read as `picks` indices for each row of some keys. Rows run along one axis, with `inner` elements inside.
struct Indexing {
  const Span* keys;
  std::size_t extent;
  std::size_t inner;
  std::size_t picks;

  std::size_t row_of(std::size_t offset) const { return (offset / (picks * inner) * inner) + (offset % inner); }
  bool holds(double index) const { return index >= 0 && index < static_cast<double>(extent); }

  /// Whether rounding could put either key before the other.
  bool are_tied(std::size_t offset, double one, double other) const {
    if (!holds(one) || !holds(other)) return false;
    const std::size_t start = (offset / (picks * inner) * extent * inner) + (offset % inner);
    const std::size_t first = start + (static_cast<std::size_t>(one) * inner);
    const std::size_t second = start + (static_cast<std::size_t>(other) * inner);
    return !(keys->low[first] > keys->high[second]) && !(keys->low[second] > keys->high[first]);
  }

  /// For each element, whether another of its row has the same index.
  std::vector<bool> find_repeats(const Numbers& indices) const {
    std::vector<bool> repeats(indices.size());
    std::vector<std::size_t> holder(extent, indices.size());
    for (std::size_t row = 0; row < indices.size() / picks; ++row) {
      for (std::size_t pick = 0; pick < picks; ++pick) {
        const std::size_t offset = (((row / inner * picks) + pick) * inner) + (row % inner);
        if (!holds(indices[offset])) continue;
        const std::size_t earlier = std::exchange(holder[static_cast<std::size_t>(indices[offset])], offset);
        if (earlier < indices.size() && row_of(earlier) == row) repeats[earlier] = repeats[offset] = true;
      }
    }
    return repeats;
  }
};

/// Along each axis, and along all of them as one.
std::vector<Indexing> propose_indexings(const Span& keys, std::size_t outputs) {
  const std::size_t size = keys.low.size();
  std::vector<Indexing> proposed;
  const auto propose = [&](std::size_t extent, std::size_t inner) {
    const std::size_t rows = size / extent;
    if (outputs % rows == 0 && outputs / rows <= extent) proposed.push_back({&keys, extent, inner, outputs / rows});
  };
  if (size == 0) return proposed;
  std::size_t inner = 1;
  for (std::size_t axis = keys.shape.size(); axis-- > 0;) {
    propose(static_cast<std::size_t>(keys.shape[axis]), inner);
    inner *= static_cast<std::size_t>(keys.shape[axis]);
  }
  propose(size, 1);
  return proposed;
}

/// The one under which most of what the draws chose ties with what is expected. Unset if the output holds no indices.
std::optional<Indexing> find_indexing(const Numbers& expected, const Span& chosen, const Draws& draws) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (chosen.low[i] < chosen.high[i]) open.push_back(i);
  }
  std::optional<Indexing> best;
  std::ptrdiff_t most = std::ssize(open) / 2;
  for (const auto& [name, keys] : draws.keys()) {
    for (const Indexing& each : propose_indexings(keys, expected.size())) {
      const std::ptrdiff_t explained = std::ranges::count_if(open, [&](std::size_t i) {
        return each.are_tied(i, expected[i], chosen.low[i]) && each.are_tied(i, expected[i], chosen.high[i]);
      });
      if (explained <= most || !std::ranges::all_of(expected, [&](double index) { return each.holds(index); }) ||
          std::ranges::count(each.find_repeats(expected), true) > 0)
        continue;
      best = each;
      most = explained;
    }
  }
  return best;
}

}  // namespace

std::vector<bool> find_admissible(const TensorView& actual, const TensorView& expected, const Draws& draws,
                                  std::span<const std::size_t> picked) {
  std::vector<bool> admissible(actual.size());
  const Scatter* scatter = draws.of(expected.name);
  if (scatter == nullptr || admissible.empty()) return admissible;
  const Span& chosen = scatter->span;
  const Numbers wanted = values_of(expected);
  const Numbers judged = values_of(actual);
  const auto place_of = [&](std::size_t offset) { return picked.empty() ? offset : picked[offset]; };
  // Outside the part that is judged, it stands for no index.
  Numbers got(wanted.size(), -1);
  for (std::size_t i = 0; i < judged.size(); ++i) got[place_of(i)] = judged[i];

  const std::optional<Indexing> indexing = find_indexing(wanted, chosen, draws);
  const std::vector<bool> repeats = indexing ? indexing->find_repeats(got) : std::vector<bool>();
  // A few draws cannot try all ways to break many ties, so what follows from them may move wherever any of it did.
  double slack = 0;
  for (std::size_t i = 0; scatter->is_chosen && i < wanted.size(); ++i)
    slack = std::max(slack, chosen.high[i] - chosen.low[i]);
  for (std::size_t i = 0; i < judged.size(); ++i) {
    const std::size_t at = place_of(i);
    const bool is_open = chosen.low[at] < chosen.high[at];
    admissible[i] =
        indexing ? (is_open || scatter->is_unordered) && indexing->are_tied(at, wanted[at], got[at]) && !repeats[at]
                 : (is_open || slack > 0) && chosen.low[at] - slack <= got[at] && got[at] <= chosen.high[at] + slack;
  }
  return admissible;
}

}  // namespace fleet
