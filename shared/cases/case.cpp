#include "shared/cases/case.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>
#include <span>

#include "shared/base/random.hpp"
#include "shared/cases/structures.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {
namespace {

using Extents = std::vector<std::int64_t>;

constexpr std::size_t kDefaultCases = 16;
constexpr std::size_t kLargestFullProduct = 1024;
/// Dims drawn from ranges shrink until a case's inputs have this many elements at most.
constexpr double kElementBudget = 1U << 22U;

std::int64_t least_of(const DimSpec& dim) {
  return (dim.min + dim.multiple_of - 1) / dim.multiple_of * dim.multiple_of;
}

std::size_t rank_of(const CaseSpace& space) {
  std::size_t rank = 0;
  for (const InputSpec& input : space.inputs) rank = std::max(rank, input.shape.size());
  return space.inputs.empty() ? space.dims.size() : rank;
}

bool is_prime(std::int64_t n) {
  for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return n > 1;
}

/// Without a `max`, one past a power of two that keeps tensors of the op's rank small.
std::int64_t most_of(const DimSpec& dim, std::size_t rank) {
  constexpr std::array<std::int64_t, 6> kByRank{4097, 4097, 257, 65, 17, 9};
  const std::int64_t most = dim.max.value_or(std::max(kByRank.at(std::min<std::size_t>(rank, 5)), 4 * least_of(dim)));
  return most / dim.multiple_of * dim.multiple_of;
}

/// Every scale is as likely as any other, two draws in three land on or beside a power of two, and half of the rest are
/// prime.
std::int64_t draw(const DimSpec& dim, std::int64_t most, Random& random) {
  const std::int64_t least = least_of(dim) / dim.multiple_of;
  const std::int64_t greatest = most / dim.multiple_of;
  const auto width = [](std::int64_t n) {
    return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(n)));
  };
  const std::int64_t power = (std::int64_t{1} << random.between(width(least), width(greatest))) / 2;
  const std::int64_t edge = power + random.between(-1, 1);
  if (random.between(0, 2) != 0 && edge >= least && edge <= greatest) return edge * dim.multiple_of;
  const std::int64_t from = std::clamp(power, least, greatest);
  std::int64_t value = random.between(from, std::clamp(2 * power, from, greatest));
  for (const bool wants_prime = random.between(0, 1) == 0;
       wants_prime && value > from && value < 1 << 30 && !is_prime(value);)
    --value;
  return value * dim.multiple_of;
}

void derive(const CaseSpace& space, DimValues& dims) {
  for (const DimSpec& dim : space.dims) {
    if (!dim.expression.empty()) dims[dim.name] = evaluate(dim.expression, dims);
  }
}

void shrink_to_budget(const CaseSpace& space, const std::string& pinned, DimValues& dims) {
  for (derive(space, dims); input_elements(space, dims) > kElementBudget; derive(space, dims)) {
    const DimSpec* largest = nullptr;
    for (const DimSpec& dim : space.dims) {
      const bool can_shrink = is_range(dim) && dim.name != pinned && dims[dim.name] > least_of(dim);
      if (can_shrink && (largest == nullptr || dims[dim.name] > dims[largest->name])) largest = &dim;
    }
    if (largest == nullptr) return;
    std::int64_t& value = dims[largest->name];
    value = std::max(least_of(*largest), value / 2 / largest->multiple_of * largest->multiple_of);
  }
}

/// Every combination, if all dims are lists and there are at most `limit`. Otherwise nothing.
std::vector<DimValues> full_product(const CaseSpace& space, std::size_t limit) {
  std::vector<DimValues> product(1);
  for (const DimSpec& dim : space.dims) {
    if (!dim.expression.empty()) continue;
    if (is_range(dim) || product.size() * dim.values.size() > limit) return {};
    product = extend_product(product, dim.name, dim.values);
  }
  return product;
}

