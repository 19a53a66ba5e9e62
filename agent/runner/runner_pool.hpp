#pragma once

#include <list>
#include <map>
#include <thread>

#include "agent/runner/runner.hpp"
#include "agent/runner/warm_parent.hpp"

namespace fleet {

/// Keeps warm parents for as long as they are wanted, and runners from one of a run's cells to the next.
class RunnerPool final : public Runners {
 public:
  explicit RunnerPool(Host& host);
  ~RunnerPool() override;

  std::unique_ptr<Runner> take(const RunnerKind& kind, const RunSettings& settings, bool fresh) override;
  void give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner) override;
  void end_idle_runners(const Device& gpu) override;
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
  using ParentKey =
      std::tuple<const Scope*, std::string, const Device*, bool, Framework, std::pair<Variables, Variables>>;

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
