#include "shared/judge/quantised.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shared/judge/allowance.hpp"
#include "shared/judge/reading.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

using Factors = std::vector<double>;

/// The mean of fewer errors is mostly chance.
constexpr std::size_t kFewestMisrounded = 24;

/// Along each axis, how many codes share a scale. Empty if the shapes do not fit.
Shape find_blocks(const Shape& codes, const Shape& scales, const Shape& given) {
  Shape blocks;
  for (std::size_t axis = 0; axis < codes.size(); ++axis) {
    const std::size_t from_end = codes.size() - axis;
    const std::int64_t count = std::max<std::int64_t>(scales[axis], 1);
    const bool is_given = from_end <= given.size() && count > 1 && count != codes[axis];
    const std::int64_t block = is_given ? given[given.size() - from_end] : codes[axis] / count;
    if (block == 0 || (codes[axis] + block - 1) / block != scales[axis]) return {};
    blocks.push_back(block);
  }
  return blocks;
}

/// For each code, the offset of its scale. Scales of a lower rank go with the first axes, or else with the last.
std::vector<std::size_t> map_scales(const TensorView& codes, const TensorView& scales, const Shape& given) {
  std::vector<std::size_t> offsets(codes.size());
  if (scales.size() == 1 || offsets.empty()) return offsets;
  Shape shape = scales.shape;
  while (shape.size() > codes.shape.size() && std::ranges::count(shape, 1) > 0)
    shape.erase(std::ranges::find(shape, 1));
  const std::size_t lacking = codes.shape.size() - std::min(shape.size(), codes.shape.size());
  for (const bool goes_first : {true, false}) {
    Shape padded = shape;
    padded.insert(goes_first ? padded.end() : padded.begin(), lacking, 1);
    const Shape blocks = padded.size() == codes.shape.size() ? find_blocks(codes.shape, padded, given) : Shape{};
    if (blocks.empty()) continue;
    for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
      const Around around(codes.shape, static_cast<std::int64_t>(axis));
      for (std::size_t i = 0; i < offsets.size(); ++i)
        offsets[i] = (offsets[i] * static_cast<std::size_t>(padded[axis])) +
                     (i / around.inner % around.extent / static_cast<std::size_t>(blocks[axis]));
    }
    return offsets;
  }
  throw InputError(
      fmt::format("the scales '{}' {} do not divide the codes {} into blocks; give 'quantised' its 'block'",
                  scales.name, format_shape(scales.shape), format_shape(codes.shape)));
}

/// What each code is multiplied by. With `draws`, the most that it was in any of them.
Factors find_factors(const Quantised& group, const Tensors& outputs, const Draws* draws = nullptr) {
  const TensorView& codes = require_output(outputs, "quantised", group.codes);
  Factors factors(codes.size(), 1);
  for (const bool divides : {false, true}) {
    for (const auto& name : divides ? group.divided_by : group.scales) {
      const TensorView& scales = require_output(outputs, "quantised", name);
      const Scatter* scatter = draws != nullptr ? draws->of(scales.name) : nullptr;
      const Factors values = scatter == nullptr ? values_of(scales) : divides ? scatter->span.low : scatter->span.high;
      const std::vector<std::size_t> offsets = map_scales(codes, scales, group.block);
      for (std::size_t i = 0; i < factors.size(); ++i)
        factors[i] *= divides ? 1 / values[offsets[i]] : values[offsets[i]];
    }
  }
  return factors;
}

TensorView multiply(const TensorView& codes, const Factors& factors, TensorStore& room) {
  Factors values = values_of(codes);
  std::ranges::transform(values, factors, values.begin(), std::multiplies());
  const TensorView product = room.allocate(codes.name, DType::float64, codes.shape);
  store(values, product, 0);
  return product;
}

/// The most by which rounding to a code moves `value`, under that factor.
double half_step(const DTypeTraits& code, double value, double factor) {
  const double unscaled = std::fabs(value / factor);
  const double step = std::isnormal(unscaled) ? std::ldexp(code.epsilon, std::ilogb(unscaled)) : 0;
  return std::max(step, code.smallest_positive) * std::fabs(factor) / 2;
}

/// In form.
bool have_same_scales(const Checks& checks, const Quantised& group, const Tensors& actual, const Tensors& expected) {
  Strings names = group.scales;
  names.insert(names.end(), group.divided_by.begin(), group.divided_by.end());
  return std::ranges::all_of(names, [&](const std::string& name) {
    const TensorView* own = find_tensor(actual, name);
    const TensorView& wanted = require_output(expected, "quantised", name);
    if (own != nullptr && !is_floating(own->dtype) && is_floating(wanted.dtype) && !promised_dtype(checks, name))
      throw InputError(fmt::format("the scales '{}' are {}; if those are the bits of e8m0, say so in output_dtype",
                                   name, name_of(own->dtype)));
    return own != nullptr && own->shape == wanted.shape;
  });
}

Picked find_misrounded(const Factors& moved, const Factors& wanted) {
  Picked picked;
  for (std::size_t i = 0; i < moved.size(); ++i) {
    if (std::fabs(moved[i] - wanted[i]) > 0x1p-40 * std::fabs(wanted[i])) picked.offsets.push_back(i);
  }
  picked.shape = {std::ssize(picked.offsets)};
  return picked;
}

