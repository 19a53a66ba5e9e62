#include "coordinator/github/preparation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/github/commit_snapshot.hpp"
#include "coordinator/github/queue_base.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/base/names.hpp"
#include "shared/plan/chosen.hpp"
#include "shared/plan/quick.hpp"
#include "shared/plan/touched.hpp"

namespace fleet::github {
namespace {

constexpr int kMostLinks = 8;

struct ConfigInGit {
  std::string path;
  std::string text;

  Config parse() const {
    try {
      return parse_config(text, fs::path(path).filename());
    } catch (const InputError& error) {
      throw BadConfig(path, error.what());
    }
  }
};

std::optional<ConfigInGit> find_config(const Mirror& mirror, const std::string& commit, const Rules& rules) {
  const std::vector<TreeEntry> entries = mirror.list(commit);
  for (const auto& path : rules.config.empty() ? Strings{"fleet.toml", "gpuemu.toml"} : Strings{rules.config}) {
    auto entry = std::ranges::find(entries, path, &TreeEntry::path);
    for (int links = 0; entry != entries.end() && entry->kind != TreeEntry::Kind::submodule && links < kMostLinks;
         ++links) {
      if (entry->size > kMaxFileBytes) throw BadConfig(path, "the config is too large");
      const std::string content = mirror.read_blobs({entry->object}).front();
      if (entry->kind != TreeEntry::Kind::link) return ConfigInGit{path, content};
      entry = std::ranges::find(entries, (fs::path(entry->path).parent_path() / content).lexically_normal().string(),
                                &TreeEntry::path);
    }
  }
  return std::nullopt;
}

/// "kernels/", or empty for the top.
std::string find_root(const std::string& config_path, const Config& config) {
  fs::path root = fs::path(config_path).parent_path();
  for (int level = 0; level < config.levels_below_root; ++level, root = root.parent_path()) {
    if (root.empty()) throw BadConfig(config_path, "the config refers to folders above the repository");
  }
  return root.empty() ? "" : root.string() + "/";
}

Priority priority_of(Trigger trigger) {
  if (trigger == Trigger::merge_group) return Priority::merge_queue;
  return trigger == Trigger::nightly ? Priority::nightly : Priority::pull_request;
}

class Preparer {
 public:
  Preparer(const Context& context, const Rules& rules, const Job& job)
      : context_(context),
        rules_(rules),
        job_(job),
        spec_(job.spec),
        remotes_(context, rules, job.repository),
        mirror_(remotes_.open_repository()) {}

  Preparation prepare() {
    const bool is_pull = spec_.trigger == Trigger::pull_request;
    mirror_.fetch_commit(spec_.commit,
                         is_pull ? fmt::format("refs/pull/{}/head", spec_.pull) : "refs/heads/" + spec_.branch);
    const std::optional<ConfigInGit> found = find_config(mirror_, spec_.commit, rules_);
    if (!found)
      throw InputError(
          fmt::format("the commit has no {}", rules_.config.empty() ? "fleet.toml or gpuemu.toml" : rules_.config));
    const Config config = found->parse();
    folder_ = find_root(found->path, config);

    const bool has_history = spec_.trigger == Trigger::push || spec_.trigger == Trigger::nightly;
    request_ = {.config = found->path.substr(folder_.size()),
                .selection = {.quick = spec_.quick, .event = parse_name<RunEvent>("event", name_of(spec_.trigger))},
                .trusted = spec_.trusted,
                .placement = {.pool = rules_.pool, .priority = priority_of(spec_.trigger)},
                .source = {spec_.commit,
                           has_history ? spec_.branch : "",
                           mirror_.commit_time(spec_.commit),
                           false,
                           folder_,
                           job_.repository.name,
                           spec_.pull,
                           {},
                           mirror_.count_no_older(spec_.commit)},
                .ancestors = mirror_.list_ancestors(spec_.commit, kMostAncestors)};
    const std::optional<CommitSnapshot> base = has_history ? std::nullopt : store_base();
    if (!spec_.trusted) remotes_.distrust();
    const CommitSnapshot head = store_commit(context_, remotes_, mirror_, spec_.commit, folder_);
    request_.snapshot = head.id;
    add_notices(head.notices);
    if (is_pull && base && !spec_.thorough && !select_touched_ops(config, head, *base)) return {std::nullopt, notes_};
    if (!leaves_work(config)) return {std::nullopt, notes_};
    try {
      notes_.dtypes_left_out = find_dtypes_left_out(config, request_.selection);
    } catch (const InputError& error) {
      throw BadConfig(found->path, error.what());
    }
    return {request_, notes_};
  }

