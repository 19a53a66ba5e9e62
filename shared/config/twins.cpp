#include "shared/config/twins.hpp"

#include <fmt/core.h>

#include <set>
#include <span>

#include "shared/config/values.hpp"

namespace fleet {
namespace {

Vendor vendor_of(const Node& twin) {
  static const std::map<std::string, Vendor> vendors{
      {"cuda", Vendor::nvidia}, {"hip", Vendor::amd}, {"sycl", Vendor::intel}};
  if (twin.key == "cpu") twin.fail("the op's own 'module' and 'options' are the CPU's twin");
  if (!vendors.contains(twin.key)) twin.fail(unknown_name("back end", twin.key, {"cuda", "hip", "sycl"}));
  return vendors.at(twin.key);
}

Option::Value as_value(const Node& node) {
  if (node.kind == Node::Kind::array || node.kind == Node::Kind::table)
    fail_type(node, "a number, a boolean or a string");
  const std::string literal = as_literal(node);
  if (node.kind == Node::Kind::real) return {literal, fmt::format("{}", node.real)};
  return {literal, node.kind == Node::Kind::string ? as_name(node) : literal};
}

Option as_option(const Node& node) {
  if (!is_identifier(node.key)) node.fail("'" + node.key + "' cannot be an option's name");
  Option option{.name = node.key, .where = node.where.text()};
  const bool is_table = node.kind == Node::Kind::table;
  const Table table(is_table ? &node : nullptr, "an option", {"default", "values", "alias"});
  table.read("alias", option.alias, as_name);
  if (const Node* usual = table.find("default")) option.values.push_back(as_value(*usual));
  const Node* listed = is_table ? table.find("values") : &node;
  std::set<std::string> seen;
  for (const Option::Value& usual : option.values) seen.insert(usual.text);
  if (listed != nullptr) {
    for (const Node& item : as_items(*listed)) {
      if (Option::Value value = as_value(item); seen.insert(value.text).second)
        option.values.push_back(std::move(value));
    }
  }
  if (option.values.empty()) node.fail(fmt::format("the option '{}' has no values", node.key));
  return option;
}

/// Under another alias, a twin's results would be kept under a key that nobody reads.
void check_alias(const Node& twin, const Node* own, const Option& option) {
  const Node* alias = Table(own, "a twin's option", {"alias", "supports"}).find("alias");
  const std::string given = alias != nullptr ? as_name(*alias) : "";
  if (given == option.alias) return;
  const std::string authority = fmt::format("the CPU's, at {}, {}", option.where,
                                            option.alias.empty() ? "has none" : "is '" + option.alias + "'");
  if (alias != nullptr)
    alias->fail(fmt::format("the {} twin gives the option '{}' the alias '{}', but {}", twin.key, option.name, given,
                            authority));
  (own != nullptr ? *own : twin)
      .fail(fmt::format("the {} twin gives the option '{}' no alias, but {}", twin.key, option.name, authority));
}

/// Empty if the twin supports the value.
std::string find_lack(const Node& twin, const Option& option, const Option::Value& value) {
  const Node* options = twin.find("options");
  const Node* own = options != nullptr ? options->find(option.name) : nullptr;
  const Node* supports = own != nullptr ? own->find("supports") : nullptr;
  if (supports == nullptr) return {};
  const std::vector<Option::Value> supported = as_set(*supports, as_value);
  for (const Option::Value& each : supported) {
    if (std::ranges::count(option.values, each) == 0)
      supports->fail(fmt::format("the option '{}' has no value {}", option.name, each.text));
  }
  return std::ranges::count(supported, value) > 0
             ? ""
             : fmt::format("the {} twin does not support {} = {}", twin.key, option.name, value.text);
}

void set_value(OpSpec& spec, const Option& option, const Option::Value& value) {
  if (auto* kernel = std::get_if<KernelSpec>(&spec.body);
      kernel != nullptr && kernel->buildtime.contains(option.name)) {
    kernel->buildtime[option.name] = value.text;
    return;
  }
  std::erase_if(spec.space.scalars, [&](const Scalar& scalar) { return scalar.name == option.name; });
  spec.space.scalars.push_back({option.name, value.literal, true});
}

void check_twins_options(const Node& twin, const std::vector<Option>& options) {
  Strings names;
  for (const Option& option : options) names.push_back(option.name);
  const Table own(twin.find("options"), "a twin's options", names);
  for (const Option& option : options) check_alias(twin, own.find(option.name), option);
}

}  // namespace

std::vector<Option> read_options(const Table& table, OpSpec& spec) {
  std::vector<Option> options;
  Strings keys;
  for (const Node& entry : entries_at(table.find("options"))) {
    const Option& option = options.emplace_back(as_option(entry));
    if (std::ranges::count(spec.space.inputs, option.name, &InputSpec::name) +
            std::ranges::count(spec.space.scalars, option.name, &Scalar::name) >
        0)
      entry.fail(fmt::format("'{}' is an input too", option.name));
    const std::string& key = option.alias.empty() ? option.name : option.alias;
    if (contains(keys, key)) entry.fail(fmt::format("two options would enter the result's key as '{}'", key));
    keys.push_back(key);
    set_value(spec, option, option.values.front());
  }
  for (const Node& twin : entries_at(table.find("twins"))) check_twins_options(twin, options);
  return options;
}

void read_twins(const Table& table, OpSpec& spec) {
  const std::vector<Node> twins = entries_at(table.find("twins"));
  if (twins.empty()) return;
  if (table.find("op_script") != nullptr) table.require("twins").fail("a script cannot have twins");
  std::vector<Twin> all;
  if (const auto* own = spec.as<Callable>()) all.push_back({Vendor::cpu, own->entry});
  for (const Node& twin : twins)
    all.push_back({vendor_of(twin), as_callable(Table(&twin, "a twin", {"module", "options"}).require("module"))});
  spec.body = Callable{.entry = all.front().implementation, .twins = all};
}

std::vector<Subject> vary_options(const Table& table, const Subject& subject, const std::vector<Option>& options) {
  std::vector<Subject> all{subject};
  for (const Option& option : options) {
    for (const Option::Value& value : std::span(option.values).subspan(1)) {
      OpSpec& spec = all.emplace_back(subject).spec;
      spec.name += fmt::format("[{}={}]", option.alias.empty() ? option.name : option.alias, value.text);
      set_value(spec, option, value);
      for (const Node& twin : entries_at(table.find("twins")))
        std::ranges::find(std::get<Callable>(spec.body).twins, vendor_of(twin), &Twin::vendor)->lack =
            find_lack(twin, option, value);
    }
  }
  return all;
}

}  // namespace fleet
