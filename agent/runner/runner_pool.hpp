#pragma once

#include <list>
#include <map>
#include <thread>

#include "agent/runner/runner.hpp"

namespace fleet {

/// Ops that ask for the same kind of runner can follow each other in one.
struct RunnerKind {
  std::int64_t run = 0;
  std::shared_ptr<const Workspace> workspace;
  std::string environment;
  const Device* gpu = nullptr;
  /// References get parents of their own, and so sandboxes that the op cannot look into.
  bool is_reference = false;
  /// What the callables take and return, and what is imported before the fork. They differ for a script.
  Framework framework = Framework::numpy;
  Framework preload = Framework::numpy;
  /// Keeps apart ops that would confuse each other in one process.
  std::string partition;
  /// The program that the runner becomes, given its settings and descriptors. Empty: it stays the Python that it is.
  Strings command;
  /// For a native kernel.
  std::optional<Api> api;
  const Device* device = nullptr;
  bool poisons = true;
  /// Guard bands would hide from a sanitizer what strays into them.
  bool guards = true;
  /// The op's own. A framework reads some as it is imported, so each set has its own parent.
  Variables variables;

  bool operator==(const RunnerKind&) const = default;
};

/// Keeps warm parents for as long as they are wanted, and runners from one of a run's cells to the next.
class RunnerPool {
 public:
  explicit RunnerPool(Host& host);
  RunnerPool(const RunnerPool&) = delete;
  RunnerPool& operator=(const RunnerPool&) = delete;
  ~RunnerPool();

  std::unique_ptr<Runner> take(const RunnerKind& kind, const RunSettings& settings, bool fresh);
  void give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner);
  /// Frees the memory that idle runners hold on a GPU.
  void end_idle_runners(const Device& gpu);
  void end_idle_runners(const fs::path& workspace);

 private:
  struct IdleRunner {
    RunnerKind kind;
    std::unique_ptr<Runner> runner;
    Clock::time_point since;
  };
  struct KeptParent {
    std::shared_ptr<WarmParent> parent;
    Clock::time_point last_busy;
  };
  using ParentKey = std::tuple<const Scope*, std::string, const Device*, bool, Framework, Variables>;

  std::shared_ptr<WarmParent> parent_for(const RunnerKind& kind);
  void end_idle_runners_if(const std::function<bool(const IdleRunner&)>& unwanted);
  void end_idle_parents();

  Host& host_;
  std::mutex mutex_;
  std::map<ParentKey, KeptParent> parents_;
  std::list<IdleRunner> idle_;
  std::jthread janitor_;
};

}  // namespace fleet