/// Rows that use every listed value and both ends of every range, as far as `count` allows.
std::vector<DimValues> sample(const CaseSpace& space, std::size_t count, Random& random) {
  const std::size_t rank = rank_of(space);
  std::vector<DimValues> rows(count);
  Strings pinned;
  for (const DimSpec& dim : space.dims) {
    if (!dim.expression.empty()) continue;
    Extents column(count);
    for (std::size_t row = 0; row < count; ++row) {
      column[row] = is_range(dim) ? draw(dim, most_of(dim, rank), random) : dim.values[row % dim.values.size()];
    }
    random.shuffle(column);
    if (is_range(dim)) {
      column.back() = least_of(dim);
      if (pinned.size() < count) column[pinned.size()] = most_of(dim, rank);
      pinned.push_back(dim.name);
    }
    for (std::size_t row = 0; row < count; ++row) rows[row][dim.name] = column[row];
  }
  pinned.resize(count);
  for (std::size_t row = 0; row < count; ++row) shrink_to_budget(space, pinned[row], rows[row]);
  return rows;
}

std::vector<DimValues> choose_dims(const CaseSpace& space, Random& random) {
  const std::size_t asked = static_cast<std::size_t>(space.cases.value_or(0));
  std::vector<DimValues> rows = full_product(space, asked > 0 ? asked : kLargestFullProduct);
  if (!rows.empty()) {
    // More cases than shapes: the shapes come round again, with other values.
    for (std::size_t i = 0; rows.size() < asked; ++i) rows.push_back(rows[i]);
    return rows;
  }
  if (asked > 0) return sample(space, asked, random);

  std::size_t count = std::ranges::any_of(space.dims, is_range) ? kDefaultCases : kLargestFullProduct;
  for (const DimSpec& dim : space.dims) count = std::max(count, dim.values.size());
  rows = sample(space, count, random);
  std::set<DimValues> seen;
  std::erase_if(rows, [&](const DimValues& dims) { return !seen.insert(dims).second; });
  return rows;
}

DimValues parse_dims(const OpSpec& op, const std::string& text) {
  DimValues dims;
  for (const auto& assignment : split(text, ',')) {
    const Strings sides = split(assignment, '=');
    const std::int64_t value = sides.size() == 2 ? parse_integer(sides[1]).value_or(-1) : -1;
    if (value < 0) throw InputError(fmt::format("'{}' gives no dim its size", abridged(assignment, 200)));
    dims[sides[0]] = value;
  }
  Strings names;
  for (const DimSpec& dim : op.space.dims) names.push_back(dim.name);
  if (dims.size() != names.size() ||
      !std::ranges::all_of(names, [&](const std::string& name) { return dims.contains(name); }))
    throw InputError(fmt::format("a case of op '{}' has the dims {}", op.name, names.empty() ? "(none)" : join(names)));
  return dims;
}

}  // namespace

bool is_range(const DimSpec& dim) {
  return dim.values.empty() && dim.expression.empty();
}

double input_elements(const CaseSpace& space, const DimValues& dims) {
  double total = 0;
  for (const InputSpec& input : space.inputs) {
    double count = 1;
    for (const auto& extent : input.shape) count *= static_cast<double>(evaluate(extent, dims));
    total += count;
  }
  return total;
}

std::pair<std::int64_t, std::int64_t> usual_range(const CaseSpace& space, const DimSpec& dim) {
  return {least_of(dim), most_of(dim, rank_of(space))};
}

bool are_usual(const CaseSpace& space, const DimValues& dims) {
  return std::ranges::all_of(space.dims, [&](const DimSpec& dim) {
    const std::int64_t value = dims.at(dim.name);
    if (!is_range(dim)) return dim.values.empty() || std::ranges::count(dim.values, value) > 0;
    return value >= least_of(dim) && value <= most_of(dim, rank_of(space)) && value % dim.multiple_of == 0;
  });
}

std::string format_dims(const DimValues& dims) {
  Strings values;
  for (const auto& [name, value] : dims) values.push_back(fmt::format("{}={}", name, value));
  return join(values, ",");
}

std::string Case::id() const {
  std::string text = fmt::format("g{}:{:08x}{}{}", kGeneratorVersion, seed, dims.empty() ? "" : ":", format_dims(dims));
  if (values != ValueKind::normal) text += ":" + name_of(values);
  if (layout != Layout::contiguous) text += ":" + name_of(layout);
  if (!input.empty() && (layout != Layout::contiguous || values == ValueKind::zeros)) text += "@" + input;
  return text;
}

