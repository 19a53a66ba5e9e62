#include "cli/project/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <span>

#include "cli/project/cmake_survey.hpp"
#include "cli/project/environment_survey.hpp"
#include "cli/project/git.hpp"
#include "cli/project/kernel_survey.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::string_view kBuildTimeout = "build_timeout = 1800\n";

/// JSON's strings are TOML's too, but for DEL.
std::string in_toml(const std::string& text) {
  return boost::replace_all_copy(dump_json(text), "\x7f", "\\u007f");
}

std::string one_line(const std::string& text) {
  std::string line = printable(text);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return line;
}

/// These write nothing for an empty value.
std::string toml_line(std::string_view key, const std::string& text) {
  return text.empty() ? "" : fmt::format("{} = {}\n", key, in_toml(text));
}

std::string toml_line(std::string_view key, Strings list) {
  for (std::string& item : list) item = in_toml(item);
  return list.empty() ? "" : fmt::format("{} = [{}]\n", key, join(list));
}

std::string toml_line(std::string_view key, const Variables& table) {
  Strings entries;
  for (const auto& [name, value] : table) entries.push_back(name + " = " + in_toml(value));
  return entries.empty() ? "" : fmt::format("{} = {{ {} }}\n", key, join(entries));
}

std::string name_line(const std::string& name) {
  constexpr std::size_t kLongestName = 190;
  const std::string line = one_line(name);
  return toml_line("name", storable(line.substr(line.size() - std::min(line.size(), kLongestName))));
}

std::string write_environment(const ProposedEnvironment& environment) {
  return "\n[environments.default]\n" + toml_line("pixi", environment.pixi) + toml_line("conda", environment.conda) +
         toml_line("pyproject", environment.pyproject) + toml_line("extras", environment.extras) +
         toml_line("groups", environment.groups) + toml_line("requirements", environment.requirements) +
         toml_line("packages", environment.packages) + toml_line("files", environment.files) +
         toml_line("variables", environment.variables) +
         (environment.system_packages
              ? "system_packages = true  # The agent's own, such as its PyTorch, show through.\n"
              : "");
}

std::string write_suite(const ProposedSuite& suite) {
  std::string lines = "[[suites]]\n" + name_line(suite.name) + toml_line("build", suite.build);
  if (!suite.build.empty()) lines += kBuildTimeout;
  lines += toml_line("command", suite.command) + toml_line("variables", suite.variables);
  if (suite.runs_whole) lines += "parts = 1\n";
  if (suite.needs_nvidia) lines += "requires = { compute_capability = 5.0 }\n";
  if (suite.is_off) lines = "# " + join(split(lines, '\n'), "\n# ") + '\n';
  return (suite.origin.empty() ? "\n" : "\n# From " + one_line(suite.origin) + ".\n") + lines;
}

/// Whoever reviews the config has not seen the warnings.
std::string write_notices(const Strings& notices) {
  std::string text = notices.empty() ? "" : "\n# 'fleetctl init' warned:\n";
  for (const auto& notice : notices) text += "# - " + one_line(notice) + '\n';
  return text;
}

std::string write_kernels(const std::vector<ProposedKernel>& kernels) {
  std::string text;
  for (const ProposedKernel& kernel : kernels) {
    text += "\n[[kernels]]\n" + name_line(kernel.name) + toml_line("source", kernel.source) +
            toml_line("entry", kernel.entry) + toml_line("include_dirs", kernel.include_dirs) +
            toml_line("flags", kernel.flags);
  }
  return text;
}

/// A Makefile's main target, whatever it runs.
std::vector<ProposedSuite> propose_make_suite(ProjectFiles& tree) {
  const TestScripts scripts = find_make_scripts(tree);
  if (scripts.empty() || scripts.front().commands.empty()) return {};
  Strings others;
  for (const TestScript& script : std::span(scripts).subspan(1)) others.push_back(script.name);
  if (!others.empty()) tree.note("these targets of the Makefile got no suite of their own: " + join(others));
  return {{.name = scripts.front().name,
           .origin = scripts.front().origin,
           .command = shell_line({"make", scripts.front().name})}};
}

std::string write_python_settings(const PythonPackage& package, Strings python_path) {
  std::ranges::replace(python_path, std::string(), std::string("."));
  std::string text = python_path.size() > 1 ? toml_line("python_path", python_path) : "";
  if (!package.build.empty())
    text += fmt::format("\n[build]\n{}\n[ci]\n{}", toml_line("command", package.build), kBuildTimeout);
  return text;
}

}  // namespace

std::string propose_project_table(const fs::path& folder) {
  const std::string name = name_after_repository(folder);
  return "[project]\n" + name_line(trim(name).empty() ? "unnamed" : name);
}

Proposal survey_project(const fs::path& folder) {
  ProjectFiles tree(folder);
  std::string config = propose_project_table(folder);
  PytestSurvey tests = survey_pytest(tree);
  std::vector<ProposedSuite> suites = tests.suites;
  PythonPackage package;
  if (!suites.empty()) {
    package = find_python_package(tree);
    for (const auto& root : package.roots) append_unique(tests.python_path, root);
    append_unique(tests.python_path, "");
    config += write_python_settings(package, tests.python_path);
  }
  const std::optional<CtestSurvey> ctest = survey_ctest(tree);
  if (ctest) suites.push_back(ctest->suite);
  if (suites.empty()) suites = propose_make_suite(tree);
  if (suites.empty()) suites = survey_cuda_programs(tree);

  if (suites.empty()) {
    const std::string kernels = write_kernels(survey_kernels(tree));
    if (!tree.own_files().empty())
      tree.note("no tests were found: none for pytest or CTest, no 'make test', and no CUDA program");
    if (kernels.empty()) return {.notices = tree.notices()};
    return {config +
                "\n# These are compiled and checked. To test one, give it a reference, inputs, outputs, args, grid and "
                "block." +
                kernels,
            "lint", tree.notices()};
  }
  if (const auto environment = survey_environment(tree, package, tests, ctest ? ctest->tools : Strings{}))
    config += write_environment(*environment);
  for (const ProposedSuite& suite : suites) config += write_suite(suite);
  return {config + write_notices(tree.notices()), "run", tree.notices()};
}

Proposal propose_kernels(const fs::path& folder) {
  ProjectFiles tree(folder);
  std::string kernels = write_kernels(survey_kernels(tree));
  return {std::move(kernels), "lint", tree.notices()};
}

}  // namespace fleet
