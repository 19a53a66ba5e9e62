#include "shared/judge/draws.hpp"

#include <algorithm>
#include <cmath>

#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr int kAllDraws = kFineDraws + kCoarseDraws;
/// Enough to tell how much a draw's mean error varies.
constexpr std::size_t kSampledElements = 2048;

Span span_at(const TensorView& tensor) {
  Span span{tensor.shape, std::vector<double>(tensor.size())};
  load(tensor, 0, span.low);
  span.high = span.low;
  return span;
}

void widen(Span& span, std::size_t offset, double value) {
  span.low[offset] = std::min(span.low[offset], value);
  span.high[offset] = std::max(span.high[offset], value);
}

void add_output(Scatter& scatter, Grain grain, const TensorView& expected, const TensorView& drawn) {
  if (grain == Grain::fine) scatter.samples.emplace_back();
  Block wanted;
  for_each_block(expected.size(), [&](std::size_t first, std::span<double> got) {
    load(drawn, first, got);
    load(expected, first, std::span(wanted).first(got.size()));
    for (std::size_t i = 0, offset = first; i < got.size(); ++i, ++offset) {
      const bool is_number = std::isfinite(got[i]);
      if (is_number) widen(scatter.span, offset, got[i]);
      if (grain != Grain::fine || !std::isfinite(wanted[i])) continue;
      scatter.squares[offset] += is_number ? (got[i] - wanted[i]) * (got[i] - wanted[i]) : INFINITY;
    }
    const std::size_t stride = scatter.stride;
    for (std::size_t i = (stride - (first % stride)) % stride; grain == Grain::fine && i < got.size(); i += stride)
      scatter.samples.back().push_back(got[i] - wanted[i]);
  });
}

}  // namespace

Draws Draws::impossible() {
  Draws draws;
  draws.count_ = kAllDraws;
  draws.is_blind_ = true;
  return draws;
}

Grain Draws::next_grain() const {
  return count_ < kFineDraws ? Grain::fine : Grain::coarse;
}

int Draws::next_turn() const {
  return count_ < kFineDraws ? count_ : count_ - kFineDraws;
}

bool Draws::is_complete() const {
  return count_ >= kAllDraws;
}

void Draws::add(const Tensors& expected, const Draw& draw) {
  const Grain grain = next_grain();
  ++count_;
  is_blind_ = is_blind_ || (grain == Grain::fine && (!draw.saw_steps || draw.outputs.empty()));
  overflows_ = overflows_ || draw.overflows;
  terms_ = std::max(terms_, draw.terms);
  for (const TensorView& output : expected) {
    // A selection by a threshold may come out longer or shorter.
    const auto drawn = std::ranges::find(draw.outputs, output.name, &TensorView::name);
    if (drawn == draw.outputs.end() || drawn->shape != output.shape) continue;
    if (!outputs_.contains(output.name)) {
      outputs_[output.name] = {.span = span_at(output),
                               .squares = std::vector<double>(output.size()),
                               .stride = (output.size() / kSampledElements) | 1U};  // Odd, so not one column.
    }
    outputs_[output.name].is_chosen = contains(draw.chosen, output.name);
    outputs_[output.name].is_unordered = contains(draw.unordered, output.name);
    add_output(outputs_[output.name], grain, output, *drawn);
  }
  for (const TensorView& key : draw.keys) {
    Span drawn = span_at(key);
    const auto known = keys_.find(key.name);
    if (known == keys_.end()) {
      keys_[key.name] = std::move(drawn);
    } else if (known->second.shape == key.shape) {
      for (std::size_t i = 0; i < drawn.low.size(); ++i) widen(known->second, i, drawn.low[i]);
    }
  }
}

const Scatter* Draws::of(const std::string& output) const {
  const auto found = outputs_.find(output);
  return found != outputs_.end() ? &found->second : nullptr;
}

}  // namespace fleet
