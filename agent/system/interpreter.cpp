#include "agent/system/interpreter.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

constexpr const char* kProbe = R"(
import importlib.util, json, site, sys
sys.exit("it is older than Python 3.9") if sys.version_info < (3, 9) else None
packages = [name for name in ("numpy", "torch", "triton", "jax", "tensorflow") if importlib.util.find_spec(name)]
print("\n" + json.dumps({"executable": sys.executable, "version": sys.version.split()[0], "packages": packages,
                         "folders": [sys.prefix, sys.base_prefix] + sys.path, "user_base": site.getuserbase()}))
)";

/// Where tools and libraries are. Anything else could be a secret.
constexpr std::array kInherited{"PATH",
                                "LD_LIBRARY_PATH",
                                "LIBRARY_PATH",
                                "CPATH",
                                "PYTHONPATH",
                                "CUDA_HOME",
                                "CUDA_PATH",
                                "VIRTUAL_ENV",
                                "CONDA_PREFIX",
                                "CC",
                                "CXX",
                                "TZ",
                                "ROCM_PATH",
                                "ROCR_VISIBLE_DEVICES",
                                "HSA_OVERRIDE_GFX_VERSION",
                                "ZE_FLAT_DEVICE_HIERARCHY",
                                "ZE_ENABLE_PCI_ID_DEVICE_ORDER",
                                "OCL_ICD_VENDORS",
                                "OCL_ICD_FILENAMES"};

/// A version manager's shim needs them all.
Variables all_variables(const EnvironmentSettings& environment) {
  Variables variables = current_variables();
  for (const auto& [name, value] : environment.variables) variables[name] = value;
  return variables;
}

Interpreter probe(const fs::path& python, const EnvironmentSettings& environment) {
  Strings argv = probe_arguments();
  argv.insert(argv.begin(), python);
  const Captured probed = capture({.argv = argv, .variables = all_variables(environment), .directory = "/"});
  if (!probed.status.ok() || !trim(probed.out).ends_with('}')) {
    const std::string cause =
        probed.err.empty() ? "it does not answer as Python does" : abridged(trim(probed.err), 300);
    throw std::runtime_error(fmt::format("{}: {}", python.string(), cause));
  }
  Interpreter interpreter = read_probe(probed.out);
  const Interpreter bare = without_python(environment);
  for (const auto& [name, value] : bare.variables) interpreter.variables[name] = value;
  std::ranges::copy(bare.folders, std::back_inserter(interpreter.folders));

  // A build's `python3` must be the one that will import what it builds.
  const std::string bin = fs::path(interpreter.executable).parent_path();
  interpreter.variables["PATH"].insert(0, bin + ":");
  interpreter.folders.push_back(bin);
  std::erase_if(interpreter.folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return interpreter;
}

}  // namespace

Strings probe_arguments() {
  return {"-c", kProbe};
}

Interpreter read_probe(const std::string& output) {
  const Strings lines = split(trim(output), '\n');
  const Json facts = parse_json(lines.empty() ? "" : lines.back());
  Interpreter python;
  read_member(facts, "executable", python.executable);
  read_member(facts, "version", python.version);
  read_member(facts, "packages", python.packages);
  read_member(facts, "folders", python.folders);
  read_member(facts, "user_base", python.variables["PYTHONUSERBASE"]);
  return python;
}

Interpreter without_python(const EnvironmentSettings& environment) {
  const Variables variables = all_variables(environment);
  Interpreter bare{.variables = {{"LANG", "C.UTF-8"}, {"PATH", "/usr/local/bin:/usr/bin:/bin"}}};
  for (const char* name : kInherited) {
    if (!variables.contains(name)) continue;
    bare.variables[name] = variables.at(name);
    std::ranges::copy_if(split(variables.at(name), ':'), std::back_inserter(bare.folders),
                         [](const std::string& folder) { return folder.starts_with('/'); });
  }
  for (const auto& [name, value] : environment.variables) bare.variables[name] = value;
  return bare;
}

Interpreter find_interpreter(const EnvironmentSettings& environment) {
  const std::string name = environment.python.empty() ? "python3" : environment.python;
  Strings refusals;
  std::optional<Interpreter> for_suites;  // They need no numpy.
  for (const fs::path& python : find_programs(name)) {
    try {
      Interpreter found = probe(python, environment);
      if (contains(found.packages, "numpy")) return found;
      if (!for_suites) for_suites = std::move(found);
    } catch (const std::runtime_error& error) {
      refusals.emplace_back(error.what());
    }
    if (!environment.python.empty()) break;
  }
  if (for_suites) return *for_suites;
  if (refusals.empty()) refusals.push_back(name + " is not a program on this machine");
  throw std::runtime_error(
      fmt::format("no usable Python ({}); set FLEET_PYTHON to one with numpy", join(refusals, "; ")));
}

}  // namespace fleet
