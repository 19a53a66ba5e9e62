#include "shared/config/inputs.hpp"

#include <fmt/core.h>

#include "shared/cases/expression.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

/// Each case holds a value of each.
constexpr std::size_t kMostDims = 100;

Strings as_range(const Node& node) {
  if (node.kind != Node::Kind::array || node.children.size() != 2) node.fail("'range' must be [least, greatest]");
  Strings bounds;
  for (const Node& bound : node.children) {
    bounds.push_back(bound.kind == Node::Kind::string ? as_expression(bound) : fmt::format("{}", as_number(bound)));
  }
  return bounds;
}

InputSpec as_input(const Node& node) {
  InputSpec input{.name = node.key};
  if (node.kind != Node::Kind::table) {
    input.shape = as_shape(node);
    return input;
  }
  const Table table(&node, "an input", {"shape", "dtype", "range", "fill", "in_place"});
  table.read("in_place", input.in_place, as_boolean);
  input.shape = as_shape(table.require("shape"));
  table.read("dtype", input.dtype, as_dtype);
  table.read("range", input.range, as_range);
  table.read("fill", input.fill, [](const Node& fill) { return as_enum<Fill>(fill, "fill"); });
  if (input.fill != Fill::random && !input.range.empty()) node.fail("'range' applies only to a random fill");
  if (input.fill == Fill::causal && input.shape.size() < 2) node.fail("a causal fill needs at least two dims");
  return input;
}

DimSpec as_dim(const Node& node) {
  DimSpec dim{.name = node.key, .has_min = node.find("min") != nullptr};
  if (node.kind == Node::Kind::integer) {
    dim.values = {as_extent(node)};
  } else if (node.kind == Node::Kind::string) {
    dim.expression = as_expression(node);
  } else if (node.kind == Node::Kind::array) {
    dim.values = as_set(node, as_extent);
    if (dim.values.empty()) node.fail("dim '" + dim.name + "' has no values, so nothing would be tested");
  } else {
    const Table table(&node, "a dim", {"min", "max", "multiple_of"});
    table.read("min", dim.min, as_extent);
    table.read("max", dim.max, as_extent);
    table.read("multiple_of", dim.multiple_of, as_positive_count);
    if (dim.max && *dim.max / dim.multiple_of * dim.multiple_of < dim.min) {
      node.fail(fmt::format("dim '{}' has no value: no multiple of {} lies from {} to {}", dim.name, dim.multiple_of,
                            dim.min, *dim.max));
    }
  }
  return dim;
}

/// Adds the dim `name` after those that it depends on. One that is not declared is left to the generator.
void add_dim(const std::string& name, const Node* declared, Strings chain, std::vector<DimSpec>& dims) {
  if (dims.size() > kMostDims || std::ranges::find(dims, name, &DimSpec::name) != dims.end()) return;
  const Node* node = declared != nullptr ? declared->find(name) : nullptr;
  if (node == nullptr) {
    dims.push_back({.name = name});
    return;
  }
  const bool circular = contains(chain, name);
  chain.push_back(name);
  if (circular) node->fail("dims depend on each other: " + join(chain, " -> "));
  if (chain.size() > 64) node->fail("dims may depend on each other 64 deep at most");
  DimSpec dim = as_dim(*node);
  if (!dim.expression.empty()) {
    for (const auto& used : names_in_expression(dim.expression)) add_dim(used, declared, chain, dims);
  }
  dims.push_back(std::move(dim));
}

void read_dims(const Table& op, CaseSpace& space, const Strings& also_used) {
  const Node* declared = op.find("dims");
  const auto add = [&](const std::string& name) {
    add_dim(name, declared, {}, space.dims);
    if (space.dims.size() > kMostDims)
      (declared != nullptr ? *declared : op.require("inputs"))
          .fail(fmt::format("an op may have {} dims at most", kMostDims));
  };
  const std::vector<Node> none;
  const auto& entries = declared != nullptr ? as_entries(*declared) : none;
  Strings expressions;
  for (const InputSpec& input : space.inputs) {
    expressions.insert(expressions.end(), input.shape.begin(), input.shape.end());
    std::ranges::copy_if(input.range, std::back_inserter(expressions),
                         [](auto& bound) { return !parse_number(bound); });
  }
  for (const auto& expression : expressions) {
    for (const auto& name : names_in_expression(expression)) add(name);
  }

  Strings used;
  for (const DimSpec& dim : space.dims) used.push_back(dim.name);
  for (const Node& entry : entries) {
    // A misspelt dim would otherwise leave the real one to the generator, unnoticed.
    if (!contains(used, entry.key) && !contains(also_used, entry.key) && !space.make_inputs)
      entry.fail("no input uses the " + unknown_name("dim", entry.key, used));
    if (!is_identifier(entry.key)) entry.fail("'" + entry.key + "' cannot be a dim's name");
    add(entry.key);
  }
}

/// As in gpuemu: one rank-3 shape for all, and values within ±10.
InputSpec shapeless_input(const std::string& name) {
  return {.name = name, .shape = {"D0", "D1", "D2"}, .range = {"-10", "10"}};
}

}  // namespace

void read_inputs(const Table& op, CaseSpace& space, const Strings& also_used) {
  Strings names;
  op.read("input_names", names, [](const Node& node) { return as_set(node, as_name); });
  const Node* inputs = op.find("inputs");
  if (inputs == nullptr && names.empty() && !space.make_inputs) names = {"input"};

  for (const auto& name : names) {
    if (inputs == nullptr || inputs->find(name) == nullptr) space.inputs.push_back(shapeless_input(name));
  }
  if (inputs != nullptr) {
    for (const Node& entry : as_entries(*inputs)) {
      as_name({.kind = Node::Kind::string, .key = "an input's name", .where = entry.where, .text = entry.key});
      const bool unquoted_shape = entry.from_command_line && entry.text.starts_with('[');
      if (entry.kind == Node::Kind::array || entry.kind == Node::Kind::table || unquoted_shape) {
        space.inputs.push_back(as_input(entry));
      } else {
        space.scalars.push_back({entry.key, as_literal(entry)});
      }
    }
  }
  std::ranges::stable_sort(space.inputs, {},
                           [&](const InputSpec& input) { return std::ranges::find(names, input.name); });
  read_dims(op, space, also_used);
}

}  // namespace fleet
