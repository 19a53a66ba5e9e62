#include "shared/config/values.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "shared/arch/selector.hpp"
#include "shared/base/glob.hpp"
#include "shared/cases/expression.hpp"

namespace fleet {
namespace {

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const bool plain = static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\';
    literal += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

}  // namespace

DType as_dtype(const Node& node) {
  const std::string name = as_string(node);
  return located(node, [&] { return parse_dtype(name); });
}

std::vector<DType> as_dtypes(const Node& node) {
  auto dtypes = as_set(node, [](const Node& item) {
    const std::string name = as_string(item);
    return located(item, [&] { return parse_cell_dtype(name); });
  });
  if (dtypes.empty()) node.fail("'" + node.key + "' is empty, so nothing would be tested");
  return dtypes;
}

Strings as_selectors(const Node& node) {
  return as_set(node, [](const Node& item) {
    const std::string name = as_string(item);
    return located(item, [&] { return canonical_selector(name); });
  });
}

Framework as_framework(const Node& node) {
  const std::string name = lower(as_string(node));
  if (name == "torch" || name == "triton") return Framework::pytorch;
  if (name == "tf") return Framework::tensorflow;
  if (name == "np") return Framework::numpy;
  return as_enum<Framework>(node, "framework");
}

TolerancePreset as_preset(const Node& node) {
  return as_enum<TolerancePreset>(node, "tolerance preset");
}

std::uint64_t as_seed(const Node& node) {
  if (node.kind != Node::Kind::string) {
    return static_cast<std::uint64_t>(as_integer(node, 0, std::numeric_limits<std::int64_t>::max()));
  }
  // TOML's integers stop at 2^63, so larger seeds are written as strings.
  std::uint64_t seed = 0;
  const std::string_view text = node.text;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  if (error != std::errc() || end != text.end()) node.fail("'seed' must be an integer from 0 to 2^64 - 1");
  return seed;
}

int as_case_count(const Node& node) {
  return static_cast<int>(as_integer(node, 1, 100'000));
}

std::vector<ToleranceSpec> as_tolerances(const Node& node) {
  std::vector<ToleranceSpec> tolerances;
  for (const Node& entry : as_entries(node)) {
    ToleranceSpec tolerance{.dtype = located(entry, [&] { return parse_dtype(entry.key); })};
    if (entry.kind == Node::Kind::table) {
      const Table table(&entry, "a tolerance", {"atol", "rtol"});
      table.read("atol", tolerance.atol, as_non_negative);
      table.read("rtol", tolerance.rtol, as_non_negative);
    } else {
      tolerance.atol = as_non_negative(entry);
      tolerance.rtol = 0;
    }
    tolerances.push_back(tolerance);
  }
  return tolerances;
}

Invariants as_invariants(const Node& node) {
  const Strings names{"non_negative", "shape_preserved", "no_nan", "no_inf"};
  Strings enabled;
  if (node.kind == Node::Kind::table) {
    const Table table(&node, "invariants", names);
    for (const Node& entry : node.children) {
      if (as_boolean(entry)) enabled.push_back(entry.key);
    }
  } else {
    for (const Node& item : as_items(node)) {
      enabled.push_back(as_string(item));
      if (!contains(names, enabled.back())) item.fail(unknown_name("invariant", enabled.back(), names));
    }
  }
  return {.non_negative = contains(enabled, "non_negative"),
          .shape_preserved = contains(enabled, "shape_preserved"),
          .no_nan = contains(enabled, "no_nan"),
          .no_inf = contains(enabled, "no_inf")};
}

Strings as_command(const Node& node) {
  // In a script of several lines, the last must not hide that another has failed.
  const char* flags = trim(node.text).find('\n') != std::string::npos ? "-ec" : "-c";
  Strings command = node.kind == Node::Kind::array ? as_strings(node) : Strings{"/bin/sh", flags, as_string(node)};
  if (command.empty() || trim(node.kind == Node::Kind::array ? command.front() : command.back()).empty()) {
    node.fail("'command' is empty");
  }
  return command;
}

std::string as_relative_path(const Node& node, const std::string& path) {
  std::string portable = path;
  std::ranges::replace(portable, '\\', '/');
  if (portable.empty()) node.fail("a path cannot be empty");
  if (portable.starts_with('/')) {
    node.fail("'" + path + "' is absolute; give it relative to the config file, so that agents can find it");
  }
  return fs::path(portable).lexically_normal().string();
}

bool is_dotted_name(const std::string& text) {
  const Strings parts = split(text, '.');
  return !parts.empty() && join(parts, ".") == text && std::ranges::all_of(parts, is_identifier);
}

EntryPoint as_callable(const Node& node) {
  const std::string text = as_string(node);
  const auto colon = text.rfind(':');
  const std::string location = text.substr(0, colon);
  const std::string function = colon == std::string::npos ? "" : text.substr(colon + 1);
  const bool is_file = location.ends_with(".py");
  if ((!is_file && !is_dotted_name(location)) || (colon != std::string::npos && !is_dotted_name(function))) {
    node.fail(fmt::format("'{}' must be pkg.mod:func or file.py:func, not '{}'", node.key, text));
  }
  if (is_file) return {EntryPoint::Kind::file, as_relative_path(node, location), function};
  return {EntryPoint::Kind::module, location, function};
}

std::int64_t as_extent(const Node& node) {
  return as_integer(node, 0, std::int64_t{1} << 40U);
}

std::int64_t as_axis(const Node& node) {
  return as_integer(node, -16, 15);
}

Strings as_paths(const Node& list) {
  Strings paths;  // With repeats, since a later glob can undo a negation.
  for (const Node& item : as_items(list)) {
    const auto [sign, path] = split_negation(as_string(item));
    paths.push_back(sign + as_relative_path(item, path));
  }
  return paths;
}

std::string as_expression(const Node& node) {
  if (node.kind == Node::Kind::integer) return std::to_string(as_extent(node));
  std::string text = as_string(node);
  located(node, [&] { return names_in_expression(text); });
  return text;
}

Strings as_shape(const Node& node) {
  constexpr std::size_t kMaxRank = 16;
  Strings shape;
  for (const Node& item : as_items(node)) shape.push_back(as_expression(item));
  if (shape.size() > kMaxRank) node.fail(fmt::format("a shape may have {} dims at most", kMaxRank));
  return shape;
}

std::string as_literal(const Node& node) {
  if (node.kind == Node::Kind::array) {
    Strings items;
    for (const Node& item : node.children) items.push_back(as_literal(item));
    return "[" + join(items) + "]";
  }
  if (node.kind == Node::Kind::boolean) return node.boolean ? "true" : "false";
  if (node.kind == Node::Kind::integer) return std::to_string(node.integer);
  if (node.kind == Node::Kind::string) return string_literal(node.text);
  if (node.kind != Node::Kind::real) fail_type(node, "a shape, a table or a scalar");
  if (std::isnan(node.real)) return "NaN";
  if (std::isinf(node.real)) return node.real > 0 ? "Infinity" : "-Infinity";
  return fmt::format("{:.17e}", node.real);
}

std::vector<ValueKind> as_value_kinds(const Node& list) {
  return as_set(list, [](const Node& item) { return as_enum<ValueKind>(item, "kind of values"); });
}

std::vector<Layout> as_layouts(const Node& list) {
  return as_set(list, [](const Node& item) { return as_enum<Layout>(item, "layout"); });
}

}  // namespace fleet
