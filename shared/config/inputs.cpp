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

void read_structure(const Node& node, const Table& table, InputSpec& input) {
  const Fill fill = input.fill;
  const bool has_integers = is_structured(fill) && fill != Fill::probabilities;
  const bool needs_count = fill == Fill::cu_seqlens || fill == Fill::lengths || fill == Fill::routing;
  if (needs_count && table.find("of") == nullptr)
    node.fail(fmt::format("the fill '{}' needs 'of': the dim that it counts, or points into", name_of(fill)));
  if (!needs_count && fill != Fill::block_table && table.find("of") != nullptr)
    node.fail("'of' applies only to the fills cu_seqlens, lengths, block_table and routing");
  table.read("of", input.of, as_expression);
  if (!is_structured(fill)) return;
  if (input.shape.empty()) node.fail(fmt::format("the fill '{}' needs at least one dim", name_of(fill)));
  if (has_integers && !input.dtype) input.dtype = fill == Fill::permutation ? DType::int64 : DType::int32;
  if (input.dtype && is_floating(*input.dtype) == has_integers)
    node.fail(fmt::format("the fill '{}' needs {} dtype", name_of(fill), has_integers ? "an integer" : "a float"));
}

void read_packing(const Node& node, const Table& table, InputSpec& input) {
  if (input.dtype && is_packed(*input.dtype)) input.stored_as = DType::uint8;
  table.read("stored_as", input.stored_as, as_dtype);
  table.read("pack_axis", input.pack_axis, as_axis);
  if (!input.stored_as) return table.find("pack_axis") != nullptr ? node.fail("'pack_axis' needs 'stored_as'") : void();
  if (!input.dtype || traits(*input.dtype).bytes > 1) node.fail("'stored_as' needs a 'dtype' of eight bits or four");
  if (is_floating(*input.stored_as) || is_packed(*input.stored_as) || input.stored_as == DType::boolean)
    node.fail("'stored_as' must be an integer dtype, such as uint8 or int32");
  if (input.pack_axis >= std::ssize(input.shape) || -input.pack_axis > std::ssize(input.shape))
    node.fail(fmt::format("it cannot be packed along axis {}, which it lacks", input.pack_axis));
}

InputSpec as_input(const Node& node) {
  InputSpec input{.name = node.key};
  if (node.kind != Node::Kind::table) {
    input.shape = as_shape(node);
    return input;
  }
  const Table table(&node, "an input", {"shape", "dtype", "range", "fill", "in_place", "of", "stored_as", "pack_axis"});
  input.shape = as_shape(table.require("shape"));
  table.read("dtype", input.dtype, as_dtype);
  table.read("range", input.range, as_range);
  table.read("fill", input.fill, [](const Node& fill) { return as_enum<Fill>(fill, "fill"); });
  table.read("in_place", input.in_place, as_boolean);
  input.in_place = input.in_place || input.fill == Fill::output;
  if (input.fill != Fill::random && !input.range.empty()) node.fail("'range' applies only to a random fill");
  if (input.fill == Fill::causal && input.shape.size() < 2) node.fail("a causal fill needs at least two dims");
  read_structure(node, table, input);
  read_packing(node, table, input);
  return input;
}

/// The dims that a string uses, if it is an expression of some of these. Any other string is text.
Strings dims_used_by(const Node& node, const Strings& dims) {
  try {
    Strings names = node.kind == Node::Kind::string ? names_in_expression(node.text) : Strings{};
    return std::ranges::all_of(names, [&](const std::string& name) { return contains(dims, name); }) ? names
                                                                                                     : Strings{};
  } catch (const InputError&) {
    return {};
  }
}

Scalar as_scalar(const Node& node, const Strings& dims) {
  if (node.kind == Node::Kind::table)
    return {node.key, as_literal(Table(&node, "a scalar", {"value"}).require("value"))};
  Scalar scalar{.name = node.key, .literal = as_literal(node), .is_list = node.kind == Node::Kind::array};
  const std::vector<Node> items = scalar.is_list ? node.children : std::vector{node};
  if (std::ranges::all_of(items, [&](const Node& item) { return dims_used_by(item, dims).empty(); })) return scalar;
  for (const Node& item : items)
    scalar.expressions.push_back(item.kind == Node::Kind::integer ? as_literal(item) : as_expression(item));
  return scalar;
}

/// Those of which each gives a dim's name.
Strings expressions_in(const CaseSpace& space) {
  Strings expressions;
  for (const InputSpec& input : space.inputs) {
    expressions.insert(expressions.end(), input.shape.begin(), input.shape.end());
    std::ranges::copy_if(input.range, std::back_inserter(expressions),
                         [](auto& bound) { return !parse_number(bound); });
    if (!input.of.empty()) expressions.push_back(input.of);
  }
  for (const auto* scalars : {&space.scalars, &space.init}) {
    for (const Scalar& scalar : *scalars) std::ranges::copy(scalar.expressions, std::back_inserter(expressions));
  }
  return expressions;
}

/// Those that are declared, and those that tensors use.
Strings dim_names_in(const Table& op, const CaseSpace& space) {
  Strings names;
  Strings expressions = expressions_in(space);
  for (const Node& dim : entries_at(op.find("dims"))) {
    names.push_back(dim.key);
    if (dim.kind == Node::Kind::string) expressions.push_back(as_expression(dim));
  }
  for (const auto& expression : expressions)
    std::ranges::copy(names_in_expression(expression), std::back_inserter(names));
  return names;
}

bool is_tensor(const Node& entry) {
  const bool unquoted_shape = entry.from_command_line && entry.text.starts_with('[');
  return entry.kind == Node::Kind::array || unquoted_shape ||
         (entry.kind == Node::Kind::table && entry.find("value") == nullptr);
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
  for (const auto& expression : expressions_in(space)) {
    for (const auto& name : names_in_expression(expression)) add(name);
  }

  Strings used;
  for (const DimSpec& dim : space.dims) used.push_back(dim.name);
  for (const Node& entry : entries_at(declared)) {
    // A misspelt dim would otherwise leave the real one to the generator, unnoticed.
    if (!contains(used, entry.key) && !contains(also_used, entry.key) && !space.make_inputs && !space.is_task)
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
  if (inputs == nullptr && names.empty() && !space.make_inputs && !space.is_task) names = {"input"};

  for (const auto& name : names) {
    if (inputs == nullptr || inputs->find(name) == nullptr) space.inputs.push_back(shapeless_input(name));
  }
  for (const Node& entry : entries_at(inputs)) {
    as_name({.kind = Node::Kind::string, .key = "an input's name", .where = entry.where, .text = entry.key});
    if (is_state(entry.key)) entry.fail("an input's name cannot begin with 'self.', which marks a module's weights");
    if (is_tensor(entry)) space.inputs.push_back(as_input(entry));
  }
  const Strings dims = dim_names_in(op, space);
  for (const Node& entry : entries_at(inputs)) {
    if (!is_tensor(entry)) space.scalars.push_back(as_scalar(entry, dims));
  }
  for (const Node& entry : entries_at(op.find("init"))) space.init.push_back(as_scalar(entry, dims));
  std::ranges::stable_sort(space.inputs, {},
                           [&](const InputSpec& input) { return std::ranges::find(names, input.name); });
  read_dims(op, space, also_used);
}

}  // namespace fleet
