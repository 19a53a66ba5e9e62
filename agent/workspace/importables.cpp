#include "agent/workspace/importables.hpp"

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

/// They travel to a runner in one message.
constexpr std::size_t kMostImportables = 500;

bool is_import_root(const Manifest& manifest, const fs::path& folder) {
  const auto has = [&](const char* name) { return manifest.resolve(folder / name) != nullptr; };
  if (folder.empty() || has("pyproject.toml") || has("setup.py")) return true;
  return (folder.filename() == "src" || folder.filename() == "python") && !has("__init__.py");
}

/// The module or package that a Python file belongs to; empty if it lies where nothing is installed from.
fs::path importable_of(const Manifest& manifest, const fs::path& file) {
  fs::path folder = file.parent_path();
  if (is_import_root(manifest, folder)) return file;
  if (!is_import_root(manifest, folder.parent_path())) return {};
  if (file.filename() == "__init__.py") return folder;
  // A folder without __init__.py is a package only under src, and one named for a framework holds code for it.
  const bool names_framework =
      contains({"torch", "triton", "jax", "tensorflow", "cupy", "cuda", "numba"}, folder.filename().string());
  return folder.parent_path().filename() == "src" && !names_framework ? folder : fs::path();
}

}  // namespace

std::map<std::string, std::string> find_importables(const Manifest& manifest) {
  std::map<std::string, std::string> found;
  for (const SnapshotFile& file : manifest.files) {
    if (!file.path.ends_with(".py") || found.size() == kMostImportables) continue;
    const fs::path path = importable_of(manifest, file.path);
    if (is_identifier(path.stem().string())) found.emplace(path.stem(), abridged(path.string(), 120));
  }
  return found;
}

}  // namespace fleet
