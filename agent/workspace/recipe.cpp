#include "agent/workspace/recipe.hpp"

#include <algorithm>
#include <map>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kLongestRecipeFile = std::int64_t{1} << 20U;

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
                                     "condahttperror"};

Strings words_in(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("\t\n\"'=;&|<>(),[]").find(c) != std::string_view::npos; }, ' ');
  Strings words = split(text, ' ');
  for (std::string& word : words) {
    if (word.starts_with("-r") || word.starts_with("-c")) word.erase(0, 2);
  }
  return words;
}

class Ingredients {
 public:
  Ingredients(const Manifest& snapshot, const fs::path& directory, const ReadFile& read)
      : snapshot_(snapshot), directory_(directory), read_(read) {}

  /// A list of requirements, or a script, may name further files: from its own folder, or from where it is run.
  void add(const fs::path& given) {
    const fs::path path = given.lexically_normal();
    const SnapshotFile* file = path.is_relative() && *path.begin() != ".." ? snapshot_.resolve(path) : nullptr;
    if (file == nullptr || !files_.emplace(path, *file).second) return;
    files_.at(path).path = path;
    if (file->size > kLongestRecipeFile ||
        !contains({".txt", ".in", ".sh", ".yml", ".yaml"}, path.extension().string()))
      return;
    for (const auto& line : split(decode_text_file(read_(*file)), '\n')) {
      add_named(line.substr(0, line.find('#')), path.parent_path());
      add_named(line.substr(0, line.find('#')), directory_);
    }
  }

  void add_named(const std::string& text, const fs::path& folder) {
    for (const auto& word : words_in(text)) {
      if (!word.empty()) add(folder / word);
    }
  }

  /// A folder stands for all that it holds.
  void add_matching(const Strings& globs, const fs::path& folder) {
    Strings patterns;
    for (const auto& glob : globs) {
      const std::size_t mark = glob.starts_with('!') ? 1 : 0;
      patterns.push_back(glob.substr(0, mark) + (folder / glob.substr(mark) / "**").lexically_normal().string());
    }
    for (const SnapshotFile& file : snapshot_.files) {
      if (!patterns.empty() && matches_any_glob(patterns, file.path)) add(file.path);
    }
  }

  Manifest finish() const {
    Manifest manifest;
    for (const auto& [path, file] : files_) manifest.files.push_back(file);
    return manifest;
  }

 private:
  const Manifest& snapshot_;
  const fs::path& directory_;
  const ReadFile& read_;
  std::map<std::string, SnapshotFile> files_;
};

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
  if (!spec.conda.empty()) steps.push_back({"pixi", "init", "--import", spec.conda, folder});
  steps.push_back({"pixi", "install", "--manifest-path", manifest, "--environment", spec.pixi_environment});
  if (spec.conda.empty() && kitchen.has_file(beside(spec.pixi, "pixi.lock"))) steps.back().emplace_back("--locked");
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
  const Strings install{"uv", "pip", "install", "--python", own};
  if (!spec.pyproject.empty() && kitchen.has_file(beside(spec.pyproject, "uv.lock"))) {
    // The lock names its own indexes, and would count as outdated under the agent's.
    const Strings sync{"/usr/bin/env",
                       "-u",
                       "UV_DEFAULT_INDEX",
                       "UV_PROJECT_ENVIRONMENT=" + kitchen.folder.string(),
                       "uv",
                       "sync",
                       "--locked",
                       "--inexact",
                       "--no-install-workspace",
                       "--python",
                       own,
                       "--project",
                       "./" + fs::path(spec.pyproject).parent_path().string()};
    steps.push_back(with_each(with_each(sync, "--extra", spec.extras), "--group", spec.groups));
  } else if (!spec.pyproject.empty()) {
    steps.push_back(with_each(with_each(install, "-r", {spec.pyproject}), "--extra", spec.extras));
    for (const auto& group : spec.groups)
      steps.back().insert(steps.back().end(), {"--group", spec.pyproject + ':' + group});
  }
  if (!spec.requirements.empty()) steps.push_back(with_each(install, "-r", spec.requirements));
  if (!spec.packages.empty()) std::ranges::copy(spec.packages, std::back_inserter(steps.emplace_back(install)));
  if (borrows) steps.push_back({kitchen.python, borrow, "end", kitchen.folder});
}

}  // namespace

Manifest find_ingredients(const EnvironmentSpec& spec, const Manifest& snapshot, const fs::path& directory,
                          const ReadFile& read) {
  Ingredients ingredients(snapshot, directory, read);
  Strings listed = spec.requirements;
  listed.insert(listed.end(), {spec.pyproject, spec.pixi, spec.conda});
  std::erase(listed, "");
  for (const auto& file : listed) ingredients.add(directory / file);
  if (!spec.pixi.empty()) ingredients.add(directory / beside(spec.pixi, "pixi.lock"));
  if (!spec.pyproject.empty()) {
    ingredients.add_matching(
        {"uv.lock", "uv.toml", "**/pyproject.toml", "setup.py", "setup.cfg", "requirements", "*requirements*.txt"},
        directory / fs::path(spec.pyproject).parent_path());
  }
  ingredients.add_named(join(spec.setup, " ") + ' ' + join(spec.packages, " "), directory);
  ingredients.add_matching(spec.files, directory);
  return ingredients.finish();
}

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

bool tells_of_outage(std::string_view line) {
  const std::string text = lower(line);
  return std::ranges::any_of(kOutageSymptoms,
                             [&](const char* symptom) { return text.find(symptom) != std::string::npos; });
}

}  // namespace fleet
