#include "shared/config/environments.hpp"

#include <fmt/core.h>

#include "shared/config/picking.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

/// It becomes an argument, which must not pass for a flag.
std::string as_operand(const Node& node) {
  const std::string text = as_string(node);
  if (trim(text).empty() || trim(text).starts_with('-') || text != printable(text) ||
      text.find('\n') != std::string::npos)
    node.fail(fmt::format("'{}' must be one line that does not begin with '-'", abridged(text, 80)));
  return std::string(trim(text));
}

Strings as_operands(const Node& list) {
  return as_set(list, as_operand);
}

std::string as_image(const Node& node) {
  std::string image = as_operand(node);
  if (image.starts_with("docker://")) image.erase(0, std::string_view("docker://").size());
  const auto is_odd = [](unsigned char c) {
    return std::isalnum(c) == 0 && std::string_view("._-/:@[]").find(static_cast<char>(c)) == std::string_view::npos;
  };
  if (image.empty() || std::ranges::any_of(image, is_odd) || image.find("//") != std::string::npos)
    node.fail("'" + image + "' is no image; write it as in nvidia/cuda:12.8.0-devel-ubuntu24.04");
  return image;
}

void refuse_together(const Table& table, const char* key, const Strings& others) {
  for (const auto& other : table.find(key) != nullptr ? others : Strings{}) {
    if (const Node* node = table.find(other)) node->fail(fmt::format("'{}' cannot go with '{}'", other, key));
  }
}

void require_beside(const Table& table, const char* key, const char* needed) {
  if (const Node* node = table.find(key); node != nullptr && table.find(needed) == nullptr)
    node->fail(fmt::format("'{}' needs '{}'", key, needed));
}

EnvironmentSpec as_declared_environment(const Node& node, Config& config) {
  const Table table(&node, "an environment",
                    split("image setup files requirements packages pyproject extras groups pixi pixi_environment conda "
                          "python system_packages variables secrets timeout",
                          ' '));
  const auto as_file = [&](const Node& item) {
    std::string path = as_relative_path(item, as_operand(item));
    config.files.push_back({.path = path, .where = item.where, .environment = node.key});
    return path;
  };
  EnvironmentSpec spec;
  table.read("image", spec.image, as_image);
  table.read("pixi", spec.pixi, as_file);
  table.read("pixi_environment", spec.pixi_environment, as_operand);
  table.read("conda", spec.conda, as_file);
  table.read("python", spec.python, as_operand);
  table.read("pyproject", spec.pyproject, as_file);
  table.read("extras", spec.extras, as_operands);
  table.read("groups", spec.groups, as_operands);
  table.read("requirements", spec.requirements, [&](const Node& list) { return as_set(list, as_file); });
  table.read("packages", spec.packages, as_operands);
  table.read("setup", spec.setup, as_command);
  table.read("files", spec.files, as_paths);
  table.read("variables", spec.variables, as_variables);
  table.read("secrets", spec.secrets, as_secret_names);
  table.read("timeout", spec.timeout, as_seconds);
  // An image is mostly chosen for the PyTorch that it has.
  spec.system_packages = !spec.image.empty() && spec.python.empty() && !spec.uses_pixi();
  table.read("system_packages", spec.system_packages, as_boolean);
  refuse_together(table, "pixi", {"conda", "python", "system_packages"});
  refuse_together(table, "conda", {"python", "system_packages"});
  if (spec.system_packages) refuse_together(table, "system_packages", {"python"});
  require_beside(table, "extras", "pyproject");
  require_beside(table, "groups", "pyproject");
  require_beside(table, "pixi_environment", "pixi");
  return spec;
}

/// Globs pick among those that are declared. Any other name is an agent's.
Strings name_environments(const Node& list, const Config& config) {
  Strings given = as_set(list, as_name);
  if (given.empty()) list.fail("'environment' is empty; leave it out to have the default");
  if (join(given).find_first_of("*?!") == std::string::npos) return given;
  Strings names;
  for (const auto& [name, spec] : config.environments) names.push_back(name);
  const Picker picker = located(list, [&] { return Picker(given, "environment", names); });
  std::erase_if(names, [&](const std::string& name) { return !picker.picks({name}); });
  if (names.empty()) list.fail("'environment' takes every environment away");
  return names;
}

}  // namespace

void read_environments(const Node* node, Config& config) {
  for (const Node& entry : entries_at(node)) {
    located(entry, [&] { require_name("an environment's name", entry.key); });
    config.environments[entry.key] = as_declared_environment(entry, config);
  }
}

std::vector<Subject> vary_environments(const Node* list, const Subject& subject, const Config& config) {
  const Strings usual{config.environments.contains(kDefaultEnvironment) ? kDefaultEnvironment : ""};
  const Strings names = list != nullptr ? name_environments(*list, config) : usual;
  std::vector<Subject> all;
  for (const auto& name : names) {
    OpSpec& spec = all.emplace_back(subject).spec;
    spec.environment = name;
    if (names.size() > 1) spec.name += '@' + name;
    const auto declared = config.environments.find(name);
    if (declared == config.environments.end()) continue;
    spec.declared_environment = declared->second;
    if (spec.is<KernelSpec>() && !declared->second.image.empty()) {
      throw ConfigError(subject.where,
                        fmt::format("a kernel is compiled and launched on the host, so it cannot have the image of "
                                    "'{}'; give it another environment, or test it by a suite",
                                    name));
    }
  }
  return all;
}

void require_secret_name(const std::string& name) {
  if (!is_identifier(name) || name.size() > 100 || name.starts_with("FLEET_") || name.ends_with("_VISIBLE_DEVICES") ||
      contains({"PATH", "HOME", "ZE_AFFINITY_MASK"}, name))
    throw InputError(
        fmt::format("'{}' cannot be a secret's name; take one such as HF_TOKEN", printable(abridged(name, 100))));
}

Strings as_secret_names(const Node& list) {
  return as_set(list, [](const Node& item) {
    std::string name = as_string(item);
    located(item, [&] { require_secret_name(name); });
    return name;
  });
}

}  // namespace fleet
