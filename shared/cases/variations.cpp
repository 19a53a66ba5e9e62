#include "shared/cases/variations.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "shared/base/error.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/cases/structures.hpp"

namespace fleet {
namespace {

/// In elements of inputs: a case that costs next to nothing, one that is still cheap, and all variations together. The
/// first of each kind runs whatever its size.
constexpr double kMedium = 1U << 16U;
constexpr double kLarge = 1U << 21U;
constexpr double kBudget = 1U << 23U;
constexpr std::size_t kMostInputsSingledOut = 4;

/// A native kernel has no way to.
bool can_refuse(const OpSpec& op) {
  return entry_of(op) != nullptr;
}

/// With an extent of 1 or 2, or two that are equal, wrong strides can pass for right ones.
int richness_of(const Case& which) {
  std::int64_t least = 3;
  std::set<std::int64_t> distinct;
  for (const auto& [name, value] : which.dims) {
    least = std::min(least, value);
    distinct.insert(value);
  }
  return static_cast<int>(2 * least) + (distinct.size() == which.dims.size() ? 1 : 0);
}

/// Kernels take their vector paths for such shapes.
int roundness_of(const Case& which) {
  int zeros = 0;
  for (const auto& [name, value] : which.dims)
    zeros += value > 0 ? std::min(std::countr_zero(static_cast<std::uint64_t>(value)), 4) : -100;
  return zeros;
}

template <typename T>
bool is_wanted(const std::optional<std::vector<T>>& listed, T item, T only_on_request) {
  return listed ? std::ranges::count(*listed, item) > 0 : item != only_on_request;
}

Strings singled_out(Strings inputs) {
  inputs.resize(inputs.size() > 1 ? std::min(inputs.size(), kMostInputsSingledOut) : 0);
  return inputs;
}

class Variations {
 public:
  Variations(const OpSpec& op, DType dtype, const std::vector<Case>& plain)
      : op_(op),
        dtype_(dtype),
        plain_(plain),
        small_(best_within(kLarge, richness_of)),
        medium_(
            best_within(kMedium, [&](const Case& each) { return std::pair(richness_of(each) / 2, size_of(each)); })),
        round_(best_within(kMedium, roundness_of)) {
    if (richness_of(medium_) / 2 < richness_of(small_) / 2) medium_ = small_;
  }

  std::vector<Case> generate() {
    add(small_, ValueKind::centred);
    add(small_, ValueKind::shifted);
    for (const Layout layout : {Layout::transposed, Layout::sliced, Layout::misaligned}) add(small_, layout);
    add(medium_, ValueKind::clustered);
    for (const DimSpec& dim : op_.space.dims) add_extremes(dim);
    add_tiles({96, 48, 24, 12, 6});
    add_tiles({768, 384, 320, 192, 160, 80, 40});
    for (const std::string_view name : enum_names(Layout{})) add_each_input(parse_name<Layout>("layout", name));
    for (const std::string_view name : enum_names(ValueKind{})) {
      for (const Case* shape : {&small_, &medium_}) add(*shape, parse_name<ValueKind>("kind", name));
    }
    add_each_zero_input();
    return std::move(cases_);
  }

 private:
  double size_of(const Case& which) const { return input_elements(op_.space, which.dims); }

  /// The first of the best, among those of at most `size`; the smallest of all is always among them.
  template <typename Score>
  Case best_within(double size, Score score) const {
    const auto end =
        std::find_if(plain_.begin() + 1, plain_.end(), [&](const Case& each) { return size_of(each) > size; });
    return *std::ranges::max_element(plain_.begin(), end, {}, score);
  }

  void keep(const Case& which) {
    if (std::ranges::count(cases_, which) == 0) cases_.push_back(which);
  }

  Strings varied_inputs() const {
    Strings names;
    for (const InputSpec& input : op_.space.inputs) {
      if (takes_value_kinds(input) && is_floating(input.dtype.value_or(dtype_))) names.push_back(input.name);
    }
    return names;
  }

  bool has_effect(ValueKind kind) const {
    if (kind == ValueKind::centred) return op_.space.is_task;
    if (kind >= ValueKind::even) return varies_any_structure(op_.space, kind);
    if (kind != ValueKind::unused) return varied_inputs().size() >= (kind == ValueKind::opposite ? 2U : 1U);
    // Only lengths, indices and masks leave a part of a buffer to hold what it likes.
    const auto selects = [&](const InputSpec& input) {
      return input.fill == Fill::causal || (input.dtype && !is_floating(*input.dtype));
    };
    return op_.reference.entry.kind != EntryPoint::Kind::script && !op_.checks.random &&
           (op_.space.make_inputs || std::ranges::any_of(op_.space.inputs, selects));
  }

  void add(Case which, ValueKind kind) {
    which.values = kind;
    if (kind != ValueKind::normal && has_effect(kind) && is_wanted(op_.space.values, kind, ValueKind::special))
      keep(which);
  }

  void add_each_zero_input() {
    Case which = small_;
    for (const auto& input : singled_out(varied_inputs())) {
      which.input = input;
      add(which, ValueKind::zeros);
    }
  }

