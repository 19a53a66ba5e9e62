#include "shared/judge/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "shared/judge/order.hpp"
#include "shared/judge/quantised.hpp"
#include "shared/judge/tolerance.hpp"
#include "shared/tensor/convert.hpp"
#include "shared/tensor/packing.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kAllElements = std::numeric_limits<std::int64_t>::max();

Tensors take_remarks(Tensors& outputs) {
  const auto remarks = std::ranges::stable_partition(outputs, [](const TensorView& each) {
    return !each.name.starts_with("#shape:") && !each.name.starts_with("#written:");
  });
  Tensors taken(remarks.begin(), remarks.end());
  outputs.erase(remarks.begin(), remarks.end());
  return taken;
}

Shape whole_shape(const Tensors& remarks, const TensorView& output) {
  const TensorView* extents = find_tensor(remarks, "#shape:" + output.name);
  if (extents == nullptr) return output.shape;
  Shape shape;
  for (const double extent : values_of(*extents))
    shape.push_back(static_cast<std::int64_t>(round_to(DType::uint32, extent)));
  return shape;
}

bool is_of_later_call(std::string_view name) {
  return name.starts_with("self.second_call().") || name.starts_with("self.eval_call().");
}

bool holds_words(const TensorView& tensor) {
  return !is_floating(tensor.dtype) && !is_packed(tensor.dtype) && tensor.dtype != DType::boolean;
}

/// Whether the reference's output is to be made into codes of the promised dtype. A given tolerance is for it as it is.
bool takes_rounding(const Checks& checks, DType promised, const TensorView& wanted) {
  return is_code(promised) || (!is_floating(promised) && promised != DType::boolean && is_floating(wanted.dtype) &&
                               checks.outputs.empty() && is_automatic(checks, promised, promised));
}

/// Whether its elements from `first` on, along that axis, are all the same.
bool ends_in_filler(const TensorView& output, std::int64_t axis, std::int64_t first) {
  const Around around(output.shape, axis);
  const std::vector<double> values = values_of(output);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_same = values[i] == values.back() || (std::isnan(values[i]) && std::isnan(values.back()));
    if (std::cmp_greater_equal(i / around.inner % around.extent, first) && !is_same) return false;
  }
  return true;
}

/// A lone number is a row of one.
TensorView unpack_rows(TensorView words, DType dtype, std::int64_t axis, std::int64_t extent, TensorStore& room) {
  const bool is_number = words.shape.empty();
  if (is_number) words.shape = {1};
  TensorView codes = unpack(words, dtype, axis, is_number ? 1 : extent, room);
  if (is_number) codes.shape.clear();
  return codes;
}

/// Along the axis on which its shape differs from that of the codes that are wanted.
TensorView unpack_like(const TensorView& words, TensorView wanted, TensorStore& room) {
  if (words.shape.size() != wanted.shape.size() || words.shape.empty())
    return unpack_rows(words, wanted.dtype, -1, kAllElements, room);
  const auto differing = std::ranges::mismatch(words.shape, wanted.shape).in1 - words.shape.begin();
  const std::int64_t axis = std::min<std::int64_t>(differing, std::ssize(words.shape) - 1);
  const bool fits = packed_form(wanted, words.dtype, axis).shape == words.shape;
  return unpack(words, wanted.dtype, axis, fits ? wanted.shape[static_cast<std::size_t>(axis)] : kAllElements, room);
}

}  // namespace

bool names_output(std::string_view name, const std::string& output) {
  return name == output || (name == "0" && output == "output");
}

const TensorView& require_output(const Tensors& outputs, std::string_view key, const std::string& name) {
  const auto found = std::ranges::find_if(outputs, [&](const auto& each) { return names_output(name, each.name); });
  if (found != outputs.end()) return *found;
  throw InputError(fmt::format("'{}' names the {}", key, unknown_name("output", name, names_of(outputs))));
}

