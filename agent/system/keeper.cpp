#include "agent/system/keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "agent/system/leftovers.hpp"
#include "agent/system/processes.hpp"
#include "agent/system/watchdog.hpp"

namespace fleet {
namespace {

constexpr int kPassedFd = 3;
constexpr int kLifelineFd = 4;
constexpr int kNoteFd = 5;
constexpr int kNotFound = 127;
constexpr const char* kLimitsVariable = "FLEET_LIMITS";
constexpr std::string_view kInterrupted = "interrupted";
/// What ignores SIGTERM goes on taking more meanwhile.
constexpr Seconds kGraceAfterBreach{0.25};
constexpr const char* kOomScore = "/proc/self/oom_score_adj";

Command under_keeper(const KeptCommand& kept, const Pipe& lifeline, const Fd& note) {
  Command command = kept.command;
  // This name still leads to the running program after an upgrade has replaced its file.
  command.argv.insert(command.argv.begin(), {"/proc/self/exe", std::string(kKeeperFlag)});
  command.descriptors[kLifelineFd] = lifeline.read.get();
  command.descriptors[kNoteFd] = note.get();
  Variables variables = command.variables.value_or(current_variables());
  variables[kMarkVariable] = kept.owner;
  variables.erase(kLimitsVariable);
  if (const auto& limits = kept.limits) {
    variables[kLimitsVariable] = fmt::format("{} {} {} {} {}", limits->memory_bytes, limits->processes,
                                             limits->disk_bytes, limits->output_bytes, kept.box.string());
  }
  command.variables = variables;
  return command;
}

void leave_note(std::string_view text) {
  [[maybe_unused]] const auto written = pwrite(kNoteFd, text.data(), text.size(), 0);
}

/// Null for a program without limits.
std::unique_ptr<Watchdog> start_watchdog() {
  std::istringstream orders(get_env(kLimitsVariable).value_or(""));
  unsetenv(kLimitsVariable);
  SandboxLimits limits;
  std::string box;
  orders >> limits.memory_bytes >> limits.processes >> limits.disk_bytes >> limits.output_bytes >> std::ws;
  if (!std::getline(orders, box, '\0')) return nullptr;
  auto watchdog = std::make_unique<Watchdog>(limits, box, [](const std::string& breach) {
    leave_note(breach);
    kill(getpid(), SIGTERM);
  });
  set_backstops(limits);
  return watchdog;
}

/// False once there is no child left.
bool reap_children() {
  pid_t reaped = 1;
  while (reaped > 0) reaped = waitpid(-1, nullptr, WNOHANG);
  return reaped == 0;
}

/// A child's children become ours as it dies, so this goes on until there is none.
void end_descendants(Seconds grace) {
  const Deadline kill_at = after(grace);
  while (reap_children()) {
    if (!end_processes([] { return reap_children() ? find_own_descendants() : ProcessList{}; }, kill_at)) sleep(1);
  }
}

int spawn_unblocked(pid_t& child, char** argv) {
  posix_spawnattr_t attributes;
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
  const int error = posix_spawnp(&child, argv[0], nullptr, &attributes, argv, environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

/// When memory runs out, the kernel is to pick the program, and neither its keeper nor the agent.
int spawn_expendable(pid_t& child, char** argv, bool is_untrusted) {
  int own_score = 0;
  std::ifstream(kOomScore) >> own_score;
  std::ofstream(kOomScore) << std::max(own_score, is_untrusted ? 1000 : 500);
  const int error = spawn_unblocked(child, argv);
  std::ofstream(kOomScore) << own_score;
  return error;
}

int await_end(pid_t child, const Fd& signals) {
  for (;;) {
    std::array<pollfd, 2> watched{{{kLifelineFd, POLLIN}, {signals.get(), POLLIN}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    signalfd_siginfo caught{};
    if (watched[0].revents != 0 || read(signals.get(), &caught, sizeof caught) < 0) return kKilledBySignal + SIGTERM;
    if (caught.ssi_signo != SIGCHLD) {
      const auto sender = static_cast<pid_t>(caught.ssi_pid);
      if (sender != getpid() && sender != getppid()) leave_note(kInterrupted);
      return kKilledBySignal + SIGTERM;
    }
    int status = 0;
    for (pid_t reaped = 0; (reaped = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (reaped == child) return WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
}

}  // namespace

KeptProcess::KeptProcess(const KeptCommand& kept)
    : owner_(kept.owner), lifeline_(Pipe::open()), note_(memory_file()), keeper_(under_keeper(kept, lifeline_, note_)) {
  lifeline_.read.close();
}

KeptProcess::~KeptProcess() {
  if (keeper_.stop(3 * kGracePeriod).signal != 0) end_leftovers(owner_);
}

std::string KeptProcess::breach() const {
  const std::string note = read_note();
  return note == kInterrupted ? "" : note;
}

bool KeptProcess::was_interrupted() {
  return poll().value_or(ExitStatus{}).signal != 0 || read_note() == kInterrupted;
}

std::string KeptProcess::read_note() const {
  std::array<char, 256> text{};
  const ssize_t count = pread(note_.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

int run_sweeper(int lifeline, std::string_view last_words) {
  prctl(PR_SET_NAME, kKeeperName);
  end_descendants(kGracePeriod);
  return send(lifeline, last_words.data(), last_words.size(), MSG_NOSIGNAL) < 0 ? 1 : 0;
}

int run_keeper(char** argv) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
  sigprocmask(SIG_BLOCK, &handled, nullptr);
  const bool passes_fd = fcntl(kPassedFd, F_GETFD) >= 0;
  const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC), "cannot watch signals");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, kKeeperName);
  for (const int own : {kLifelineFd, kNoteFd}) fcntl(own, F_SETFD, FD_CLOEXEC);
  setenv(kMarkVariable, make_mark(get_env(kMarkVariable).value_or("")).c_str(), 1);
  const std::unique_ptr<Watchdog> watchdog = start_watchdog();

  pid_t child = 0;
  if (const int error = spawn_expendable(child, argv, watchdog != nullptr)) {
    fmt::print(stderr, "cannot run {}: {}\n", argv[0], std::strerror(error));
    return kNotFound;
  }
  if (passes_fd) close(kPassedFd);
  const int code = await_end(child, signals);
  const auto has_breached = [&] { return watchdog && watchdog->has_seen_breach(); };
  end_descendants(has_breached() ? kGraceAfterBreach : kGracePeriod);
  if (watchdog) watchdog->finish();
  return has_breached() ? kKilledBySignal + SIGKILL : code;
}

}  // namespace fleet