  /// A kernel that has no tail to mask may still take the number of its tiles for a power of two.
  void add_tiles(const std::vector<std::int64_t>& sizes) {
    DimValues dims = small_.dims;
    std::size_t turn = 0;
    for (const DimSpec& dim : op_.space.dims) {
      if (!is_range(dim)) continue;
      const auto [least, most] = usual_range(op_.space, dim);
      std::vector<std::int64_t> fitting;
      for (const std::int64_t size : sizes) {
        DimValues tried = dims;
        tried[dim.name] = std::lcm(size, dim.multiple_of);
        if (tried[dim.name] >= least && tried[dim.name] <= most && fits(tried)) fitting.push_back(tried[dim.name]);
      }
      // Equal sizes would let a mix-up of two dims pass.
      if (!fitting.empty()) dims[dim.name] = fitting[std::min(turn++ % 2, fitting.size() - 1)];
    }
    if (dims != small_.dims) keep(make_case(op_.space, small_.seed, dims));
  }

  bool fits(const DimValues& dims) const {
    try {
      return size_of(make_case(op_.space, small_.seed, dims)) <= kLarge;
    } catch (const InputError&) {
      return false;
    }
  }

  Strings inputs_with(Case which, Layout layout) const {
    which.layout = layout;
    Strings names;
    for (const InputSpec& input : op_.space.inputs) {
      if (layout_of(op_.space, which, input.name, input.shape.size()) != Layout::contiguous)
        names.push_back(input.name);
    }
    return names;
  }

  void add(Case which, Layout layout, const std::string& input = {}) {
    const bool has_effect = !inputs_with(which, layout).empty() ||
                            (op_.space.make_inputs && op_.space.inputs.empty() && layout != Layout::broadcast);
    which.layout = layout;
    which.input = input;
    if (layout != Layout::contiguous && has_effect && takes_layouts(op_) &&
        is_wanted(op_.space.layouts, layout, Layout::vast))
      keep(which);
  }

  /// An op that walks one input by another's strides is right as long as they all have the same.
  void add_each_input(Layout layout) {
    // A second call would be taken for further launches of the first.
    if (reuses_buffers(layout)) return op_.checks.subset.empty() ? add(medium_, layout) : void();
    const Strings inputs = singled_out(inputs_with(medium_, layout));
    for (const auto& input : inputs) add(layout == Layout::vast ? small_ : medium_, layout, input);
    if (layout == Layout::vast) return inputs.empty() ? add(small_, layout) : void();
    if (inputs.empty()) add(medium_, layout);
    if (layout == Layout::misaligned || layout == Layout::sliced) add(round_, layout);
  }

  /// Long sums go wrong only where a dim is long, and most where the terms have one sign.
  void add_extremes(const DimSpec& dim) {
    if (!dim.expression.empty()) return;
    add(best_within(kLarge, [&](const Case& each) { return std::pair(each.dims.at(dim.name), richness_of(each) / 2); }),
        ValueKind::shifted);
    if (!is_range(dim) || !can_refuse(op_)) return;
    if (!dim.has_min) add_unusual(dim, 0, {3, 2});
    // Past rank 2, a dim may well be squared in the work, and then times all the others.
    const bool is_flat =
        std::ranges::all_of(op_.space.inputs, [](const InputSpec& input) { return input.shape.size() <= 2; });
    const std::int64_t long_size = ((is_flat ? 4099 : 1031) + dim.multiple_of - 1) / dim.multiple_of * dim.multiple_of;
    // A product then has enough elements for the size of its errors to be more than chance.
    if (!dim.max && long_size > usual_range(op_.space, dim).second)
      add_unusual(dim, long_size, is_flat ? std::pair(13, 11) : std::pair(3, 2));
  }

  /// The other dims take the sizes of `few` in turn.
  void add_unusual(const DimSpec& dim, std::int64_t size, std::pair<std::int64_t, std::int64_t> few) {
    DimValues dims = small_.dims;
    for (const DimSpec& other : op_.space.dims) {
      if (!is_range(other)) continue;
      const auto [least, most] = usual_range(op_.space, other);
      dims[other.name] = std::clamp(few.first / other.multiple_of * other.multiple_of, least, most);
      std::swap(few.first, few.second);
    }
    dims[dim.name] = size;
    try {
      const Case which = make_case(op_.space, small_.seed, dims);
      keep(which);
      if (size > 0) add(which, ValueKind::shifted);
    } catch (const InputError&) {
      return;  // Such as a range of indices into nothing.
    }
  }

