#pragma once

#include <memory>
#include <stop_token>

#include "agent/runner/arena.hpp"
#include "agent/runner/messages.hpp"
#include "agent/system/job_log.hpp"
#include "agent/workspace/workspaces.hpp"

namespace fleet {

struct PastCell {
  OpSpec op;
  DType dtype = DType::float32;
  Framework framework = Framework::numpy;
};

/// Ops that ask for the same kind of runner can follow each other in one.
struct RunnerKind {
  std::int64_t run = 0;
  std::shared_ptr<const Workspace> workspace;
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
  /// Likewise.
  Variables secrets;
  /// Its command is a sanitizer or a profiler.
  bool runs_tool = false;

  bool operator==(const RunnerKind&) const = default;
};

/// What executes users' code. It answers its requests in order.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  /// Waits until its processes are gone, and with them their hold on the device.
  virtual ~Runner() = default;

  virtual Arena& arena() = 0;
  virtual void send(const message::Request& request) = 0;
  /// The reply to the oldest request. The wait comes out of `budget`, start-up aside. Throws Stopped, or RunnerFault,
  /// which is also what Faulted becomes.
  virtual message::Reply receive(Seconds& budget, JobLog& log, const std::stop_token& stop) = 0;
  /// Whether it is alive, has no request open, and has never faulted.
  virtual bool is_sound() const = 0;
  /// Lets it end by itself, which a tool around it needs in order to write its report.
  virtual void finish(Seconds patience, JobLog& log, const std::stop_token& stop) = 0;
  /// Begins to stop it, without waiting.
  virtual void release() = 0;

  /// What it has run, in order.
  std::vector<PastCell> history;
  /// What it has told of. The modules, touches and outside paths are of its whole life, since any cell's may have left
  /// something behind; a cell takes the rest.
  Usage usage;
  /// Spent waiting for it to start and to load code, since a cell last took this.
  Seconds start_up{0};
};

/// Where runners come from. Safe to share between threads.
class Runners {
 public:
  Runners() = default;
  Runners(const Runners&) = delete;
  Runners& operator=(const Runners&) = delete;
  virtual ~Runners() = default;

  /// One that is `fresh` has served no cell yet.
  virtual std::unique_ptr<Runner> take(const RunnerKind& kind, const RunSettings& settings, bool fresh) = 0;
  virtual void give_back(const RunnerKind& kind, std::unique_ptr<Runner> runner) = 0;
  /// Frees the memory that idle runners hold on a GPU.
  virtual void end_idle_runners(const Device& gpu) = 0;
};

/// Throws RunnerFault for a reply of another kind.
template <typename Wanted>
Wanted expect_reply(message::Reply reply) {
  if (auto* wanted = std::get_if<Wanted>(&reply)) return std::move(*wanted);
  throw RunnerFault(RunnerFault::Kind::code, std::string("garbled its runner's reply: it is not ") + Wanted::kTag);
}

}  // namespace fleet
