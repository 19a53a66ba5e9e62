#include "agent/stages/suite/harvest.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

bool is_private(const std::string& glob) {
  return glob.starts_with(std::string(kOutputFolder) + '/');
}

}  // namespace

Harvest::Harvest(const BuiltSuite& built, Strings globs, bool alone) : built_(built), globs_(std::move(globs)) {
  const Workspace& workspace = built.workspace();
  if (alone && !std::ranges::all_of(globs_, is_private))
    lock_.emplace(workspace.scope->records() / (workspace.root.filename().string() + ".harvest"))
        .lock(built.cell().at.stop);
  for (const auto& glob : globs_) before_.merge(find(glob));
}

Harvest::Stamps Harvest::find(const std::string& glob) const {
  const fs::path folder = is_private(glob) ? built_.output_folder() : built_.directory();
  const std::string pattern = is_private(glob) ? glob.substr(kOutputFolder.size() + 1) : glob;
  const std::size_t wild = pattern.find_first_of("*?[");
  const fs::path start =
      folder / (wild == std::string::npos ? fs::path(pattern) : fs::path(pattern.substr(0, wild)).parent_path());
  Stamps stamps;
  const auto add = [&](const fs::path& file) {
    struct stat facts{};
    if (stat(file.c_str(), &facts) == 0 && S_ISREG(facts.st_mode))
      stamps[file] = {static_cast<std::int64_t>(facts.st_ino), facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
  };
  add(start);
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(start, fs::directory_options::skip_permission_denied, gone), end;
       !gone && entry != end; entry.increment(gone)) {
    if (wild == std::string::npos || matches_glob(pattern, entry->path().lexically_relative(folder).string()))
      add(entry->path());
  }
  return stamps;
}

std::vector<fs::path> Harvest::fresh_among(const Stamps& files) const {
  std::vector<fs::path> fresh;
  for (const auto& [file, stamp] : files) {
    if (!before_.contains(file) || before_.at(file) != stamp) fresh.push_back(file);
  }
  return fresh;
}

std::vector<fs::path> Harvest::fresh_files() const {
  Stamps files;
  for (const auto& glob : globs_) files.merge(find(glob));
  return fresh_among(files);
}

std::vector<fs::path> Harvest::made_files() const {
  const Workspace& workspace = built_.workspace();
  std::vector<fs::path> files = fresh_files();
  for (const auto& [file, stamp] : before_) {
    const fs::path path = file.lexically_relative(workspace.root);
    const bool is_built =
        is_within(file, workspace.root) && workspace.manifest.resolve(path) == nullptr && fs::exists(file);
    if (is_built && std::ranges::count(files, file) == 0) files.push_back(file);
  }
  return files;
}

Strings Harvest::idle_globs() const {
  Strings idle = globs_;
  std::erase_if(idle, [&](const std::string& glob) { return !find(glob).empty(); });
  return idle;
}

void Harvest::read_each(const std::function<void(const fs::path&, const std::string&)>& take) const {
  for (const auto& glob : globs_) {
    const Stamps files = find(glob);
    if (files.empty()) throw InputError(fmt::format("'{}' is missing: the command did not write it", glob));
    if (fresh_among(files).empty())
      throw InputError(fmt::format("'{}' is stale: it was there before the command ran", glob));
  }
  for (const fs::path& file : fresh_files()) {
    try {
      const std::optional<std::string> content = built_.read(file);
      if (!content) throw InputError("it is too large, or lies outside the project");
      take(file, *content);
    } catch (const InputError& error) {
      throw InputError(fmt::format("'{}' cannot be read: {}", name_of(file), abridged(error.what(), 500)));
    }
  }
}

std::string Harvest::name_of(const fs::path& file) const {
  return storable(
      file.lexically_relative(is_within(file, built_.output_folder()) ? built_.output_folder() : built_.directory())
          .string());
}

}  // namespace fleet
