#include "shared/judge/order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shared/judge/reading.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

using Places = std::vector<std::size_t>;

/// The entries of all lists in one side's outputs. An entry's key has its integers first, and then its floats.
class Entries {
 public:
  Entries(const Tensors& outputs, const Tensors& expected, std::int64_t axis, std::size_t count) : keys_(count) {
    for (const bool wants_floats : {false, true}) {
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (is_floating(expected[i].dtype) == wants_floats) add(outputs[i], Around(outputs[i].shape, axis).inner);
      }
      if (!wants_floats) integers_ = std::ssize(keys_.front());
    }
  }

  /// Those of one list.
  Places sorted(std::size_t first, std::size_t count) const {
    Places places(count);
    std::iota(places.begin(), places.end(), first);
    std::ranges::stable_sort(places, {}, [&](std::size_t place) -> const auto& { return keys_[place]; });
    return places;
  }

  void sort_by_floats(Places& places) const {
    std::ranges::stable_sort(places, [&](std::size_t one, std::size_t other) {
      return std::ranges::lexicographical_compare(floats_of(one), floats_of(other));
    });
  }

  std::span<const double> integers_of(std::size_t place) const {
    return {keys_[place].begin(), end_of_integers(place)};
  }

 private:
  std::vector<double>::const_iterator end_of_integers(std::size_t place) const {
    return keys_[place].begin() + integers_;
  }
  std::span<const double> floats_of(std::size_t place) const { return {end_of_integers(place), keys_[place].end()}; }

  void add(const TensorView& output, std::size_t inner) {
    const std::vector<double> values = values_of(output);
    for (std::size_t i = 0; i < values.size(); ++i)
      keys_[i / inner].push_back(std::isnan(values[i]) ? HUGE_VAL : values[i]);
  }

  std::vector<std::vector<double>> keys_;
  std::ptrdiff_t integers_ = 0;
};

/// For each expected entry of one list, sets the entry that is to take its place.
void match_list(const Entries& got, const Entries& wanted, std::size_t first, std::size_t count, Places& sources) {
  const Places ours = got.sorted(first, count);
  const Places theirs = wanted.sorted(first, count);
  Places spare;
  Places open;
  auto own = ours.begin();
  auto other = theirs.begin();
  while (own != ours.end() && other != theirs.end()) {
    if (std::ranges::equal(got.integers_of(*own), wanted.integers_of(*other))) {
      sources[*other++] = *own++;
    } else if (std::ranges::lexicographical_compare(got.integers_of(*own), wanted.integers_of(*other))) {
      spare.push_back(*own++);
    } else {
      open.push_back(*other++);
    }
  }
  spare.insert(spare.end(), own, ours.end());
  open.insert(open.end(), other, theirs.end());
  got.sort_by_floats(spare);
  wanted.sort_by_floats(open);
  for (std::size_t i = 0; i < open.size(); ++i) sources[open[i]] = spare[i];
}

Tensors choose_lists(const Checks& checks, const Unordered& unordered, const Tensors& expected) {
  Tensors lists;
  for (const auto& name : unordered.outputs) lists.push_back(require_output(expected, "unordered", name));
  if (unordered.outputs.empty())
    std::ranges::copy_if(expected, std::back_inserter(lists), [&](auto& each) { return is_result(checks, each.name); });
  return lists;
}

/// Counted from the front, since an entry of one output may have more axes than its fellow in another.
std::int64_t find_axis(const Tensors& lists, std::int64_t given) {
  const Shape shortest = std::ranges::min(lists, {}, [](const TensorView& each) { return each.shape.size(); }).shape;
  const std::int64_t axis = given < 0 ? given + std::ssize(shortest) : given;
  for (const TensorView& list : lists) {
    if (axis < 0 || axis >= std::ssize(shortest) ||
        !std::equal(shortest.begin(), shortest.begin() + axis + 1, list.shape.begin()))
      throw InputError(
          fmt::format("'unordered' needs lists of one length along axis {}, but '{}' is {}, beside {}; name its "
                      "'outputs' and 'axis'",
                      given, list.name, format_shape(list.shape), format_shape(shortest)));
  }
  return axis;
}

}  // namespace

Strings put_in_order(const Checks& checks, Tensors& outputs, const Tensors& expected, TensorStore& room) {
  const Unordered unordered = checks.unordered.value_or(Unordered{});
  const Tensors wanted = choose_lists(checks, unordered, expected);
  if (wanted.empty()) return {};
  const std::int64_t axis = find_axis(wanted, unordered.axis);
  Tensors got;
  for (const TensorView& list : wanted) {
    const TensorView* own = find_tensor(outputs, list.name);
    if (own == nullptr || own->shape != list.shape || list.size() == 0) return {};
    got.push_back(*own);
  }

  const Around around(wanted.front().shape, axis);
  Places sources(around.outer * around.extent);
  const Entries ours(got, wanted, axis, sources.size());
  const Entries theirs(wanted, wanted, axis, sources.size());
  for (std::size_t first = 0; first < sources.size(); first += around.extent)
    match_list(ours, theirs, first, around.extent, sources);
  for (const TensorView& list : got) {
    const std::size_t inner = Around(list.shape, axis).inner;
    Picked picked{list.shape};
    for (std::size_t i = 0; i < sources.size() * inner; ++i)
      picked.offsets.push_back((sources[i / inner] * inner) + (i % inner));
    *std::ranges::find(outputs, list.name, &TensorView::name) = gather(list, picked, room);
  }
  return names_of(got);
}

}  // namespace fleet
