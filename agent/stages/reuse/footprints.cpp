#include "agent/stages/reuse/footprints.hpp"

#include <algorithm>

#include "agent/system/machine.hpp"
#include "agent/system/software_stamp.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/base/version.hpp"

namespace fleet {
namespace {

// These lie elsewhere on each agent.
constexpr std::string_view kEnvironment = "$FLEET_ENV/";
constexpr std::string_view kHome = "$HOME/";
/// Stands for all the variables that tell of a run.
constexpr const char* kAllVariables = "*";

/// Nothing for what only this attempt has.
std::optional<std::string> make_portable(const std::string& path, const Workspace& workspace) {
  if (!path.starts_with('/') || is_within(path, workspace.scope->scratch())) return std::nullopt;
  for (const auto& [mark, folder] : {std::pair(kEnvironment, workspace.environment->folder),
                                     {kHome, workspace.home()},
                                     {kHome, workspace.scope->home()}}) {
    if (!folder.empty() && path.starts_with(folder.native() + '/'))
      return std::string(mark) + path.substr(folder.native().size() + 1);
  }
  return path;
}

/// One word.
std::string stamp_outside(const std::string& path, const Cell& cell) {
  const Workspace& workspace = *cell.workspace;
  const bool is_made = path.starts_with(kEnvironment);
  fs::path real = is_made ? workspace.environment->folder / path.substr(kEnvironment.size()) : fs::path(path);
  if (path.starts_with(kHome)) real = workspace.home() / path.substr(kHome.size());
  // No job can write an environment, and each agent makes its own at another time, with its own path in a few files.
  if (is_made && (path.ends_with(".dist-info") || path.ends_with(".pth") || path.ends_with(".cfg"))) return "-";
  return workspace.facts->stamps.get(
      path, [&] { return path.ends_with('/') ? stamp_listing(real) : stamp_tree(real, !is_made, cell.at.stop); });
}

const std::string& digest_of_built(const std::string& path, const Workspace& workspace) {
  return workspace.facts->stamps.get("built " + path, [&] {
    const std::optional<std::string> content = read_file_within(workspace.root, path);
    // One that is too large to read is never the same.
    return content ? sha256(*content) : random_hex(8);
  });
}

Variables variables_of_run(const Cell& cell) {
  Variables variables = run_variables(cell.settings.facts);
  variables["FLEET_CHANGED_FILES"] = sha256(dump_json(cell.settings.facts.changed_files));
  variables["FLEET_DEVICE"] = cell.at.device.id;
  variables[kAllVariables] = sha256(dump_json(variables));
  return variables;
}

/// Those that the config, or a file that was used, has the name of.
Variables find_named_variables(const Footprint& footprint, const Cell& cell) {
  const Workspace& workspace = *cell.workspace;
  Variables variables = variables_of_run(cell);
  const auto names_in = [&](const std::string& text) {
    std::string names;
    for (const auto& [name, value] : variables) names += text.find(name) != std::string::npos ? name + ' ' : "";
    return names;
  };
  std::string named = names_in(dump_json(cell.op));
  for (const auto& path : footprint.modules)
    named += workspace.facts->stamps.get("names " + path,
                                         [&] { return names_in(read_file_within(workspace.root, path).value_or("")); });
  std::erase_if(variables, [&](const auto& variable) {
    return variable.first != kAllVariables && named.find(variable.first + ' ') == std::string::npos;
  });
  return variables;
}

std::string name_machine(const Host& host) {
  return sha256(host_name() + host.state().string() + host.profile().name);
}

}  // namespace

std::string describe_setup(const Cell& cell, const Strings& earlier_failures, const Host& host) {
  OpSpec op = cell.op;
  op.line = 0;
  op.dtypes.clear();
  const RunSettings& settings = cell.settings;
  const Device& device = cell.at.device;
  const Environment& environment = *cell.workspace->environment;
  // A declared one has its own path in these, and its folder is named after all that it is made from.
  const Json python = environment.is_declared()
                          ? Json(environment.folder.filename().string())
                          : Json::array({environment.python.executable, environment.python.variables});
  return sha256(dump_json(Json::array({version(),
                                       host.runner_folder().filename().string(),
                                       op,
                                       cell.dtype,
                                       settings.directory,
                                       settings.python_path,
                                       settings.build_command,
                                       settings.build_variables,
                                       settings.caches,
                                       settings.test_timeout,
                                       settings.warn_threshold,
                                       settings.fail_on_regression,
                                       std::set(earlier_failures.begin(), earlier_failures.end()),
                                       device.arch,
                                       device.product,
                                       device.driver,
                                       cell.at.companions.size(),
                                       python,
                                       environment.python.version,
                                       cell.kernel ? sha256(cell.kernel->image) : ""})));
}

Footprint take_footprint(const Cell& cell, bool was_seen, const Host& host) {
  const Workspace& workspace = *cell.workspace;
  const Usage& usage = cell.at.ledger->usage;
  Footprint footprint{usage.modules, usage.late_modules, usage.search_path, usage.roots, usage.touches};
  const std::optional<std::set<std::string>> native = workspace.opens->unexplained();
  if (!was_seen || !native) footprint.touches.emplace();
  for (const auto& path : native.value_or(std::set<std::string>{})) footprint.touches.insert({TouchKind::file, path});

  const auto note_if_built = [&](const std::string& path) {
    if (workspace.manifest.resolve(path) == nullptr) footprint.built[path] = digest_of_built(path, workspace);
  };
  std::ranges::for_each(footprint.modules, note_if_built);
  for (const Touch& touch : footprint.touches) {
    if (was_seen && touch.kind == TouchKind::file && workspace.opens->was_there(touch.path)) note_if_built(touch.path);
  }
  for (const auto& path : usage.outside) {
    if (auto portable = make_portable(path, workspace)) footprint.outside.insert(std::move(*portable));
  }
  for (const auto& path : footprint.outside) footprint.outside_stamp += stamp_outside(path, cell) + ' ';
  footprint.variables = find_named_variables(footprint, cell);
  footprint.machine = name_machine(host);
  return footprint;
}

std::optional<std::string> find_change_around(const Footprint& footprint, const Cell& cell) {
  Variables variables = variables_of_run(cell);
  for (const auto& [name, value] : footprint.variables) {
    if (name != kAllVariables && variables[name] != value) return "the variable " + name;
  }
  for (const auto& [path, digest] : footprint.built) {
    if (digest_of_built(path, *cell.workspace) != digest) return "the built file " + path;
  }
  std::string stamps;
  for (const auto& path : footprint.outside) {
    stamps += stamp_outside(path, cell) + ' ';
    if (!footprint.outside_stamp.starts_with(stamps)) return "the machine's " + path;
  }
  return std::nullopt;
}

bool has_same_world(const Footprint& footprint, const Cell& cell, const Host& host) {
  const Workspace& workspace = *cell.workspace;
  const auto look = [&] { return host.find_last_change(*workspace.environment, cell.at.stop); };
  return footprint.machine == name_machine(host) &&
         Variables(footprint.variables)[kAllVariables] == variables_of_run(cell).at(kAllVariables) &&
         workspace.facts->last_change.get("", look) < footprint.began_at;
}

}  // namespace fleet
