#include "shared/config/expectations.hpp"

#include <fmt/core.h>

#include "shared/cases/variations.hpp"
#include "shared/config/keys.hpp"
#include "shared/config/outputs.hpp"
#include "shared/judge/regions.hpp"

namespace fleet {
namespace {

Strings as_selection(const Node& node) {
  Strings axes;
  for (const Node& item : as_items(node))
    axes.push_back(item.kind == Node::Kind::integer ? std::to_string(item.integer) : as_string(item));
  return axes;
}

Region as_region(const Node& node, const DimValues& dims) {
  const Table table(&node, "a region", {"actual", "expected"});
  const Strings actual = as_selection(table.require("actual"));
  Region region{actual, actual};
  table.read("expected", region.expected, as_selection);
  for (const Strings* axes : {&region.actual, &region.expected})
    located(node, [&] { validate_selection(*axes, dims); });
  return region;
}

OutputChecks as_output_checks(const Node& node, const DimValues& dims) {
  const Table table(&node, "a comparison", {"rtol", "atol", "equal_nan", "actual_encoding", "regions"});
  OutputChecks checks{node.key};
  table.read("rtol", checks.rtol, as_non_negative);
  table.read("atol", checks.atol, as_non_negative);
  table.read("equal_nan", checks.equal_nan, as_boolean);
  table.read("actual_encoding", checks.encodes_bfloat16, [](const Node& encoding) {
    if (as_dtype(encoding) != DType::bfloat16) encoding.fail("'actual_encoding' can only be \"bfloat16\"");
    return true;
  });
  if (const Node* regions = table.find("regions")) {
    for (const Node& region : as_items(*regions)) checks.regions.push_back(as_region(region, dims));
  }
  return checks;
}

ExpectedFailure as_expected_failure(const Node& node) {
  const Table table(&node, "xfail", {"arch", "dtype", "reason"});
  ExpectedFailure expected{.reason = as_name(table.require("reason"))};
  table.read("arch", expected.archs, as_selectors);
  table.read("dtype", expected.dtypes, as_dtypes);
  return expected;
}

void read_checks(const Table& table, Checks& checks, const DimValues& dims) {
  table.read("tolerance_preset", checks.preset, as_preset);
  read_keys(table, checks);
  table.read("invariants", checks.invariants, as_invariants);
  table.read("k_dim", checks.k_dim, as_expression);
  if (const Node* k_dim = table.find("k_dim")) located(*k_dim, [&] { return evaluate(checks.k_dim, dims); });
  for (const char* key : {"k_dim", "baseline_2x"}) {
    if (table.find(key) != nullptr && checks.preset != TolerancePreset::gpucheck)
      table.require(key).fail(
          fmt::format("'{}' needs tolerance_preset = \"gpucheck\"; \"auto\" scales by itself", key));
  }
  if (const Node* own = table.find("tolerances"))
    std::ranges::copy(as_tolerances(*own), std::back_inserter(checks.tolerances));
  if (const Node* outputs = table.find("compare")) {
    for (const Node& output : as_entries(*outputs)) checks.outputs.push_back(as_output_checks(output, dims));
  }
}

Strings as_gradients(const Node& node, const OpSpec& spec) {
  Strings floats;
  for (const InputSpec& input : spec.space.inputs) {
    const DType dtype = input.dtype.value_or(DType::float32);
    if (is_floating(dtype) && !is_code(dtype) && (input.fill == Fill::random || input.fill == Fill::probabilities))
      floats.push_back(input.name);
  }
  if (node.kind == Node::Kind::boolean && !node.boolean) return {};
  const bool is_all = node.kind == Node::Kind::boolean;
  if (is_all && spec.space.is_task) return {"*"};
  Strings names = is_all ? floats : as_set(node, as_name);
  for (const auto& name : names) {
    if (!contains(floats, name) && !is_state(name) && !spec.space.make_inputs && !spec.space.is_task)
      node.fail(unknown_name("float input", name, floats));
  }
  // Only a runner can tell whether the code is a module, and has weights.
  if (is_all && spec.reference.framework == Framework::pytorch) names.push_back(std::string(kStatePrefix) + '*');
  if (names.empty()) node.fail("'gradients' finds no float input; name those that make_inputs makes");
  const auto differentiates = [](Framework framework) {
    return framework == Framework::pytorch || framework == Framework::jax;
  };
  if ((!spec.is<Nothing>() && !std::ranges::all_of(frameworks_to_run(spec), differentiates)) ||
      !differentiates(spec.reference.framework) || spec.reference.entry.kind == EntryPoint::Kind::script)
    node.fail("'gradients' needs an op and a reference in PyTorch or JAX");
  return names;
}

void read_variations(const Table& table, OpSpec& spec) {
  table.read("values", spec.space.values, as_value_kinds);
  table.read("layouts", spec.space.layouts, as_layouts);
  read_keys(table, spec.space);
  table.read("gradients", spec.checks.gradients, [&](const Node& node) { return as_gradients(node, spec); });
  if (const Node* huge = table.find("huge"); spec.space.huge && huge != nullptr)
    located(*huge, [&] { return make_huge_case(spec); });
  const Node* layouts = table.find("layouts");
  for (const Layout layout : layouts != nullptr ? as_layouts(*layouts) : std::vector<Layout>{}) {
    if (layout != Layout::contiguous && !takes_layouts(spec))
      layouts->fail("only a numpy or PyTorch callable can be given another layout than \"contiguous\"");
    if (layout != Layout::contiguous && !reuses_buffers(layout) && spec.space.is_task)
      layouts->fail("a task lays its inputs out itself, and takes only \"reused\" and \"side_stream\"");
  }
  const Node* values = table.find("values");
  for (const ValueKind kind : values != nullptr ? as_value_kinds(*values) : std::vector<ValueKind>{}) {
    if (kind >= ValueKind::even && !varies_any_structure(spec.space, kind))
      values->fail(fmt::format("'{}' changes only structured inputs, and none that the op has", name_of(kind)));
    if (kind != ValueKind::normal && kind != ValueKind::unused && kind < ValueKind::even &&
        std::ranges::none_of(spec.space.inputs, takes_value_kinds))
      values->fail("'values' changes only random floats that have no 'range', and the op has none");
  }
}

}  // namespace

void read_expectations(const Table& op, OpSpec& spec) {
  read_checks(op, spec.checks, generate_cases(spec).back().dims);
  read_outputs(op, spec);
  read_variations(op, spec);
  if (const Node* xfail = op.find("xfail")) {
    for (const Node& entry : xfail->kind == Node::Kind::array ? xfail->children : std::vector{*xfail})
      spec.expected_failures.push_back(as_expected_failure(entry));
  }
}

std::vector<ToleranceSpec> read_gpucheck_overrides(std::string_view bytes, const std::string& file_name) {
  const Node document = parse_document(bytes, file_name);
  const Node* found = &document;
  for (const char* key : {"tool", "gpucheck", "tolerances"}) found = found != nullptr ? found->find(key) : nullptr;
  if (found == nullptr) return {};
  Node table = *found;
  std::erase_if(table.children, [](const Node& entry) { return entry.key == "tf32"; });  // A mode, and no cell's dtype.
  return as_tolerances(table);
}

}  // namespace fleet
