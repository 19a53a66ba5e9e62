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
sys.exit("it has no numpy") if "numpy" not in packages else None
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

Interpreter probe(const fs::path& python, const EnvironmentSettings& environment) {
  Variables variables = current_variables();  // A version manager's shim needs them all.
  for (const auto& [name, value] : environment.variables) variables[name] = value;
  const Captured probed = capture({.argv = {python, "-c", kProbe}, .variables = variables, .directory = "/"});
  if (!probed.status.ok() || !trim(probed.out).ends_with('}')) {
    const std::string cause =
        probed.err.empty() ? "it does not answer as Python does" : abridged(trim(probed.err), 300);
    throw std::runtime_error(fmt::format("{}: {}", python.string(), cause));
  }
  const Json facts = parse_json(split(probed.out, '\n').back());
  Interpreter interpreter{facts.at("executable"), facts.at("version"), facts.at("packages"), facts.at("folders")};
  interpreter.variables = {{"LANG", "C.UTF-8"}, {"PYTHONUSERBASE", facts.at("user_base")}};
  for (const char* name : kInherited) {
    if (!variables.contains(name)) continue;
    interpreter.variables[name] = variables[name];
    std::ranges::copy(split(variables[name], ':'), std::back_inserter(interpreter.folders));
  }
  for (const auto& [name, value] : environment.variables) interpreter.variables[name] = value;

  // A build's `python3` must be the one that will import what it builds.
  const std::string bin = fs::path(interpreter.executable).parent_path();
  const std::string path = variables.contains("PATH") ? variables["PATH"] : "/usr/local/bin:/usr/bin:/bin";
  interpreter.variables["PATH"] = bin + ":" + path;
  interpreter.folders.push_back(bin);
  std::erase_if(interpreter.folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return interpreter;
}

}  // namespace

Interpreter find_interpreter(const EnvironmentSettings& environment) {
  const std::string name = environment.python.empty() ? "python3" : environment.python;
  Strings refusals;
  for (const fs::path& python : find_programs(name)) {
    try {
      return probe(python, environment);
    } catch (const std::runtime_error& error) {
      refusals.emplace_back(error.what());
    }
    if (!environment.python.empty()) break;
  }
  if (refusals.empty()) refusals.push_back(name + " is not a program on this machine");
  throw std::runtime_error(
      fmt::format("no usable Python ({}); set FLEET_PYTHON to one with numpy", join(refusals, "; ")));
}

}  // namespace fleet
