#include "agent/runner/runner_pool.hpp"

#include "agent/runner/process_runner.hpp"

namespace fleet {
namespace {

/// Long enough to bridge the gap between two shards, and short enough that an idle GPU holds no context.
constexpr Seconds kRunnerLinger{3};
constexpr Seconds kSharedParentLinger{3600};
constexpr Seconds kOwnParentLinger{5};

}  // namespace

RunnerPool::RunnerPool(Host& host)
    : host_(host), janitor_([this](const std::stop_token& stop) {
        while (sleep_for(Seconds(0.25), stop)) {
          end_idle_runners_if([](const IdleRunner& idle) { return since(idle.since) > kRunnerLinger; });
          end_idle_parents();
        }
      }) {}

RunnerPool::~RunnerPool() {
  janitor_ = {};
  // All at once, since each takes a moment.
  for (auto& [key, kept] : parents_) kept.parent->release();
}

std::unique_ptr<Runner> RunnerPool::take(const RunnerKind& kind, const RunSettings& settings, bool fresh) {
  if (!fresh) {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find_if(
        idle_, [&](const IdleRunner& each) { return each.kind == kind && each.runner->is_sound(); });
    if (idle != idle_.end()) {
      std::unique_ptr<Runner> runner = std::move(idle->runner);
      idle_.erase(idle);
      return runner;
    }
  }
  Variables variables = run_variables(settings.facts);
  variables["HOME"] = kind.workspace->home();
  for (const auto& [name, value] : kind.variables) variables.erase(name);
  const message::Start start{.root = kind.workspace->root,
                             .directory = settings.directory,
                             .python_path = settings.python_path,
                             .packages = kind.workspace->packages,
                             .framework = kind.framework,
                             .is_reference = kind.is_reference,
                             .on_gpu = kind.gpu != nullptr,
                             .vendor = kind.gpu != nullptr ? arch_of(*kind.gpu).vendor : Vendor::cpu,
                             .command = kind.command,
                             .sweeper = host_.own_command(kSweeperFlag, *kind.workspace->environment),
                             .variables = variables,
                             .api = kind.api,
                             .device = kind.device != nullptr ? std::optional(*kind.device) : std::nullopt,
                             .poisons = kind.poisons,
                             .guards = kind.guards};
  const Confinement confinement{.scope = kind.workspace->scope,
                                .environment = kind.workspace->environment,
                                .gpu = kind.gpu,
                                .secrets = kind.secrets,
                                .runs_tool = kind.runs_tool};
  return std::make_unique<ProcessRunner>(parent_for(confinement, kind.is_reference, kind.preload, kind.variables),
                                         kind.workspace, start);
}

void RunnerPool::give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner) {
  if (!runner->is_sound()) return;
  const std::scoped_lock lock(mutex_);
  idle_.push_front({kind, std::move(runner), Clock::now()});
}

void RunnerPool::end_idle_runners(const Device& gpu) {
  end_idle_runners_if([&](const IdleRunner& idle) { return idle.kind.gpu == &gpu; });
}

void RunnerPool::end_idle_runners(const fs::path& workspace) {
  end_idle_runners_if([&](const IdleRunner& idle) { return idle.kind.workspace->root == workspace; });
}

void RunnerPool::prepare_for(const Expectation& expected) {
  try {
    Confinement confinement{host_.trusted_scope(expected.project), host_.environment(expected.environment)};
    parent_for(confinement, true, expected.framework, {});
    const std::vector<Device>& devices = host_.profile().devices;
    if (const auto gpu = std::ranges::find_if(devices, &Device::is_gpu); gpu != devices.end()) confinement.gpu = &*gpu;
    parent_for(confinement, false, expected.framework, {});
  } catch (const std::runtime_error&) {
    return;  // The first cell meets the same fault, and reports it.
  }
}

std::shared_ptr<WarmParent> RunnerPool::parent_for(Confinement confinement, bool is_reference, Framework preload,
                                                   const Variables& variables) {
  const ParentKey key{
      confinement.scope.get(),          confinement.environment->id, confinement.gpu, is_reference, preload,
      {variables, confinement.secrets}, confinement.runs_tool};
  std::shared_ptr<WarmParent> replaced;  // The wait for its end comes after the lock is gone.
  const std::scoped_lock lock(mutex_);
  const auto kept = parents_.find(key);
  if (kept != parents_.end() && kept->second.parent->is_alive()) {
    kept->second.last_busy = Clock::now();
    return kept->second.parent;
  }
  Variables own = variables;
  // Between a reference's calls, OpenMP's threads would spin on the cores that generate and judge.
  if (is_reference) own.emplace("OMP_WAIT_POLICY", "PASSIVE");
  auto parent = std::make_shared<WarmParent>(host_, std::move(confinement), preload, own);
  replaced = std::exchange(parents_[key], {parent, Clock::now()}).parent;
  return parent;
}

void RunnerPool::end_idle_runners_if(const std::function<bool(const IdleRunner&)>& unwanted) {
  std::list<IdleRunner> ending;  // Declared first, so that the wait for them comes after the lock is gone.
  const std::scoped_lock lock(mutex_);
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto idle = next++;
    if (!unwanted(*idle)) continue;
    idle->runner->release();
    ending.splice(ending.end(), idle_, idle);
  }
}

void RunnerPool::end_idle_parents() {
  std::vector<std::shared_ptr<WarmParent>> ending;
  const std::scoped_lock lock(mutex_);
  for (auto& [key, kept] : parents_) {
    if (kept.parent.use_count() > 1) kept.last_busy = Clock::now();
    const auto& [variables, secrets] = std::get<std::pair<Variables, Variables>>(key);
    const bool serves_all = kept.parent->is_trusted() && variables.empty() && secrets.empty();
    const Seconds linger = serves_all ? kSharedParentLinger : kOwnParentLinger;
    if (since(kept.last_busy) > linger || !kept.parent->is_alive()) ending.push_back(std::move(kept.parent));
  }
  std::erase_if(parents_, [](const auto& entry) { return !entry.second.parent; });
}

}  // namespace fleet
