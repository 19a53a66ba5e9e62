#include "coordinator/store/run_base.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/baselines.hpp"
#include "coordinator/store/snapshots.hpp"
#include "coordinator/store/stored_config.hpp"
#include "shared/cases/benchmarks.hpp"

namespace fleet {
namespace {

/// An override may name an op that the base lacks, so only those that fit are applied.
Config read_base_config(Transaction& transaction, const Manifest& manifest, const std::string& path,
                        const RunRequest& request, Strings& notices) {
  const auto read = [&](const Strings& overrides) {
    return read_stored_config(transaction, manifest, path, overrides, request.gpuemu_defaults);
  };
  try {
    return read(request.overrides);
  } catch (const InputError&) {
    Config config = read({});
    Strings fitting;
    for (const auto& assignment : request.overrides) {
      fitting.push_back(assignment);
      try {
        config = read(fitting);
      } catch (const InputError&) {
        fitting.pop_back();
        notices.push_back(
            fmt::format("--set {} does not fit the base's config, and is left out there", abridged(assignment, 200)));
      }
    }
    return config;
  }
}

BaseCode read_snapshot(Transaction& transaction, const BaseChoice& choice, const RunRequest& request, Config& head,
                       Strings& notices) {
  const auto stored = load_manifest(transaction, choice.snapshot);
  const Manifest& manifest = *stored;
  BaseCode code{choice.snapshot};
  if (manifest.resolve(choice.config) == nullptr) {
    notices.push_back(fmt::format("the base has no {}, so everything is new", abridged(choice.config, 300)));
    return code;
  }
  try {
    const Config config = read_base_config(transaction, manifest, choice.config, request, notices);
    code.settings = config.settings;
    const auto is_old = [&](const std::string& arch) { return contains(config.archs, arch); };
    const bool adds_arch = head.archs.empty() != config.archs.empty() || !std::ranges::all_of(head.archs, is_old);
    if (adds_arch && std::exchange(head.settings.fail_on, FailOn::all) != FailOn::all)
      notices.emplace_back("every failure blocks, since the matrix has arches that the base was not held to");
    for (const Subject& subject : config.subjects) code.ops.push_back(subject.spec);
  } catch (const InputError& error) {
    code.fault = "the base's config cannot be read: " + abridged(error.what(), 600);
    notices.push_back("nothing is compared, since " + code.fault);
  }
  return code;
}

/// Otherwise deleting an op or a benchmark would be a quiet way past it.
void notice_what_is_dropped(const BaseCode& base, const Config& config, Strings& notices) {
  const auto names_in = [](const OpSpec& op) {
    std::set<std::string> names;
    for (const DType dtype : op.dtypes) {
      for (const Benchmark& benchmark : benchmarks_of(op, dtype)) names.insert(name_of(dtype) + " " + benchmark.name);
    }
    return names;
  };
  std::map<std::string, std::set<std::string>> kept;
  for (const Subject& subject : config.subjects) kept[subject.spec.name] = names_in(subject.spec);
  Strings dropped_ops;
  Strings dropped;
  for (const OpSpec& op : base.ops) {
    if (!kept.contains(op.name)) dropped_ops.push_back(op.name);
    for (const auto& name : names_in(op)) {
      if (!kept[op.name].contains(name)) dropped.push_back(op.name + " " + name);
    }
  }
  if (!dropped_ops.empty())
    notices.push_back("the base has ops that this config lacks: " + abridged(join(dropped_ops), 600));
  if (!dropped.empty())
    notices.push_back("the base has benchmarks that this run lacks: " + abridged(join(dropped, "; "), 600));
}

}  // namespace

RunBase resolve_base(Transaction& transaction, const RunRequest& request, Config& config, Plan& plan) {
  if (!request.base) {
    if (!config.policies_at.empty())
      plan.notices.push_back(config.policies_at + ": [policies] is not applied without --base or --baseline");
    return {};
  }
  BaseChoice choice = *request.base;
  if (choice.snapshot.empty() == choice.baseline.empty()) throw InputError("a base is either a snapshot or a baseline");
  BaseCode code;
  if (choice.baseline.empty()) {
    if (!choice.commit.empty()) require_name("a commit", choice.commit);
    if (choice.config.empty()) choice.config = request.config;
    code = read_snapshot(transaction, choice, request, config, plan.notices);
  } else {
    const Baseline baseline = find_baseline(transaction, config.project, choice.baseline);
    code = json_column<BaseCode>(transaction.run("baselines.code", {baseline.run}).at(0), "code");
    choice = {.snapshot = code.snapshot, .commit = baseline.commit, .baseline = baseline.name};
  }
  notice_what_is_dropped(code, config, plan.notices);
  return {choice, code};
}

}  // namespace fleet