  const OpSpec& op_;
  DType dtype_;
  const std::vector<Case>& plain_;
  Case small_;
  Case medium_;
  Case round_;
  std::vector<Case> cases_;
};

bool is_asked_for(const OpSpec& op, const Case& which) {
  return (which.values != ValueKind::normal && op.space.values && are_usual(op.space, which.dims)) ||
         (which.layout != Layout::contiguous && op.space.layouts);
}

std::optional<Case> find_earlier(const OpSpec& op, const std::string& id) {
  try {
    const Case which = parse_case(op, id);
    const bool has_values =
        which.values == ValueKind::normal || is_wanted(op.space.values, which.values, ValueKind::special);
    const bool has_layout = which.layout == Layout::contiguous ||
                            (takes_layouts(op) && is_wanted(op.space.layouts, which.layout, Layout::vast));
    return are_usual(op.space, which.dims) && has_values && has_layout ? std::optional(which) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // The op has changed since.
  }
}

double largest_input(const OpSpec& op, const DimValues& dims) {
  std::size_t most = 0;
  for (const InputSpec& input : op.space.inputs) most = std::max(most, element_count(shape_of(input, dims)));
  return static_cast<double>(most);
}

}  // namespace

Agenda make_agenda(const OpSpec& op, DType dtype, const Strings& earlier_failures) {
  Agenda agenda{generate_cases(op)};
  std::vector<Case> further;
  double elements = 0;
  std::set<std::tuple<ValueKind, Layout, DimValues, std::string>> kinds;
  for (const Case& which : Variations(op, dtype, agenda.cases).generate()) {
    const double size = input_elements(op.space, which.dims);
    const bool varies_only_shape = which.values == ValueKind::normal && which.layout == Layout::contiguous;
    const bool is_new_kind =
        kinds.emplace(which.values, which.layout, varies_only_shape ? which.dims : DimValues{}, which.input).second;
    if (is_asked_for(op, which)) {
      agenda.cases.push_back(which);
    } else if (is_new_kind || elements + size <= kBudget) {
      further.push_back(which);
      elements += size;
    }
  }
  if (op.space.huge) agenda.cases.push_back(make_huge_case(op));
  auto place = std::ptrdiff_t{0};
  for (const auto& id : earlier_failures) {
    const auto planned = std::ranges::find(further, id, &Case::id);
    const std::optional<Case> which = planned != further.end() ? std::optional(*planned) : find_earlier(op, id);
    if (!which || std::count(agenda.cases.begin(), agenda.cases.begin() + place, *which) > 0) continue;
    agenda.cases.insert(agenda.cases.begin() + place++, *which);
  }
  agenda.recalled = static_cast<std::size_t>(place);
  agenda.required = agenda.cases.size();
  agenda.cases.insert(agenda.cases.end(), further.begin(), further.end());
  return agenda;
}

bool may_refuse(const OpSpec& op, const Case& which) {
  if (!can_refuse(op) || (op.space.huge && which == make_huge_case(op))) return false;
  const bool is_rearranged = which.layout != Layout::contiguous && !reuses_buffers(which.layout);
  // Code may well insist that no sequence is empty, or that the last one ends with its buffer.
  const bool is_ragged = which.values != ValueKind::even && which.values != ValueKind::skewed &&
                         varies_any_structure(op.space, which.values);
  return (is_rearranged && !op.space.layouts) || (is_ragged && !op.space.values) || !are_usual(op.space, which.dims);
}

bool is_hostile(const OpSpec& op, const Case& which) {
  if (op.space.huge && which == make_huge_case(op)) return false;
  return which.values != ValueKind::normal || which.layout == Layout::broadcast || !are_usual(op.space, which.dims);
}

bool reuses_buffers(Layout layout) {
  return layout == Layout::reused || layout == Layout::side_stream;
}

bool can_take(Framework framework, Layout layout, bool on_gpu) {
  if (layout == Layout::side_stream) return framework == Framework::pytorch && on_gpu;
  return layout == Layout::contiguous || framework == Framework::numpy || framework == Framework::pytorch;
}

bool takes_layouts(const OpSpec& op) {
  return op.is<Callable>() && std::ranges::any_of(frameworks_to_run(op), [](Framework each) {
           return can_take(each, Layout::strided, false);
         });
}

bool takes_value_kinds(const InputSpec& input) {
  const DType dtype = input.dtype.value_or(DType::float32);
  return input.fill == Fill::random && input.range.empty() && is_floating(dtype) && !is_code(dtype);
}

bool varies_any_structure(const CaseSpace& space, ValueKind kind) {
  return std::ranges::any_of(space.inputs, [&](const InputSpec& input) { return varies_structure(input, kind); });
}

Case make_huge_case(const OpSpec& op) {
  constexpr double kWanted = 0x1p31 + 0x1p20;
  const Case largest = generate_cases(op).back();
  const auto free = std::ranges::find(op.space.dims, "", &DimSpec::expression);
  if (free == op.space.dims.end() || largest_input(op, largest.dims) == 0)
    throw InputError("'huge' needs an input with a dim that can grow");
  Case which = largest;
  for (int step = 0; step < 4000 && largest_input(op, which.dims) < kWanted; ++step) {
    DimValues dims = which.dims;
    std::int64_t& size = dims[free->name];
    size += ((size / 128) + free->multiple_of) / free->multiple_of * free->multiple_of;
    which = make_case(op.space, largest.seed, dims);
  }
  if (largest_input(op, which.dims) < kWanted)
    throw InputError("'huge' grows the dim '" + free->name + "', which makes no input that large");
  return which;
}

}  // namespace fleet