std::optional<DType> promised_dtype(const Checks& checks, const std::string& output) {
  for (const auto& [name, dtype] : checks.output_dtypes) {
    if (names_output(name, output)) return dtype;
  }
  return is_state(output) ? std::nullopt : checks.output_dtype;
}

Reading::Reading(const Checks& checks, const Tensors& inputs, Tensors of_op, Tensors of_reference,
                 const Circumstances& circumstances)
    : actual(std::move(of_op)),
      expected(std::move(of_reference)),
      checks_(checks),
      circumstances_(circumstances),
      actual_remarks_(take_remarks(actual)),
      expected_remarks_(take_remarks(expected)) {
  name_by_place(inputs);
  pair_states(inputs);
  // A check may be given more than the reference returns.
  for (const auto& [name, dtype] : checks.output_dtypes) {
    if (!checks.check || find_tensor(actual, name) == nullptr) require_output(expected, "output_dtype", name);
  }
  unpack_codes();
  find_unpadded_axes();
  drop_padding(actual);
  drop_padding(expected);
  if (checks.unordered) put_in_order(checks, actual, expected, room_);
}

/// Code that returns nothing has its outputs named as the inputs that they are.
void Reading::name_by_place(const Tensors& inputs) {
  if (actual.size() != expected.size()) return;
  const auto is_input = [&](const TensorView& each) { return find_tensor(inputs, each.name) != nullptr; };
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const std::string place = std::to_string(i);
    const bool is_lone = expected.size() == 1 && !is_state(actual[i].name);
    if (!is_lone && !(is_input(actual[i]) && expected[i].name == place) &&
        !(is_input(expected[i]) && actual[i].name == place))
      continue;
    for (TensorView& remark : actual_remarks_) {
      const std::string kind = remark.name.substr(0, remark.name.find(':') + 1);
      if (remark.name == kind + actual[i].name) remark.name = kind + expected[i].name;
    }
    actual[i].name = expected[i].name;
  }
}

/// A module gives only the state that it has changed. What the reference lacks is the op's own business.
void Reading::pair_states(const Tensors& inputs) {
  const auto is_only_in = [](const TensorView& each, const Tensors& others) {
    return is_state(each.name) && find_tensor(others, each.name) == nullptr;
  };
  // What the config says of an output does not reach its likes from later calls.
  if (has_freedom(checks_) || !checks_.outputs.empty() || !checks_.output_dtypes.empty() ||
      (checks_.output_dtype && !is_floating(*checks_.output_dtype)))
    std::erase_if(expected, [](const TensorView& each) { return is_of_later_call(each.name); });
  for (const TensorView& own : actual) {
    if (is_only_in(own, expected) && !is_only_in(own, inputs)) expected.push_back(*find_tensor(inputs, own.name));
  }
  std::erase_if(actual, [&](const TensorView& own) { return is_only_in(own, expected); });
  std::erase_if(expected, [&](const TensorView& wanted) {
    if (!is_only_in(wanted, actual)) return false;
    // A change may be too small for the op's dtype to show.
    const TensorView* before = find_tensor(inputs, wanted.name);
    before != nullptr ? actual.push_back(*before) : findings.push_back({FindingKind::unchanged_state, wanted.name});
    return before == nullptr;
  });
}

void Reading::unpack_codes() {
  for (TensorView& wanted : expected) {
    const std::optional<DType> promised = promised_dtype(checks_, wanted.name);
    const auto own = std::ranges::find(actual, wanted.name, &TensorView::name);
    if (!promised || !takes_rounding(checks_, *promised, wanted) || own == actual.end()) continue;
    if (!is_code(*promised)) {
      wanted = as_codes(wanted, *promised);
      continue;
    }
    // The reference is given its integers as int64, and a row of one int4 has the shape of its word.
    const bool may_be_value =
        wanted.dtype == DType::int64 && !is_floating(*promised) && (wanted.shape.empty() || wanted.shape.back() <= 1);
    if (holds_words(wanted) && (is_floating(*promised) || (wanted.shape == own->shape && !may_be_value)))
      words_[wanted.name] = holds_words(*own) ? own->dtype : DType::uint8;
    wanted = as_codes(wanted, *promised);
    if (holds_words(*own)) *own = unpack_like(*own, {wanted.name, *promised, wanted.shape}, room_);
  }
}