Case parse_case(const OpSpec& op, std::string_view id) {
  id = trim(id);
  const std::size_t at = std::min(id.find('@'), id.size());
  const Strings parts = split(id.substr(0, at), ':');
  if (parts.size() < 2 || parts[0] != fmt::format("g{}", kGeneratorVersion) || parts[1].size() != 8 ||
      parts[1].find_first_not_of("0123456789abcdef") != std::string::npos)
    throw InputError(fmt::format("'{}' is no case's id, which is such as g{}:5f3a09c2:M=7,N=128", abridged(id, 200),
                                 kGeneratorVersion));
  const bool has_dims = parts.size() > 2 && parts[2].find('=') != std::string::npos;
  Case parsed = make_case(op.space, static_cast<std::uint32_t>(std::stoul(parts[1], nullptr, 16)),
                          parse_dims(op, has_dims ? parts[2] : ""));
  const auto kinds = enum_names(ValueKind{});
  for (const auto& part : std::span(parts).subspan(has_dims ? 3 : 2)) {
    if (std::ranges::count(kinds, part) > 0) {
      parsed.values = parse_name<ValueKind>("kind of values", part);
    } else {
      parsed.layout = parse_name<Layout>("layout", part);
    }
  }
  parsed.input = id.substr(std::min(at + 1, id.size()));
  if (!parsed.input.empty() && parsed.layout == Layout::contiguous && parsed.values != ValueKind::zeros)
    throw InputError(
        fmt::format("'@{}' must follow a layout, such as transposed, or zeros", abridged(parsed.input, 200)));
  if (!parsed.input.empty() && std::ranges::count(op.space.inputs, parsed.input, &InputSpec::name) == 0)
    throw InputError(fmt::format("op '{}' has no input '{}'", op.name, abridged(parsed.input, 200)));
  return parsed;
}

std::vector<DimValues> extend_product(const std::vector<DimValues>& product, const std::string& name,
                                      const Extents& values) {
  std::vector<DimValues> extended;
  for (const DimValues& partial : product) {
    for (const std::int64_t value : values) extended.emplace_back(partial)[name] = value;
  }
  return extended;
}

Case make_case(const CaseSpace& space, std::uint32_t seed, DimValues dims) {
  derive(space, dims);
  Case made{seed, std::move(dims)};
  for (const InputSpec& input : space.inputs) {
    try {
      element_count(shape_of(input, made.dims));
      if (!input.range.empty()) range_of(input, made.dims);
      if (is_structured(input.fill)) validate_structure(input, made.dims);
    } catch (const InputError& error) {
      throw InputError(fmt::format("input '{}' in case {}: {}", input.name, made.id(), error.what()));
    }
  }
  for (const auto* scalars : {&space.scalars, &space.init}) resolve_scalars(*scalars, made.dims);
  return made;
}

std::vector<Case> generate_cases(const OpSpec& op) {
  const CaseSpace& space = op.space;
  Random random(space.seed, op.name);
  std::multimap<double, Case> by_size;
  for (DimValues& dims : choose_dims(space, random)) {
    Case next = make_case(space, static_cast<std::uint32_t>(random.next()), std::move(dims));
    const double size = input_elements(space, next.dims);
    by_size.emplace(size, std::move(next));
  }
  std::vector<Case> cases;
  for (auto& [size, next] : by_size) cases.push_back(std::move(next));
  return cases;
}

Shape shape_of(const InputSpec& input, const DimValues& dims) {
  Shape shape;
  for (const auto& extent : input.shape) shape.push_back(evaluate(extent, dims));
  return shape;
}

std::vector<Scalar> resolve_scalars(std::vector<Scalar> scalars, const DimValues& dims) {
  for (Scalar& scalar : scalars) {
    if (scalar.expressions.empty()) continue;
    const Shape values = evaluate_all(scalar.expressions, dims);
    scalar.literal = scalar.is_list ? format_shape(values) : std::to_string(values.front());
  }
  return scalars;
}

std::pair<double, double> range_of(const InputSpec& input, const DimValues& dims) {
  const auto bound = [&](const std::string& text) {
    const auto number = parse_number(text);
    return number && !is_identifier(text) ? *number : static_cast<double>(evaluate(text, dims));
  };
  const std::pair range{bound(input.range.at(0)), bound(input.range.at(1))};
  if (range.first > range.second)
    throw InputError(fmt::format("the range [{}, {}] is empty", range.first, range.second));
  return range;
}

}  // namespace fleet
