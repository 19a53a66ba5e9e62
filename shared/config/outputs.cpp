#include "shared/config/outputs.hpp"

#include <fmt/core.h>

#include "shared/config/values.hpp"

namespace fleet {
namespace {

using Ids = std::vector<std::int64_t>;

std::vector<Node> one_or_more(const Node& node) {
  return node.kind == Node::Kind::array ? node.children : std::vector{node};
}

/// A tuple's outputs are named by their places.
std::string as_output_name(const Node& node) {
  return node.kind == Node::Kind::integer ? std::to_string(as_integer(node, 0)) : as_name(node);
}

Strings as_output_names(const Node& node) {
  Strings names;
  for (const Node& item : one_or_more(node)) append_unique(names, as_output_name(item));
  if (names.empty()) node.fail("'" + node.key + "' names no output");
  return names;
}

void read_output_dtypes(const Node& node, Checks& checks) {
  if (node.kind == Node::Kind::table) {
    for (const Node& entry : node.children) checks.output_dtypes[entry.key] = as_dtype(entry);
  } else if (node.kind == Node::Kind::array) {
    for (const Node& item : node.children)
      checks.output_dtypes.emplace(std::to_string(checks.output_dtypes.size()), as_dtype(item));
  } else {
    checks.output_dtype = as_dtype(node);
  }
}

Quantised as_quantised(const Node& node) {
  const Table table(&node, "quantised", {"codes", "scales", "divided_by", "block"});
  Quantised group{as_output_name(table.require("codes"))};
  table.read("scales", group.scales, as_output_names);
  table.read("divided_by", group.divided_by, as_output_names);
  if (group.divided_by.empty()) table.require("scales");
  if (contains(group.scales, group.codes) || contains(group.divided_by, group.codes))
    node.fail("an output cannot be its own scale");
  if (const Node* block = table.find("block")) {
    for (const Node& extent : one_or_more(*block)) group.block.push_back(as_positive_count(extent));
  }
  return group;
}

std::optional<Unordered> as_unordered(const Node& node) {
  if (node.kind == Node::Kind::boolean) return node.boolean ? std::optional(Unordered{}) : std::nullopt;
  if (node.kind != Node::Kind::table) return Unordered{as_output_names(node)};
  const Table table(&node, "unordered", {"outputs", "axis"});
  Unordered unordered;
  table.read("outputs", unordered.outputs, as_output_names);
  table.read("axis", unordered.axis, as_axis);
  return unordered;
}

void read_random(const Node& node, OpSpec& spec) {
  spec.checks.random = node.kind != Node::Kind::boolean || node.boolean;
  if (node.kind == Node::Kind::boolean) return;
  const std::string name = spec.checks.seed_argument = as_name(node);
  if (!is_identifier(name) || std::ranges::count(spec.space.inputs, name, &InputSpec::name) > 0)
    node.fail("'random' must be true, or the name of the integer argument that seeds the op");
  std::erase_if(spec.space.scalars, [&](const Scalar& scalar) { return scalar.name == name; });
  spec.space.scalars.push_back({name, "0", true});
}

Ids as_block_ids(const Node& node) {
  if (node.kind != Node::Kind::array) fail_type(node, "a list of blocks' ids");
  if (node.children.empty()) node.fail("'" + node.key + "' selects no block, so nothing would be tested");
  return as_set(node, [](const Node& id) { return as_integer(id, std::numeric_limits<std::int32_t>::min()); });
}

Subset as_subset(const Node& node, std::optional<std::int64_t> launch) {
  if (node.kind != Node::Kind::table) return {launch, {as_block_ids(node)}};
  const Table table(&node, "subset", {"cta_ids", "cluster_ids"});
  if (node.children.empty()) table.require("cta_ids");
  Subset subset{launch};
  for (const Node& ids : node.children) subset.blocks.push_back(as_block_ids(ids));
  return subset;
}

std::vector<Subset> as_subsets(const Node& node) {
  const auto is_launch = [](const Node& entry) { return parse_integer(entry.key).value_or(-1) >= 0; };
  if (node.kind != Node::Kind::table || node.children.empty() || !std::ranges::all_of(node.children, is_launch))
    return {as_subset(node, std::nullopt)};
  std::vector<Subset> subsets;
  for (const Node& entry : node.children) subsets.push_back(as_subset(entry, parse_integer(entry.key)));
  return subsets;
}

/// Each of these decides by itself what is compared. Only a check goes with `random`.
void refuse_rivals(const Table& op, const Checks& checks) {
  const std::array<std::pair<const char*, bool>, 5> ways{{{"check", checks.check && !checks.random},
                                                          {"random", checks.random},
                                                          {"unordered", checks.unordered.has_value()},
                                                          {"quantised", !checks.quantised.empty()},
                                                          {"subset", !checks.subset.empty()}}};
  Strings given;
  for (const auto& [key, is_given] : ways) {
    if (is_given) given.emplace_back(key);
  }
  if ((checks.check || checks.random) && !checks.outputs.empty()) given.emplace_back("compare");
  if (given.size() > 1) op.require(given[1]).fail(fmt::format("give '{}' or '{}', not both", given[0], given[1]));
}

}  // namespace

void read_outputs(const Table& op, OpSpec& spec) {
  Checks& checks = spec.checks;
  if (const Node* dtypes = op.find("output_dtype")) read_output_dtypes(*dtypes, checks);
  if (const Node* groups = op.find("quantised")) {
    for (const Node& group : one_or_more(*groups)) checks.quantised.push_back(as_quantised(group));
  }
  op.read("unordered", checks.unordered, as_unordered);
  op.read("check", checks.check, as_callable);
  if (const Node* random = op.find("random")) read_random(*random, spec);
  op.read("subset", checks.subset, as_subsets);
  refuse_rivals(op, checks);
}

}  // namespace fleet
