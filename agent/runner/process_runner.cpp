#include "agent/runner/process_runner.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "agent/runner/channel.hpp"
#include "agent/system/machine.hpp"
#include "shared/base/json.hpp"
#include "shared/kernels/build_obstacles.hpp"

namespace fleet {
namespace {

using Kind = RunnerFault::Kind;

/// For importing a framework and opening the device, which on a network file system can take minutes.
constexpr Seconds kStartUp{300};
constexpr int kEndMilliseconds = 15'000;

RunnerFault fault_in(message::Faulted faulted, const OutputTail& tail) {
  if (faulted.see_output && !tail.last_line().empty()) {
    faulted.message += ": " + tail.last_line();
    faulted.trace = tail.text();
  }
  if (faulted.kind == RunnerFault::Kind::code || faulted.kind == RunnerFault::Kind::crash) {
    if (const auto obstacle = find_obstacle_to_jit(faulted.message + '\n' + faulted.trace, tail.text()))
      return {RunnerFault::Kind::machine, *obstacle, abridged(faulted.trace, 8000)};
  }
  RunnerFault fault(faulted.kind, abridged(faulted.message, 600), abridged(faulted.trace, 8000));
  fault.exception = abridged(faulted.exception, 200);
  fault.statement = abridged(faulted.statement, 200);
  return fault;
}

/// The agent reads what a runner says it has returned, and that takes memory which no watchdog sees.
std::int64_t arena_bytes_for(const Scope& scope) {
  const std::optional<SandboxLimits>& limits = scope.limits();
  return limits ? std::min(limits->memory_bytes, physical_memory()) : physical_memory();
}

}  // namespace

ProcessRunner::ProcessRunner(std::shared_ptr<WarmParent> parent, std::shared_ptr<const Workspace> workspace,
                             const message::Start& start)
    : parent_(std::move(parent)), workspace_(std::move(workspace)), arena_(arena_bytes_for(*workspace_->scope)) {
  auto [control, their_control] = open_channel();
  auto [lifeline, their_lifeline] = open_channel();
  Pipe output = Pipe::open();
  fcntl(output.read.get(), F_SETFL, O_NONBLOCK);
  parent_->fork(start, {their_control.get(), their_lifeline.get(), output.write.get(), arena_.fd()});
  control_ = std::move(control);
  lifeline_ = std::move(lifeline);
  output_ = std::move(output.read);
}

ProcessRunner::~ProcessRunner() {
  release();
  if (!started_ || is_cleared_) return;
  // A keeper that was killed says nothing, and leaves its processes in the parent's sandbox.
  char status = 0;
  if (!is_readable(lifeline_, kEndMilliseconds) || recv(lifeline_.get(), &status, 1, MSG_DONTWAIT) <= 0)
    parent_->retire();
}

void ProcessRunner::release() {
  shutdown(control_.get(), SHUT_WR);
  shutdown(lifeline_.get(), SHUT_WR);
}

void ProcessRunner::finish(Seconds patience, JobLog& log, const std::stop_token& stop) {
  shutdown(control_.get(), SHUT_WR);
  for (const Deadline deadline = after(patience); !is_readable(lifeline_, 20);) {
    drain_output(output_.get(), log, tail_);
    if (stop.stop_requested() || Clock::now() > deadline) return;
  }
  drain_output(output_.get(), log, tail_);
}

bool ProcessRunner::is_sound() const {
  return started_ && open_requests_ == 0 && !parent_->is_retired() && !is_readable(lifeline_) && !is_readable(control_);
}

void ProcessRunner::send(const message::Request& request) {
  // A cell begins by loading its code, and its limit on output counts from there.
  if (std::holds_alternative<message::Load>(request)) printed_bytes_ = -tail_.total_bytes();
  ++open_requests_;
  send_message(control_, request);  // If it is dead, the wait for the reply says how it died.
}

message::Reply ProcessRunner::receive(Seconds& budget, JobLog& log, const std::stop_token& stop) {
  const Clock::time_point asked = Clock::now();
  const double compiled_before = usage.compiling_seconds;
  if (!started_) {
    try {
      await(after(kStartUp), log, stop);
    } catch (const RunnerFault& fault) {
      require_sandbox();
      // None of the user's code has run yet.
      OutputTail said;
      said.append(parent_->output());
      if (fault.kind() == Kind::machine) throw;
      if (fault.kind() == Kind::timeout) parent_->release();
      throw RunnerFault(Kind::machine,
                        "a runner could not start: " + (parent_->is_alive() ? fault.what() : said.last_line()),
                        said.text() + fault.trace());
    }
    started_ = true;
  }
  if (budget.count() <= 0) fail_hung(log);  // Many quick calls can use it up too.
  const Clock::time_point start = Clock::now();
  message::Reply reply = await(after(budget), log, stop);
  budget -= since(start);
  if (std::holds_alternative<message::Loaded>(reply))
    start_up += std::max(since(asked) - Seconds(usage.compiling_seconds - compiled_before), Seconds(0));
  require_modest_output();
  --open_requests_;
  printed_bytes_ += std::exchange(tail_, {}).total_bytes();
  return reply;
}

message::Reply ProcessRunner::await(Deadline deadline, JobLog& log, const std::stop_token& stop) {
  for (bool printing = true;;) {
    std::array<pollfd, 3> watched{
        {{control_.get(), POLLIN}, {lifeline_.get(), POLLIN}, {printing ? output_.get() : -1, POLLIN}}};
    poll(watched.data(), watched.size(), 20);
    if (watched[2].revents != 0) printing = drain_output(output_.get(), log, tail_);
    if (stop.stop_requested()) throw Stopped();
    require_modest_output();
    if (watched[0].revents != 0) {
      message::Reply reply = read_reply(log);
      auto* used = std::get_if<message::Used>(&reply);
      if (used == nullptr) return reply;
      if (workspace_->opens) workspace_->opens->explain(std::exchange(used->usage.opens, {}));
      if (!workspace_->opens) used->usage = {.compiling_seconds = used->usage.compiling_seconds};
      usage.add(std::move(used->usage));
    } else if (watched[1].revents != 0 && !is_readable(control_)) {
      fail_dead(log);
    }
    if (Clock::now() > deadline) fail_hung(log);
  }
}

message::Reply ProcessRunner::read_reply(JobLog& log) {
  drain_output(output_.get(), log, tail_);
  try {
    const std::optional<Json> received = receive_message(control_);
    if (!received) fail_dead(log);
    auto reply = received->get<message::Reply>();
    if (const auto* faulted = std::get_if<message::Faulted>(&reply)) {
      require_sandbox();
      throw fault_in(*faulted, tail_);
    }
    return reply;
  } catch (const InputError& error) {
    throw RunnerFault(Kind::code, std::string("garbled its runner's reply: ") + error.what());
  }
}

void ProcessRunner::require_modest_output() const {
  const std::optional<SandboxLimits>& limits = workspace_->scope->limits();
  if (limits && printed_bytes_ + tail_.total_bytes() > limits->output_bytes)
    throw RunnerFault(Kind::code, limits->output_breach());
}

void ProcessRunner::require_sandbox() const {
  // A neighbour in the sandbox may be the one at fault, so like a lack of memory, it is tried again alone.
  if (const std::string breach = parent_->breach(); !breach.empty())
    throw RunnerFault(Kind::out_of_memory, breach, tail_.text());
  if (parent_->was_interrupted()) throw RunnerFault(Kind::machine, "a runner was ended from outside");
}

void ProcessRunner::fail_dead(JobLog& log) {
  const std::optional<Json> last = is_readable(lifeline_, kEndMilliseconds) ? receive_message(lifeline_) : std::nullopt;
  drain_output(output_.get(), log, tail_);
  is_cleared_ = last && last->is_number_integer();
  require_sandbox();
  if (!last || !is_cleared_) throw RunnerFault(Kind::out_of_memory, "lost its runner", tail_.text());
  const ExitStatus status = ExitStatus::from_wait_status(last->get<int>());
  // The kernel ends a runner, or its keeper, that way when memory runs out.
  if (status.signal == SIGKILL) throw RunnerFault(Kind::out_of_memory, status.describe(), tail_.text());
  throw RunnerFault(status.signal != 0 ? Kind::crash : Kind::code, status.describe(), tail_.text());
}

void ProcessRunner::fail_hung(JobLog& log) {
  tail_ = {};
  send_message(lifeline_, "show the stack, then stop");
  is_readable(lifeline_, kEndMilliseconds);
  drain_output(output_.get(), log, tail_);
  throw RunnerFault(Kind::timeout, "did not answer", tail_.text());
}

}  // namespace fleet
