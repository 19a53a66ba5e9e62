#include "shared/config/kernel_launch.hpp"

#include <fmt/core.h>

#include <cmath>

#include "shared/cases/expression.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

std::string as_c_literal(const Node& node, bool takes_text) {
  if (node.kind == Node::Kind::boolean) return node.boolean ? "1" : "0";
  if (node.kind == Node::Kind::integer) return std::to_string(node.integer);
  if (node.kind == Node::Kind::string && takes_text) {
    if (node.text.ends_with('\\')) node.fail("a definition cannot end with a backslash");
    return as_name(node);
  }
  const std::string text = fmt::format("{}", as_number(node));
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

Variables as_hyperparameters(const Node& node) {
  Variables values;
  for (const Node& entry : as_entries(node)) {
    if (!is_identifier(entry.key)) entry.fail("'" + entry.key + "' cannot be a hyperparameter's name");
    values[entry.key] = as_c_literal(entry, node.key == "buildtime");
  }
  return values;
}

OutputSpec as_output(const Node& node) {
  OutputSpec output{.name = node.key};
  if (node.kind == Node::Kind::string && node.text == "in_place") {
    output.in_place = true;
  } else if (node.kind != Node::Kind::table) {
    output.shape = as_shape(node);
  } else {
    const Table table(&node, "an output", {"shape", "dtype", "fill"});
    output.shape = as_shape(table.require("shape"));
    table.read("dtype", output.dtype, as_dtype);
    if (output.dtype && is_packed(*output.dtype))
      node.fail("give a packed output the shape and dtype of its words, and say what they hold in output_dtype");
    const Node* fill = table.find("fill");
    if (fill != nullptr && lower(as_string(*fill)) != "zeros") fill->fail("an output's 'fill' can only be \"zeros\"");
    output.zeroed = fill != nullptr;
  }
  return output;
}

/// "rows", "rows * 2: int64" or "alpha: dtype".
ArgumentSpec as_argument(const Node& node) {
  if (node.kind != Node::Kind::string) return {as_c_literal(node, false)};
  const std::size_t colon = node.text.find(':');
  ArgumentSpec argument{std::string(trim(node.text.substr(0, colon)))};
  if (colon == std::string::npos) return argument;
  const std::string type(trim(node.text.substr(colon + 1)));
  argument.in_cell_dtype = type == "dtype";
  if (!argument.in_cell_dtype) argument.dtype = located(node, [&] { return parse_dtype(type); });
  return argument;
}

Strings as_sizes(const Node& node) {
  Strings sizes = node.kind == Node::Kind::array ? as_shape(node) : Strings{as_expression(node)};
  if (sizes.empty() || sizes.size() > 3) node.fail(fmt::format("'{}' must have one to three sizes", node.key));
  sizes.resize(3, "1");
  return sizes;
}

Strings as_offsets(const Node& node) {
  Strings offsets;
  for (const Node& item : as_items(node))
    offsets.push_back(item.kind == Node::Kind::integer ? std::to_string(item.integer) : as_expression(item));
  if (offsets.empty()) node.fail(fmt::format("'{}' is empty", node.key));
  return offsets;
}

MapElement as_element(const Node& node, const Strings& names) {
  const std::string name = lower(as_string(node));
  if (!contains(names, name)) node.fail(unknown_name(node.key, name, names));
  return parse_name<MapElement>(node.key, name);
}

TensorMapSpec as_tensor_map(const Node& node) {
  const Table table(&node, "a tensor map",
                    {"base", "global_shape", "global_strides", "box_shape", "element_strides", "dtype", "tma_dtype",
                     "fp4_shared_layout", "swizzle", "interleave", "fill_mode", "im2col"});
  TensorMapSpec map{node.key, as_string(table.require("base")), as_shape(table.require("global_shape"))};
  table.read("global_strides", map.global_strides, as_shape);
  map.box_shape = as_shape(table.require("box_shape"));
  map.element_strides.assign(map.global_shape.size(), "1");
  table.read("element_strides", map.element_strides, as_shape);
  table.read("dtype", map.dtype, as_dtype);
  table.read("tma_dtype", map.element,
             [](const Node& name) { return as_element(name, {"tf32", "float32_ftz", "tf32_ftz", "uint6"}); });
  if (map.element && table.find("fp4_shared_layout") != nullptr)
    node.fail("give 'tma_dtype' or 'fp4_shared_layout', not both");
  table.read("fp4_shared_layout", map.element,
             [](const Node& name) { return as_element(name, {"align8_packed", "align16_padded"}); });
  table.read("swizzle", map.swizzle, [](const Node& name) { return as_enum<Swizzle>(name, "swizzle"); });
  table.read("interleave", map.interleave, [](const Node& name) { return as_enum<Interleave>(name, "interleave"); });
  table.read("fill_mode", map.fills_nan, [](const Node& mode) {
    if (!contains({"zero", "nan"}, lower(as_string(mode))))
      mode.fail(unknown_name("fill_mode", mode.text, {"zero", "nan"}));
    return lower(mode.text) == "nan";
  });
  if (const Node* im2col = table.find("im2col")) {
    const Table corners(im2col, "im2col", {"lower_corner", "upper_corner", "wide"});
    map.lower_corner = as_offsets(corners.require("lower_corner"));
    map.upper_corner = as_offsets(corners.require("upper_corner"));
    corners.read("wide", map.wide, as_boolean);
  }
  return map;
}

template <typename Convert>
auto as_each(const std::vector<Node>& nodes, Convert convert) {
  std::vector<decltype(convert(nodes.front()))> values;
  for (const Node& node : nodes) values.push_back(convert(node));
  return values;
}

}  // namespace

void read_kernel_launch(const Table& table, KernelSpec& kernel) {
  const Table hyperparameters(table.find("hyperparameters"), "hyperparameters", {"buildtime", "runtime"});
  hyperparameters.read("buildtime", kernel.buildtime, as_hyperparameters);
  hyperparameters.read("runtime", kernel.runtime, as_hyperparameters);
  const Strings keys{"grid", "block", "args", "outputs", "cluster", "shared_memory", "tensor_maps", "benchmark"};
  if (std::ranges::none_of(keys, [&](const std::string& key) { return table.find(key) != nullptr; })) return;

  table.require("source");
  kernel.grid = as_sizes(table.require("grid"));
  kernel.block = as_sizes(table.require("block"));
  kernel.arguments = as_each(as_items(table.require("args")), as_argument);
  kernel.outputs = as_each(as_entries(table.require("outputs")), as_output);
  if (kernel.outputs.empty()) table.require("outputs").fail("'outputs' is empty, so nothing would be compared");
  table.read("cluster", kernel.cluster, as_sizes);
  table.read("shared_memory", kernel.shared_memory, as_expression);
  table.read("tensor_maps", kernel.tensor_maps,
             [](const Node& maps) { return as_each(as_entries(maps), as_tensor_map); });
}

Strings names_in_launch(const KernelSpec& kernel) {
  std::vector<Strings> lists{kernel.grid, kernel.block, kernel.cluster, {kernel.shared_memory}};
  for (const OutputSpec& output : kernel.outputs) lists.push_back(output.shape);
  for (const TensorMapSpec& map : kernel.tensor_maps)
    lists.insert(lists.end(), {map.global_shape, map.global_strides, map.box_shape});
  Strings names;
  for (const ArgumentSpec& argument : kernel.arguments) names.push_back(argument.text);
  for (const Strings& list : lists) {
    for (const auto& expression : list) std::ranges::copy(names_in_expression(expression), std::back_inserter(names));
  }
  return names;
}

}  // namespace fleet
