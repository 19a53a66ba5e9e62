#include "agent/system/toolchain.hpp"

#include "shared/base/process.hpp"
#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

/// Empty if there is no such program, or it does not answer.
std::string version_of(const std::string& name, const Variables& variables) {
  const auto program = find_tool(name, variables);
  if (!program) return {};
  const Captured said = capture({.argv = {*program, "--version"}, .variables = variables, .directory = "/"});
  return said.status.ok() ? find_version(said.out) : "";
}

}  // namespace

Variables describe_toolchain(const Interpreter& python, Vendor vendor) {
  const Variables& variables = python.variables;
  Variables versions{{"c++", version_of(variables.contains("CXX") ? variables.at("CXX") : "c++", variables)}};
  if (vendor == Vendor::nvidia) versions["nvcc"] = version_of("nvcc", variables);
  if (vendor == Vendor::amd) versions["hipcc"] = version_of("hipcc", variables);
  std::erase_if(versions, [](const auto& entry) { return entry.second.empty(); });
  return versions;
}

}  // namespace fleet
