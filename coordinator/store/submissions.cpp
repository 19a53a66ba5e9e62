#include "coordinator/store/submissions.hpp"

#include <fmt/core.h>

#include "coordinator/db/counters.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/store/queues.hpp"
#include "coordinator/store/run_base.hpp"
#include "coordinator/store/run_facts.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/snapshots.hpp"
#include "coordinator/store/stages.hpp"
#include "coordinator/store/stored_config.hpp"
#include "shared/daemon/http/message.hpp"
#include "shared/plan/chosen.hpp"
#include "shared/plan/context.hpp"

namespace fleet {
namespace {

constexpr int kMostUnfinishedRuns = 1000;
/// So many ops or cells go in one statement.
constexpr std::size_t kChunk = 2000;

void admit(Transaction& transaction, const Placement& placement, const Submitter& submitter) {
  if (transaction.run("runs.count_unfinished", {submitter.name}).at(0).count("runs") >= kMostUnfinishedRuns) {
    throw HttpError(409, fmt::format("'{}' has {} unfinished runs, which is the limit; cancel some, or wait",
                                     submitter.name, kMostUnfinishedRuns));
  }
  if (!placement.pool.empty()) require_name("a pool's name", placement.pool);
  if (!placement.idempotency_key.empty()) require_name("an idempotency key", placement.idempotency_key);
  if (placement.no_agent_timeout.value_or(0) < 0) throw InputError("no_agent_timeout cannot be negative");
}

std::int64_t find_repeated(Transaction& transaction, const Placement& placement, const Submitter& submitter) {
  return transaction.run("runs.by_idempotency_key", {submitter.name, placement.idempotency_key}).at(0).integer("id");
}

void validate_source(const Source& source) {
  for (const auto& argument : source.arguments) {
    if (argument != printable(argument) || argument.size() > 4096 || source.arguments.size() > 8)
      throw InputError("a source may have 8 arguments, each a printable path");
  }
  if (!source.commit.empty()) require_name("a commit", source.commit);
  if (!source.branch.empty()) require_name("a branch's name", source.branch);
  if (!source.repository.empty()) require_name("a repository's name", source.repository);
}

/// A history holds only what a commit does as it stands, on machines that no stranger's code can sway.
std::optional<std::string> history_branch(const RunRequest& request) {
  const auto changes_the_code = [](const std::string& assignment) {
    return !assignment.starts_with("ci.") && !assignment.starts_with("matrix.") &&
           !assignment.starts_with("policies.") && !assignment.starts_with("tools.");
  };
  const Source& source = request.source;
  const bool belongs = request.trusted && !source.dirty && !source.commit.empty() && !source.branch.empty() &&
                       request.selection.only_case.empty() && request.selection.tests.empty() &&
                       std::ranges::none_of(request.overrides, changes_the_code);
  return belongs ? std::optional(source.branch) : std::nullopt;
}

/// Those that running one cell again takes. A variable may be a secret, so only its key is kept.
Strings shown_overrides(const RunRequest& request) {
  Strings shown = request.overrides;
  std::erase_if(shown, [](const std::string& assignment) {
    return assignment.starts_with("matrix.") || assignment.starts_with("policies.");
  });
  for (std::string& assignment : shown) {
    if (assignment.find("variables") != std::string::npos) assignment = assignment.substr(0, assignment.find('='));
  }
  return shown;
}

Strings declared_ops(const Config& config) {
  Strings names;
  for (const Subject& subject : config.subjects) names.push_back(subject.spec.name);
  return names;
}

std::string describe_narrowing(const RunRequest& request) {
  Strings words = request.selection.dtypes;
  std::ranges::copy(request.selection.archs, std::back_inserter(words));
  std::ranges::copy_if(request.overrides, std::back_inserter(words),
                       [](const std::string& assignment) { return assignment.starts_with("matrix."); });
  std::ranges::copy(request.selection.environments, std::back_inserter(words));
  if (request.selection.quick) words.emplace_back("quick");
  return join(words);
}

/// What is to be merged, or has been, is tested whole, which also shows whether reuse can be trusted.
ReuseMode choose_reuse(const Selection& selection, const Config& config) {
  if (selection.event != RunEvent::manual && selection.event != RunEvent::pull_request) return ReuseMode::audit;
  const bool is_usual = selection.event == RunEvent::pull_request && config.reuses;
  return selection.reuse.value_or(is_usual) ? ReuseMode::on : ReuseMode::off;
}

void urge_cells(Transaction& transaction, const LockedRun& run, const Manifest& manifest, const RunBase& base) {
  std::set<std::string> changed;
  if (base.code && base.code->fault.empty())
    changed = find_changed_files(manifest, *load_manifest(transaction, base.code->snapshot));
  transaction.run("reuse.urge_cells", {run.id(), json_param(changed)});
}

void add_ops(Transaction& transaction, const LockedRun& run, const Config& config, const RunBase& base) {
  std::map<std::string_view, const OpSpec*> at_base;
  if (base.code) {
    for (const OpSpec& op : base.code->ops) at_base[op.name] = &op;
  }
  for (std::size_t first = 0; first < config.subjects.size(); first += kChunk) {
    Strings own;
    Strings of_base;
    for (std::size_t i = first; i < std::min(first + kChunk, config.subjects.size()); ++i) {
      const OpSpec& op = config.subjects[i].spec;
      own.push_back(json_param(op));
      if (const auto old = at_base.find(op.name); old != at_base.end()) of_base.push_back(json_param(*old->second));
    }
    transaction.run("runs.add_ops", {run.id(), "[" + join(own, ",") + "]", "[" + join(of_base, ",") + "]"});
  }
}

void add_cells(Transaction& transaction, const LockedRun& run, const Plan& plan) {
  Json demands = Json::array();
  std::map<std::string, std::size_t> queues;
  std::vector<std::size_t> homes;
  for (const PlannedCell& cell : plan.cells) {
    const auto [queue, is_new] = queues.emplace(json_param(cell.demand), queues.size());
    if (is_new) demands.push_back(cell.demand);
    homes.push_back(queue->second);
  }
  transaction.run("queues.add", {run.id(), dump_json(demands)});
  for (std::size_t first = 0; first < plan.cells.size(); first += kChunk) {
    Json cells = Json::array();
    for (std::size_t i = first; i < std::min(first + kChunk, plan.cells.size()); ++i) {
      const PlannedCell& cell = plan.cells[i];
      cells.push_back({{"queue", homes[i]},
                       {"op", cell.op},
                       {"dtype", cell.dtype},
                       {"arch", cell.demand.target},
                       {"optional", cell.optional},
                       {"status", cell.status},
                       {"result", is_final(cell.status) ? Json(CellResult{cell.status, cell.reason}) : Json()}});
    }
    transaction.run("cells.add", {run.id(), run.revision(), run.project(), kUnknownDuration, dump_json(cells)});
  }
}

std::int64_t launch(Transaction& transaction, LockedRun& run, const Submitter& submitter) {
  log_on_commit(transaction, {run.id()}, "submitted by " + submitter.name);
  audit(transaction, {submitter.name, submitter.address}, "run.submit",
        fmt::format("run {} of {} in pool {}{}", run.id(), run.project(), run.pool(),
                    run.trusted() ? "" : ", untrusted"));
  review_queues(transaction, run, submitter.no_agent_timeout);
  run.publish();
  announce(transaction, kWorkTopic);
  return run.id();
}

}  // namespace

std::int64_t submit_run(Transaction& transaction, const RunRequest& request, const Submitter& submitter) {
  const Placement& placement = request.placement;
  admit(transaction, placement, submitter);
  validate_source(request.source);
  if (request.ancestors.size() > kMostAncestors)
    throw InputError(fmt::format("a run may name {} ancestors", kMostAncestors));
  for (const auto& commit : request.ancestors) require_name("an ancestor", commit);
  const std::string own_pool = submitter.scope.pool.empty() ? kDefaultPool : submitter.scope.pool;
  const std::string pool = placement.pool.empty() ? own_pool : placement.pool;
  submitter.scope.require_pool(pool);
  transaction.run("snapshots.keep_all");
  require_own_snapshot(transaction, request.snapshot, submitter.scope.project);
  if (request.base && !request.base->snapshot.empty())
    require_own_snapshot(transaction, request.base->snapshot, submitter.scope.project);
  const auto stored = load_manifest(transaction, request.snapshot);
  const Manifest& manifest = *stored;
  Config config = read_stored_config(transaction, manifest, request.config, request.overrides, request.gpuemu_defaults);

  if (!submitter.project.empty() && config.project == Config{}.project) config.project = submitter.project;
  submitter.scope.require_project(config.project);
  const PlanContext context =
      make_plan_context(manifest, request.config, load_roster(transaction)->pool(pool), request.trusted);
  Plan plan = make_plan(config, request.selection, context);
  config.settings.only_case = request.selection.only_case;
  config.settings.only_tests = request.selection.tests;
  config.settings.reuse = choose_reuse(request.selection, config);
  config.settings.benchmarks = benchmarks_for(request.selection);
  config.settings.benchmark_count = plan.count_benchmarks();
  const RunBase base = resolve_base(transaction, request, config, plan);
  config.settings.facts = gather_facts(transaction, request, submitter, manifest, config, base.choice, plan);

  const Rows created =
      transaction.run("runs.create", {submitter.name,
                                      placement.idempotency_key,
                                      pool,
                                      placement.no_agent_timeout ? placement.no_agent_timeout : config.no_agent_timeout,
                                      config.project,
                                      config.version,
                                      request.snapshot,
                                      request.trusted,
                                      json_param(config.settings),
                                      json_param(plan.notices),
                                      config.parallel_jobs,
                                      config.run_timeout,
                                      json_param(request.source),
                                      history_branch(request),
                                      json_param(base.choice),
                                      json_param(base.code),
                                      fs::path(request.config).lexically_normal().string(),
                                      json_param(shown_overrides(request)),
                                      describe_narrowing(request),
                                      placement.priority.value_or(Priority::pull_request),
                                      submitter.owner,
                                      json_param(declared_ops(config))});
  if (created.empty()) return find_repeated(transaction, placement, submitter);

  LockedRun run(transaction, created.front().integer("id"));
  transaction.run("runs.allow_long_work");
  if (!request.ancestors.empty()) transaction.run("runs.add_ancestors", {run.id(), json_param(request.ancestors)});
  add_ops(transaction, run, config, base);
  add_cells(transaction, run, plan);
  urge_cells(transaction, run, manifest, base);
  return launch(transaction, run, submitter);
}

std::int64_t submit_rerun(Transaction& transaction, std::int64_t run, const Placement& placement,
                          const Submitter& submitter) {
  admit(transaction, placement, submitter);
  require_files(transaction, run);
  if (!LockedRun(transaction, run).finished()) throw HttpError(409, fmt::format("run {} has not finished", run));
  const Rows created =
      transaction.run("runs.copy", {submitter.name, placement.idempotency_key, placement.pool,
                                    placement.no_agent_timeout, run, placement.priority, submitter.owner});
  if (created.empty()) return find_repeated(transaction, placement, submitter);

  LockedRun rerun(transaction, created.front().integer("id"));
  submitter.scope.require_pool(rerun.pool());
  transaction.run("runs.copy_ancestors", {rerun.id(), run});
  transaction.run("runs.copy_ops", {rerun.id(), run});
  transaction.run("queues.copy", {rerun.id(), run});
  const Rows cells = transaction.run("cells.copy", {rerun.id(), rerun.revision(), run});
  transaction.run("suites.copy_kept_tests", {rerun.id(), run});
  const Rows lapsed = transaction.run("test_quarantines.requeue_lapsed", {rerun.id(), run});
  if (lapsed.empty() && std::ranges::none_of(cells, [](const Row& cell) {
        return cell.named<CellStatus>("status") == CellStatus::queued;
      })) {
    throw HttpError(409, fmt::format("run {} has no cell that running again could change", run));
  }
  close_stages(transaction, rerun);
  return launch(transaction, rerun, submitter);
}

}  // namespace fleet
