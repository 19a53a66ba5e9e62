#include "shared/plan/ingredients.hpp"

#include <algorithm>
#include <map>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kLongestRecipeFile = std::int64_t{1} << 20U;

Strings split_recipe(std::string text) {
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
  Ingredients(const Manifest& snapshot, const fs::path& directory, const ContentReader& read)
      : snapshot_(snapshot), directory_(directory), read_(read) {}

  /// A list of requirements, or a script, may name further files: from its own folder, or from where it is run.
  void add(const fs::path& given) {
    const fs::path path = given.lexically_normal();
    const SnapshotFile* file = path.is_relative() && *path.begin() != ".." ? snapshot_.resolve(path) : nullptr;
    if (file == nullptr || !files_.emplace(path, *file).second) return;
    files_.at(path).path = path;
    if (file->size > kLongestRecipeFile ||
        (!contains({".txt", ".in", ".sh", ".yml", ".yaml", ".toml", ".cfg"}, path.extension().string()) &&
         path.filename() != "setup.py"))
      return;
    for (const auto& line : split(decode_text_file(read_(*file)), '\n')) {
      add_named(line.substr(0, line.find('#')), path.parent_path());
      add_named(line.substr(0, line.find('#')), directory_);
    }
  }

  void add_named(const std::string& text, const fs::path& folder) {
    for (const auto& word : split_recipe(text)) {
      const fs::path path = (folder / word).lexically_normal();
      if (word.empty() || is_prose(path)) continue;
      add(path);
      if (word.find_first_not_of("./") != std::string::npos && holds_packages(path)) add_matching({word}, folder);
    }
  }

  /// A folder stands for all that it holds.
  void add_matching(const Strings& globs, const fs::path& folder) {
    Strings patterns;
    for (const auto& glob : globs) {
      const auto [sign, pattern] = split_negation(glob);
      patterns.push_back(sign + '/' + (folder / pattern / "**").lexically_normal().string());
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
  /// A local package, or a folder of wheels.
  bool holds_packages(const fs::path& folder) const {
    const std::string start = (folder / "").string();
    for (auto file = std::ranges::lower_bound(snapshot_.files, start, {}, &SnapshotFile::path);
         file != snapshot_.files.end() && file->path.starts_with(start); ++file) {
      const std::string name = file->path.substr(start.size());
      if (name == "pyproject.toml" || name == "setup.py" ||
          (name.ends_with(".whl") && name.find('/') == std::string::npos))
        return true;
    }
    return false;
  }

  const Manifest& snapshot_;
  const fs::path& directory_;
  const ContentReader& read_;
  std::map<std::string, SnapshotFile> files_;
};

/// uv installs them, so they count as any local package does.
void add_workspace_members(const fs::path& pyproject, const Manifest& snapshot, const ContentReader& read,
                           Ingredients& ingredients) {
  const SnapshotFile* root = snapshot.resolve(pyproject);
  if (root == nullptr || root->size > kLongestRecipeFile ||
      read(*root).find("[tool.uv.workspace]") == std::string::npos)
    return;
  for (const SnapshotFile& file : snapshot.files) {
    if (&file != root && fs::path(file.path).filename() == "pyproject.toml" &&
        is_within(file.path, pyproject.lexically_normal().parent_path()))
      ingredients.add_matching({"."}, fs::path(file.path).parent_path());
  }
}

}  // namespace

bool is_prose(const fs::path& file) {
  const std::string name = lower(file.stem().string());
  return name == "readme" || name == "license" || name == "licence" || name == "notice" || name == "changelog";
}

Manifest find_ingredients(const EnvironmentSpec& spec, const Manifest& snapshot, const fs::path& directory,
                          const ContentReader& read) {
  Ingredients ingredients(snapshot, directory, read);
  Strings listed = spec.requirements;
  listed.insert(listed.end(), {spec.pyproject, spec.pixi, spec.conda});
  std::erase(listed, "");
  for (const auto& file : listed) ingredients.add(directory / file);
  if (!spec.pixi.empty()) ingredients.add((directory / spec.pixi).replace_filename("pixi.lock"));
  if (!spec.pyproject.empty()) {
    ingredients.add_matching(
        {"uv.lock", "uv.toml", "pyproject.toml", "setup.py", "setup.cfg", "requirements", "*requirements*.txt"},
        directory / fs::path(spec.pyproject).parent_path());
  }
  if (!spec.pyproject.empty()) add_workspace_members(directory / spec.pyproject, snapshot, read, ingredients);
  ingredients.add_named(join(spec.setup, " ") + ' ' + join(spec.packages, " "), directory);
  ingredients.add_matching(spec.files, directory);
  return ingredients.finish();
}

}  // namespace fleet
