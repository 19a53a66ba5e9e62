#pragma once

#include <memory>

#include "agent/runner/runner.hpp"
#include "agent/runner/warm_parent.hpp"

namespace fleet {

/// A disposable process. It has a keeper of its own, which ends all that it started.
class ProcessRunner final : public Runner {
 public:
  /// Returns at once; the process starts meanwhile.
  ProcessRunner(std::shared_ptr<WarmParent> parent, std::shared_ptr<const Workspace> workspace,
                const message::Start& start);
  ~ProcessRunner() override;

  Arena& arena() override { return arena_; }
  void send(const message::Request& request) override;
  message::Reply receive(Seconds& budget, JobLog& log, const std::stop_token& stop) override;
  bool is_sound() const override;
  void finish(Seconds patience, JobLog& log, const std::stop_token& stop) override;
  void release() override;

 private:
  message::Reply await(Deadline deadline, JobLog& log, const std::stop_token& stop);
  message::Reply read_reply(JobLog& log);
  void require_modest_output() const;
  /// Throws if its whole sandbox has been ended.
  void require_sandbox() const;
  [[noreturn]] void fail_dead(JobLog& log);
  [[noreturn]] void fail_hung(JobLog& log);

  std::shared_ptr<WarmParent> parent_;
  std::shared_ptr<const Workspace> workspace_;
  Arena arena_;
  Fd control_;
  /// Leads to the keeper, which sends the runner's wait status once all its processes are gone.
  Fd lifeline_;
  Fd output_;
  OutputTail tail_;
  /// In this cell, before what `tail_` has seen.
  std::int64_t printed_bytes_ = 0;
  bool started_ = false;
  /// Its keeper has said that all of its processes are gone.
  bool is_cleared_ = false;
  int open_requests_ = 0;
};

}  // namespace fleet