 private:
  /// False if there are ops, and the change touches none.
  bool select_touched_ops(const Config& config, const CommitSnapshot& head, const CommitSnapshot& base) {
    const auto read = [&](const SnapshotFile& file) {
      return context_.database.transact([&](Transaction& transaction) { return load_blob(transaction, file); });
    };
    const TouchedOps ops = find_touched_ops(config, request_.config, head.whole, base.whole, read);
    add_notices(ops.notices);
    notes_.left_out = ops.left_out;
    if (!ops.left_out.empty()) request_.selection.ops = ops.touched;
    return !ops.touched.empty() || ops.left_out.empty();
  }

  /// False if `when` leaves out all that there is.
  bool leaves_work(const Config& config) {
    const ChosenSubjects chosen = choose_subjects(config, request_.selection);
    std::erase_if(notes_.left_out, [&](const std::string& name) { return chosen.needed.contains(name); });
    if (!chosen.subjects.empty() || chosen.not_due.empty()) return true;
    add_notices({describe_not_due(chosen, request_.selection)});
    return false;
  }

  void add_notices(const Strings& notices) {
    notes_.notices.insert(notes_.notices.end(), notices.begin(), notices.end());
  }

  std::optional<CommitSnapshot> store_base() {
    const std::string tip = mirror_.fetch_ref("refs/heads/" + spec_.base_branch);
    const std::optional<std::string> merged = mirror_.merge_base(tip, spec_.commit);
    if (!merged) {
      add_notices({"nothing is compared, since the commit shares no history with its base branch"});
      return std::nullopt;
    }
    const std::string commit =
        spec_.trigger == Trigger::merge_group ? choose_queue_base(context_.database, mirror_, job_, *merged) : *merged;
    try {
      // A group ahead may hold a fork's code too.
      if (!spec_.trusted && commit != *merged) {
        store_commit(context_, remotes_, mirror_, tip, folder_);
        remotes_.distrust();
      }
      CommitSnapshot base = store_commit(context_, remotes_, mirror_, commit, folder_);
      const std::optional<ConfigInGit> config = find_config(mirror_, commit, rules_);
      request_.base = {base.id, config && config->path.starts_with(folder_) ? config->path.substr(folder_.size()) : "",
                       commit};
      take_policies_from(tip);
      return base;
    } catch (const InputError& error) {
      add_notices({std::string("nothing is compared, since the base cannot be read: ") + error.what()});
      return std::nullopt;
    }
  }

  /// What blocks a merge is for the branch to say, and not for a change to it, nor for an old commit of its choosing.
  void take_policies_from(const std::string& tip) {
    RunSettings policies;
    try {
      if (const auto config = find_config(mirror_, tip, rules_)) policies = config->parse().settings;
    } catch (const BadConfig&) {
      add_notices({"the default policies hold, since the config of the base branch cannot be read"});
    }
    request_.overrides = {"policies.fail_on=" + name_of(policies.fail_on),
                          fmt::format("policies.fail_on_regression={}", policies.fail_on_regression),
                          fmt::format("policies.warn_threshold={}", policies.warn_threshold)};
  }

  const Context& context_;
  const Rules& rules_;
  const Job& job_;
  const JobSpec& spec_;
  Remotes remotes_;
  Mirror mirror_;
  std::string folder_;
  RunRequest request_;
  JobNotes notes_;
};

}  // namespace

Preparation prepare_run(const Context& context, const Rules& rules, const Job& job) {
  return Preparer(context, rules, job).prepare();
}

}  // namespace fleet::github
