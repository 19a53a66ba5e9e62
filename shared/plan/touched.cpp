#include "shared/plan/touched.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/glob.hpp"
#include "shared/base/json.hpp"
#include "shared/plan/ingredients.hpp"
#include "shared/plan/own_files.hpp"

namespace fleet {
namespace {

class Change {
 public:
  Change(const Config& config, const std::string& config_path, const SourceTree& head, const SourceTree& base)
      : config_(config),
        folder_(fs::path(config_path).parent_path()),
        changed_(head.changes_since(base)),
        sides_{Dependencies(head, folder_, changed_), Dependencies(base, folder_, changed_)},
        touches_all_(!head.is_complete() || !base.is_complete() || changed_.contains(config_path)) {}

  /// `remade` names the environments that the change touches.
  TouchedOps part_ops(const Strings& remade) {
    touches_all_ = touches_all_ || touches_the_build();
    std::set<std::string> touched;
    for (const Subject& subject : config_.subjects) {
      if (touches_all_ || contains(remade, subject.spec.environment) || touches(subject))
        touched.insert(subject.spec.name);
    }
    add_dependents(touched);
    for (const Subject& subject : config_.subjects)
      (touched.contains(subject.spec.name) ? ops_.touched : ops_.left_out).push_back(subject.spec.name);
    return std::move(ops_);
  }

 private:
  /// What they need may pass them something else now.
  void add_dependents(std::set<std::string>& touched) const {
    const auto is_touched = [&](const std::string& name) { return touched.contains(name); };
    for (std::size_t known = 0; std::exchange(known, touched.size()) != touched.size();) {
      for (const Subject& subject : config_.subjects) {
        if (std::ranges::any_of(subject.needs, is_touched)) touched.insert(subject.spec.name);
      }
    }
  }

  /// From the top of the snapshot, and with all that a folder holds.
  Strings as_globs(const Strings& paths) const {
    Strings globs;
    for (const auto& path : paths) {
      const auto [sign, pattern] = split_negation(path);
      // The slash keeps a folder whose name begins with "!" from negating.
      globs.push_back(sign + '/' + plain_path(folder_ / pattern / "**"));
    }
    return globs;
  }

  bool picks_a_change(const Strings& paths) const {
    const Strings globs = as_globs(paths);
    return std::ranges::any_of(changed_, [&](const std::string& file) { return matches_any_glob(globs, file); });
  }

  /// A typo would otherwise keep an op from ever running. A negation that matches nothing hides nothing.
  std::optional<std::string> find_idle(const Strings& paths) const {
    const auto picks_nothing = [&](const Strings& some) {
      const Strings globs = as_globs(some);
      return std::ranges::none_of(sides_.front().tree().files(),
                                  [&](const auto& file) { return matches_any_glob(globs, file.first); });
    };
    for (const auto& path : paths) {
      if (!path.starts_with('!') && picks_nothing({path})) return path;
    }
    return !paths.empty() && picks_nothing(paths) ? std::optional(join(paths, "', '")) : std::nullopt;
  }

  bool touches(const Subject& subject) {
    if (subject.paths.empty() || picks_a_change(subject.paths)) return true;
    if (const auto idle = find_idle(subject.paths)) {
      ops_.notices.push_back(fmt::format("{}: no file matches '{}' in 'paths', so op '{}' always runs",
                                         subject.where.text(), *idle, subject.spec.name));
      return true;
    }
    // Only the base leads to a file that was removed, and only the head to one that was added.
    return std::ranges::any_of(
        sides_, [&](Dependencies& side) { return side.lead_to_a_change(find_own_files(config_, subject, side)); });
  }

  bool touches_the_build() {
    if (!config_.build_paths) return !config_.settings.build_command.empty() && has_a_file_of_no_op();
    if (picks_a_change(*config_.build_paths)) return true;
    const auto idle = find_idle(*config_.build_paths);
    if (idle) ops_.notices.push_back(fmt::format("no file matches '{}' in 'build.paths', so every op runs", *idle));
    return idle.has_value();
  }

  /// That an op imports a file does not make it that op's alone.
  bool has_a_file_of_no_op() const {
    PathSet rest = changed_;
    for (const Subject& subject : config_.subjects) {
      const Strings globs = as_globs(subject.paths);
      std::erase_if(rest, [&](const std::string& file) { return matches_any_glob(globs, file); });
      for (const Dependencies& side : sides_) {
        for (const auto& file : find_entry_files(config_, subject, side)) rest.erase(file);
      }
    }
    return !rest.empty();
  }

  const Config& config_;
  fs::path folder_;
  PathSet changed_;
  /// The head, and the base.
  std::array<Dependencies, 2> sides_;
  bool touches_all_;
  TouchedOps ops_;
};

}  // namespace

TouchedOps find_touched_ops(const Config& config, const std::string& config_path, const Manifest& head,
                            const Manifest& base, const ContentReader& read) {
  const SourceTree head_tree(head, read);
  const SourceTree base_tree(base, read);
  const fs::path folder = fs::path(config_path).parent_path();
  Strings remade;
  for (const auto& [name, spec] : config.environments) {
    if (Json(find_ingredients(spec, head, folder, read)) != Json(find_ingredients(spec, base, folder, read)))
      remade.push_back(name);
  }
  return Change(config, config_path, head_tree, base_tree).part_ops(remade);
}

}  // namespace fleet