/// Of the reference, which may give codes' bits or their values.
TensorView Reading::as_codes(const TensorView& output, DType promised) {
  const auto word = words_.find(output.name);
  if (word == words_.end() && is_quantised(checks_, output.name)) return output;
  const DType dtype = word == words_.end() ? promised : output.dtype == DType::int64 ? word->second : output.dtype;
  const TensorView converted = room_.allocate(output.name, dtype, output.shape);
  convert(output, converted);
  return word != words_.end() ? unpack_rows(converted, promised, -1, kAllElements, room_) : converted;
}

/// Where there are as many sequences as rows, the reference shows which is which by what it puts at their end.
void Reading::find_unpadded_axes() {
  for (const TensorView& wanted : expected) {
    for (const Padding& padding : circumstances_.paddings) {
      for (std::int64_t axis = 0; padding.is_ambiguous && axis < std::ssize(wanted.shape); ++axis) {
        if (wanted.shape.begin()[axis] == padding.total && !ends_in_filler(wanted, axis, padding.used))
          unpadded_.emplace(wanted.name, axis);
      }
    }
  }
}

/// Nothing says which axis holds the rows, so any other that is as long loses its end.
void Reading::drop_padding(Tensors& outputs) {
  for (TensorView& output : outputs) {
    Strings axes;
    for (const std::int64_t extent : output.shape) {
      const auto padding = std::ranges::find(circumstances_.paddings, extent, &Padding::total);
      const bool is_padded =
          padding != circumstances_.paddings.end() && !unpadded_.contains({output.name, std::ssize(axes)});
      axes.push_back(is_padded ? fmt::format("0:{}", padding->used) : ":");
    }
    if (output.size() > 0 && std::ranges::count(axes, ":") < std::ssize(axes))
      output = gather(output, pick(axes, output.shape, {}), room_);
  }
}

Draw Reading::read(Draw draw) {
  take_remarks(draw.outputs);
  for (TensorView& output : draw.outputs) {
    if (const auto promised = promised_dtype(checks_, output.name);
        promised && takes_rounding(checks_, *promised, output))
      output = as_codes(output, *promised);
  }
  drop_padding(draw.outputs);
  drop_padding(draw.keys);
  if (draw.outputs.empty()) return draw;
  if (checks_.unordered) draw.unordered = put_in_order(checks_, draw.outputs, expected, room_);
  draw.outputs = dequantise(checks_, draw.outputs, room_);
  return draw;
}

void Reading::add_to(Draws& draws, const Draw& draw) {
  draws.add(dequantise(checks_, expected, room_), read(draw));
}

Shape Reading::actual_shape(const TensorView& output) const {
  return whole_shape(actual_remarks_, output);
}

Shape Reading::expected_shape(const TensorView& output) const {
  return whole_shape(expected_remarks_, output);
}

std::optional<Picked> Reading::find_written(const TensorView& output) const {
  const TensorView* mask = checks_.subset.empty() ? nullptr : find_tensor(actual_remarks_, "#written:" + output.name);
  if (mask == nullptr) return std::nullopt;
  Picked written;
  // Where it has been unpacked or cut, the mask no longer says which elements are meant.
  const std::vector<double> is_written = mask->shape == output.shape ? values_of(*mask) : std::vector<double>{};
  for (std::size_t i = 0; i < is_written.size(); ++i) {
    if (is_written[i] != 0) written.offsets.push_back(i);
  }
  written.shape = {std::ssize(written.offsets)};
  return written;
}

}  // namespace fleet
