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
  for (const auto& entry : {op.implementation, std::optional(op.reference), op.make_inputs}) {
    if (!entry) continue;
    if (entry->kind != EntryPoint::Kind::module) {
      files.push_back(entry->location);
      continue;
    }
    for (fs::path module : python_path) {
      for (const auto& part : split(entry->location, '.')) {
        module /= part;
        files.insert(files.end(), {module.string() + ".py", module / "__init__.py"});
      }
    }
  }
  return files;
}

}  // namespace

TouchedOps find_touched_ops(const Config& config, const std::string& config_path, const Manifest& head,
                            const Manifest& base) {
  const std::set<std::string> changed = find_changes(head, base);
  const auto in_snapshot = [&](const std::string& path) {
    return (fs::path(config_path).parent_path() / path).lexically_normal().string();
  };
  TouchedOps ops;
  for (const Subject& subject : config.subjects) {
    bool touched = subject.paths.empty() || changed.contains(config_path);
    for (const auto& file : own_files(subject.spec, config.settings.python_path))
      touched = touched || changed.contains(in_snapshot(file));
    for (const auto& path : subject.paths) {
      const auto covers = [pattern = in_snapshot(path + "/**")](const std::string& file) {
        return matches_glob(pattern, file);
      };
      touched = touched || std::ranges::any_of(changed, covers);
      if (touched || std::ranges::any_of(head.files, covers, &SnapshotFile::path)) continue;
      touched = true;  // A typo would otherwise keep the op from ever running.
      ops.notices.push_back(fmt::format("{}: no file matches '{}' in 'paths', so op '{}' always runs", subject.where,
                                        path, subject.spec.name));
    }
    (touched ? ops.touched : ops.left_out).push_back(subject.spec.name);
  }
  return ops;
}

}  // namespace fleet