/// What one code is multiplied by.
struct Scaling {
  double own;
  double wanted;
  /// The most in any of the reference's draws.
  double coarsest;
};

/// By how much the rounding of codes may set the op's value apart from `wanted`.
double find_slack(const DTypeTraits& code, double wanted, Scaling scale, double same_scale, bool is_rounded) {
  const double at_worst =
      std::max(code.epsilon * std::fabs(wanted), code.smallest_positive * std::fabs(scale.coarsest));
  const double own = std::fmin(half_step(code, wanted, scale.own), at_worst / 2);
  if (!is_rounded) return own;
  // Under one scale, codes that are both rounded are equal. Under two, each may lie to its own side of the truth.
  const bool has_same_scale = std::fabs(scale.own - scale.wanted) <= same_scale * std::fabs(scale.wanted);
  const bool is_coarser = code.smallest_positive * std::fabs(scale.own) > (1 + same_scale) * at_worst;
  return has_same_scale || is_coarser ? 0 : own + half_step(code, wanted, scale.wanted);
}

}  // namespace

const Quantised* find_group(const Checks& checks, const std::string& codes) {
  const auto found =
      std::ranges::find_if(checks.quantised, [&](const Quantised& each) { return names_output(each.codes, codes); });
  return found != checks.quantised.end() ? &*found : nullptr;
}

bool is_quantised(const Checks& checks, const std::string& output) {
  return find_group(checks, output) != nullptr || std::ranges::any_of(checks.quantised, [&](const Quantised& each) {
           return contains(each.scales, output) || contains(each.divided_by, output);
         });
}

Tensors dequantise(const Checks& checks, Tensors outputs, TensorStore& room) {
  const Tensors given = outputs;
  for (TensorView& output : outputs) {
    if (const Quantised* group = find_group(checks, output.name))
      output = multiply(output, find_factors(*group, given), room);
  }
  return outputs;
}

Judgement judge_quantised(JudgedOutput codes, const Quantised& group, const Tensors& actual, const Tensors& expected) {
  const Factors wanted_factors = find_factors(group, expected);
  if (!have_same_scales(codes.checks, group, actual, expected)) return {};  // That has its own finding.
  const DTypeTraits& code = traits(codes.actual.dtype);
  const Factors factors = find_factors(group, actual);
  const Factors coarsest = find_factors(group, expected, &codes.draws);
  const Factors wanted_codes = values_of(codes.expected);
  const bool is_rounded = std::ranges::all_of(
      wanted_codes, [&](double x) { return std::isnan(x) || round_to(codes.actual.dtype, x) == x; });
  const DType judged = codes.cell == DType::float64 ? codes.cell : DType::float32;
  const double same_scale = traits(working_dtype(codes.cell, judged)).epsilon * 4;

  TensorStore room;
  const Factors got = values_of(multiply(codes.actual, factors, room));
  codes.expected = codes.whole = multiply(codes.expected, wanted_factors, room);
  Factors moved = values_of(codes.expected);
  Factors slacks(got.size());
  const double largest = largest_held(DType::float64, codes.actual.dtype);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double wanted = moved[i];
    slacks[i] = find_slack(code, wanted, {factors[i], wanted_factors[i], coarsest[i]}, same_scale, is_rounded);
    // Where no code can hold it, hardware saturates and PyTorch gives NaN.
    const bool has_overflowed = std::fabs(wanted_codes[i]) > largest &&
                                !(got[i] / factors[i] * std::copysign(1, wanted_codes[i]) < code.highest * 0.999);
    if (has_overflowed) continue;
    moved[i] = std::isfinite(wanted) ? got[i] - std::clamp(got[i] - wanted, -slacks[i], slacks[i]) : got[i];
  }
  codes.actual = room.allocate(codes.actual.name, judged, codes.actual.shape);
  store(moved, codes.actual, 0);

  Checks of_values = codes.checks;
  of_values.output_dtype.reset();
  const JudgedOutput values{of_values,   codes.own,    codes.cell,     codes.inputs, codes.circumstances,
                            codes.draws, codes.actual, codes.expected, codes.whole};
  Judgement judgement = judge_values(values);
  // The many codes that are the nearest would hide, in a mean, how far off the others are.
  const Picked misrounded = find_misrounded(moved, values_of(codes.expected));
  if (judgement.status == CellStatus::passed && !is_rounded && misrounded.offsets.size() >= kFewestMisrounded) {
    if (Judgement own = judge_part(values, misrounded, misrounded); own.status != CellStatus::passed) judgement = own;
  }
  if (auto& mismatch = judgement.mismatch) {
    const std::size_t offset = ravel(mismatch->index, codes.actual.shape);
    mismatch->actual = fmt::format("{}", static_cast<float>(got[offset]));
    mismatch->atol += slacks[offset];
    if (group.scales.empty() && group.divided_by.empty()) return judgement;
    mismatch->pattern +=
        fmt::format("{}these are codes times scales; the scale here is {:.6g}, and the reference's {:.6g}",
                    mismatch->pattern.empty() ? "" : "; ", factors[offset], wanted_factors[offset]);
  }
  return judgement;
}

}  // namespace fleet
