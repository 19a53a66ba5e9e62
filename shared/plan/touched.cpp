#include "shared/plan/touched.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

/// Added, removed or altered; and links that lead to such a file, or to a folder that holds one.
std::set<std::string> find_changes(const Manifest& head, const Manifest& base) {
  const auto before = [](const SnapshotFile& one, const SnapshotFile& other) {
    return std::tie(one.path, one.digest, one.executable, one.link) <
           std::tie(other.path, other.digest, other.executable, other.link);
  };
  std::vector<SnapshotFile> different;
  std::ranges::set_symmetric_difference(head.files, base.files, std::back_inserter(different), before);
  std::set<std::string> changed;
  for (const SnapshotFile& file : different) changed.insert(file.path);
  for (const SnapshotFile& link : head.files) {
    if (link.link.empty()) continue;
    const fs::path target = (fs::path(link.path).parent_path() / link.link).lexically_normal();
    for (const SnapshotFile& file : different) {
      if (head.resolve(link.path) == head.resolve(file.path) && head.resolve(link.path) != nullptr)
        changed.insert(link.path);
      if (is_within(file.path, target)) changed.insert(link.path + file.path.substr(target.string().size()));
    }
  }
  return changed;
}

/// The files that an op's callables and scripts may be in.
Strings own_files(const OpSpec& op, const Strings& python_path) {
  Strings files;
  for (const KernelSource& source : op.is<KernelSpec>() ? op.as<KernelSpec>()->sources : std::vector<KernelSource>{})
    files.push_back(source.path);
  if (op.checks.preset == TolerancePreset::gpucheck) files.emplace_back("pyproject.toml");
  std::vector entries{std::optional(op.reference.entry), op.space.make_inputs, op.checks.check};
  if (const EntryPoint* own = entry_of(op)) entries.emplace_back(*own);
  for (const Twin& twin : twins_of(op)) entries.emplace_back(twin.implementation);
  for (const auto& entry : entries) {
    if (!entry) continue;
    if (entry->kind != EntryPoint::Kind::module) {
      files.push_back(entry->location);
      continue;
    }
    const Strings parts = split(entry->location, '.');
    for (fs::path module : python_path) {
      for (const auto& part : parts) {
        module /= part;
        files.insert(files.end(), {module.string() + ".py", module / "__init__.py"});
      }
    }
  }
  return files;
}

bool covers(const Strings& paths, const fs::path& folder, const std::string& file) {
  return std::ranges::any_of(paths, [&](const std::string& path) {
    return matches_glob((folder / path / "**").lexically_normal().string(), file);
  });
}

bool claims(const Subject& subject, const Config& config, const fs::path& folder, const std::string& file) {
  return covers(subject.paths, folder, file) ||
         std::ranges::any_of(own_files(subject.spec, config.settings.python_path),
                             [&](const std::string& own) { return (folder / own).lexically_normal() == file; });
}

/// Unless the config says what the build reads, that may be any file that belongs to no op.
bool may_change_the_build(const Config& config, const fs::path& folder, const std::string& file) {
  if (config.build_paths) return covers(*config.build_paths, folder, file);
  return !config.settings.build_command.empty() && std::ranges::none_of(config.subjects, [&](const Subject& subject) {
    return claims(subject, config, folder, file);
  });
}

}  // namespace

TouchedOps find_touched_ops(const Config& config, const std::string& config_path, const Manifest& head,
                            const Manifest& base) {
  const std::set<std::string> changed = find_changes(head, base);
  const fs::path folder = fs::path(config_path).parent_path();
  const bool touches_all = changed.contains(config_path) || std::ranges::any_of(changed, [&](const std::string& file) {
                             return may_change_the_build(config, folder, file);
                           });
  TouchedOps ops;
  for (const Subject& subject : config.subjects) {
    bool touched = touches_all || subject.paths.empty() || std::ranges::any_of(changed, [&](const std::string& file) {
                     return claims(subject, config, folder, file);
                   });
    for (const auto& path : subject.paths) {
      if (touched ||
          std::ranges::any_of(head.files, [&](const SnapshotFile& file) { return covers({path}, folder, file.path); }))
        continue;
      touched = true;  // A typo would otherwise keep the op from ever running.
      ops.notices.push_back(fmt::format("{}: no file matches '{}' in 'paths', so op '{}' always runs",
                                        subject.where.text(), path, subject.spec.name));
    }
    (touched ? ops.touched : ops.left_out).push_back(subject.spec.name);
  }
  return ops;
}

}  // namespace fleet
