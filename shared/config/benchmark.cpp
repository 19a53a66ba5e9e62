#include "shared/config/benchmark.hpp"

#include <fmt/core.h>

#include "shared/cases/benchmarks.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostCases = 64;

Strings dim_names(const OpSpec& op, bool derived_too) {
  Strings names;
  for (const DimSpec& dim : op.space.dims) {
    if (derived_too || dim.expression.empty()) names.push_back(dim.name);
  }
  return names;
}

std::vector<std::int64_t> values_in(const Node& entry, const DimSpec& dim) {
  const Node* given = entry.find(dim.name);
  if (given == nullptr && dim.values.size() == 1) return {dim.values.front()};
  if (given == nullptr) entry.fail(fmt::format("a benchmark case must give the dim '{}'", dim.name));
  const auto values = given->kind == Node::Kind::array ? as_set(*given, as_extent) : std::vector{as_extent(*given)};
  if (values.empty()) given->fail(fmt::format("dim '{}' has no values, so nothing would be timed", dim.name));
  for (const std::int64_t value : values) {
    if (value % dim.multiple_of != 0)
      given->fail(fmt::format("dim '{}' must be a multiple of {}, and {} is not", dim.name, dim.multiple_of, value));
  }
  return values;
}

/// A list of values stands for a case with each.
void add_cases(const Node& entry, const OpSpec& op, std::vector<DimValues>& cases) {
  const Strings names = dim_names(op, false);
  for (const Node& given : as_entries(entry)) {
    if (!contains(names, given.key)) given.fail(unknown_name("dim", given.key, names));
  }
  const auto limit = [&](std::size_t count) {
    if (count > kMostCases) entry.fail(fmt::format("an op may have {} benchmark cases at most", kMostCases));
  };
  std::vector<DimValues> product(1);
  for (const DimSpec& dim : op.space.dims) {
    if (!dim.expression.empty()) continue;
    product = extend_product(product, dim.name, values_in(entry, dim));
    limit(product.size());
  }
  for (DimValues& dims : product) {
    if (std::ranges::count(cases, dims) == 0) cases.push_back(std::move(dims));
  }
  limit(cases.size());
}

std::string as_work(const Node& node, const OpSpec& op) {
  if (node.kind == Node::Kind::integer) return std::to_string(node.integer);
  Strings known = dim_names(op, true);
  known.emplace_back(kItemSize);
  std::string text = as_string(node);
  for (const auto& name : located(node, [&] { return names_in_expression(text); })) {
    if (!contains(known, name)) node.fail(unknown_name("dim", name, known));
  }
  return text;
}

std::optional<EntryPoint> choose_rival(const Node* node, const OpSpec& op) {
  if (node != nullptr && node->kind != Node::Kind::boolean) return as_callable(*node);
  if ((node != nullptr && !node->boolean) || op.reference.entry.kind == EntryPoint::Kind::script) return std::nullopt;
  return op.reference.entry;
}

}  // namespace

void read_benchmark(const Node& node, Framework framework, OpSpec& op) {
  const Table table(&node, "benchmark", {"cases", "dtypes", "flops", "bytes", "min_effect", "reference"});
  if (op.is<Script>())
    node.fail("an op_script cannot be timed, since it starts anew for each call; give the op a 'module'");

  BenchmarkSpec& spec = op.benchmark;
  const Node& cases = table.require("cases");
  for (const Node& entry : cases.kind == Node::Kind::array ? cases.children : std::vector{cases})
    add_cases(entry, op, spec.cases);
  if (spec.cases.empty()) cases.fail("'cases' is empty, so nothing would be timed");

  table.read("dtypes", spec.dtypes, as_dtypes);
  table.read("flops", spec.flops, [&](const Node& work) { return as_work(work, op); });
  table.read("bytes", spec.bytes, [&](const Node& work) { return as_work(work, op); });
  if (spec.flops.empty() != spec.bytes.empty()) node.fail("the roofline needs both 'flops' and 'bytes'");
  if (const Node* effect = table.find("min_effect")) {
    spec.min_effect = as_number(*effect);
    located(*effect, [&] { require_min_effect("'min_effect'", spec.min_effect); });
  }
  spec.rival = choose_rival(table.find("reference"), op);
  spec.rival_framework = spec.rival == op.reference.entry ? op.reference.framework : framework;
  located(node, [&] { return benchmarks_of(op, spec.dtypes.empty() ? DType::float32 : spec.dtypes.front()); });
}

}  // namespace fleet
