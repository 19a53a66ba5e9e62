#include "agent/workspace/recipe.hpp"

#include <algorithm>

namespace fleet {
namespace {

/// As uv, pip, pixi, conda, skopeo, git and curl word it.
constexpr std::array kOutageSymptoms{"connection refused",
                                     "connection reset",
                                     "connection closed",
                                     "connection aborted",
                                     "connection error",
                                     "error sending request",
                                     "failed to connect",
                                     "failed to establish a new connection",
                                     "could not resolve host",
                                     "dns error",
                                     "no such host",
                                     "name resolution",
                                     "name or service not known",
                                     "network is unreachable",
                                     "no route to host",
                                     "timed out",
                                     "i/o timeout",
                                     "handshake timeout",
                                     "server error",
                                     "bad gateway",
                                     "service unavailable",
                                     "gateway time",
                                     "too many requests",
                                     "toomanyrequests",
                                     "error responses",
                                     "unexpected http status: 5",
                                     "condahttperror",
                                     "401 unauthorized",
                                     "403 forbidden",
                                     "lack of valid authentication"};

fs::path beside(const std::string& file, const char* name) {
  return fs::path(file).parent_path() / name;
}

Strings with_each(Strings argv, const char* flag, const Strings& values) {
  for (const auto& value : values) argv.insert(argv.end(), {flag, value});
  return argv;
}

void add_pixi_steps(const EnvironmentSpec& spec, const Kitchen& kitchen, std::vector<Strings>& steps) {
  const fs::path manifest = spec.conda.empty() ? fs::path(spec.pixi) : beside(spec.conda, "pixi.toml");
  const std::string folder = "./" + manifest.parent_path().string();
  if (!spec.conda.empty()) {
    // To conda that is a switch, and pixi would take it for a channel.
    steps.push_back(
        {"sed", "-i", "-E", R"(/^\s*-\s*nodefaults\s*$/d; s/,\s*nodefaults\b|\bnodefaults\s*,//)", "./" + spec.conda});
    steps.push_back({"pixi", "init", "--import", spec.conda, folder});
  }
  steps.push_back({"pixi", "install", "--manifest-path", manifest, "--environment", spec.pixi_environment});
  if (spec.conda.empty() && kitchen.has_file(beside(spec.pixi, "pixi.lock"))) steps.back().emplace_back("--locked");
  steps.push_back(
      {"/bin/sh", "-c",
       R"(env -0 >"$FLEET_ENV/$0" && file=$1 && shift && pixi run --frozen "$@" env -0 >"$FLEET_ENV/$file")",
       kBeforeActivation, kAfterActivation, "--manifest-path", manifest, "--environment", spec.pixi_environment});
  // Its programs know where they were installed, so it stays there.
  steps.push_back({"/bin/sh", "-c", R"(cd "$0" && for each in "$PWD"/*; do ln -s "$each" "$FLEET_ENV/"; done)",
                   folder + "/.pixi/envs/" + spec.pixi_environment});
}

void add_uv_steps(const EnvironmentSpec& spec, const Kitchen& kitchen, std::vector<Strings>& steps) {
  const std::string own = kitchen.folder / "bin/python3";
  const std::string borrow = kitchen.runner / "fleet_runner/borrowing.py";
  const bool borrows = spec.system_packages && !kitchen.python.empty();
  const std::string python = spec.python.empty() ? kitchen.python : spec.python;
  if (!spec.uses_pixi())
    steps.push_back(
        with_each({"uv", "venv", "--no-project", "--allow-existing", kitchen.folder}, "--python", split(python, '\n')));
  if (borrows) steps.push_back({kitchen.python, borrow, "begin", kitchen.folder});
  const Strings where{"--python", own, "--project", "./" + fs::path(spec.pyproject).parent_path().string()};
  const auto uv = [&](Strings argv) {
    argv.insert(argv.end(), where.begin(), where.end());
    return argv;
  };
  const Strings install = uv({"uv", "pip", "install"});
  // In one go, so that a conflict among their pins is told.
  Strings listed = with_each(install, "-r", spec.requirements);
  if (!spec.pyproject.empty() && kitchen.has_file(beside(spec.pyproject, "uv.lock"))) {
    // The lock names its own indexes, and would count as outdated under the agent's.
    const Strings sync =
        uv({"/usr/bin/env", "-u", "UV_DEFAULT_INDEX", "UV_PROJECT_ENVIRONMENT=" + kitchen.folder.string(), "uv", "sync",
            "--locked", "--inexact", "--no-install-project"});
    steps.push_back(with_each(with_each(sync, "--extra", spec.extras), "--group", spec.groups));
  } else if (!spec.pyproject.empty()) {
    listed = with_each(with_each(listed, "-r", {spec.pyproject}), "--extra", spec.extras);
    for (const auto& group : spec.groups) listed.insert(listed.end(), {"--group", spec.pyproject + ':' + group});
  }
  if (listed != install) steps.push_back(listed);
  if (!spec.packages.empty()) std::ranges::copy(spec.packages, std::back_inserter(steps.emplace_back(install)));
  // A dependency may have brought a release of it, which would be tested in place of the change.
  if (!kitchen.project.empty()) steps.push_back(uv({"uv", "pip", "uninstall", "--quiet", kitchen.project}));
  if (borrows) steps.push_back({kitchen.python, borrow, "end", kitchen.folder});
}

}  // namespace

std::vector<Strings> list_steps(const EnvironmentSpec& spec, const Kitchen& kitchen) {
  std::vector<Strings> steps;
  if (spec.uses_pixi()) add_pixi_steps(spec, kitchen, steps);
  if (spec.uses_uv()) add_uv_steps(spec, kitchen, steps);
  if (!spec.setup.empty()) steps.push_back(spec.setup);
  // Otherwise the agent's pytest would be found, and would test the agent's packages.
  steps.push_back({"/bin/sh", "-c", R"(cd "$FLEET_ENV"; for name in pytest py.test torchrun; do
    [ -e bin/python3 ] && [ ! -e bin/$name ] || continue
    case $name in torchrun) module=torch.distributed.run;; *) module=pytest;; esac
    printf '#!/bin/sh\nexec python3 -m %s "$@"\n' $module >bin/$name && chmod +x bin/$name || exit
  done)"});
  return steps;
}

Variables find_activation(const std::string& before, const std::string& after) {
  const auto read = [](const std::string& listing) {
    Variables variables;
    for (const auto& entry : split(listing, '\0'))
      variables[entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
    return variables;
  };
  Variables old = read(before);
  Variables changed = read(after);
  std::erase_if(changed, [&](const auto& entry) {
    return entry.second == old[entry.first] || contains({"PWD", "OLDPWD", "SHLVL", "_", "INIT_CWD"}, entry.first);
  });
  Strings added = split(changed["PATH"], ':');
  std::erase_if(added,
                [known = split(old["PATH"], ':')](const std::string& folder) { return contains(known, folder); });
  changed["PATH"] = join(added, ":");
  return changed;
}

bool tells_of_outage(std::string_view line) {
  const std::string text = lower(line);
  return std::ranges::any_of(kOutageSymptoms,
                             [&](const char* symptom) { return text.find(symptom) != std::string::npos; });
}

}  // namespace fleet
