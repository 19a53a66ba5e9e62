#pragma once

#include <list>
#include <map>
#include <thread>

#include "agent/runner/runner.hpp"
#include "agent/runner/warm_parent.hpp"

namespace fleet {

/// The ops that an agent will soon be given.
struct Expectation {
  std::string project;
  std::string environment;
  Framework framework = Framework::numpy;
};

/// Keeps warm parents for as long as they are wanted, and runners from one of a run's cells to the next.
class RunnerPool final : public Runners {
 public:
  explicit RunnerPool(Host& host);
  ~RunnerPool() override;

  std::unique_ptr<Runner> take(const RunnerKind& kind, const RunSettings& settings, bool fresh) override;
  void give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner) override;
  void end_idle_runners(const Device& gpu) override;
  void end_idle_runners(const fs::path& workspace);
  /// Starts the parents of their references, and of the ops themselves on one device.
  void prepare_for(const Expectation& expected);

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
      std::tuple<const Scope*, std::string, const Device*, bool, Framework, std::pair<Variables, Variables>, bool>;

  std::shared_ptr<WarmParent> parent_for(Confinement confinement, bool is_reference, Framework preload,
                                         const Variables& variables);
  void end_idle_runners_if(const std::function<bool(const IdleRunner&)>& unwanted);
  void end_idle_parents();

  Host& host_;
  std::mutex mutex_;
  std::map<ParentKey, KeptParent> parents_;
  std::list<IdleRunner> idle_;
  std::jthread janitor_;
};

}  // namespace fleet
