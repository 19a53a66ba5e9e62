#include "agent/host/keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

namespace fleet {
namespace {

constexpr int kPassedFd = 3;
constexpr int kLifelineFd = 4;
constexpr int kNotFound = 127;

Command under_keeper(Command command, const Pipe& lifeline) {
  // This name still leads to the running program after an upgrade has replaced its file.
  command.argv.insert(command.argv.begin(), {"/proc/self/exe", std::string(kKeeperFlag)});
  command.descriptors[kLifelineFd] = lifeline.read.get();
  return command;
}

void kill_children() {
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto pid = parse_integer(entry.path().filename().string());
    std::string stat;
    if (!pid || !std::getline(std::ifstream(entry.path() / "stat"), stat, '\0')) continue;
    const Strings fields = split(stat.substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 1 && parse_integer(fields[1]) == getpid()) kill(static_cast<pid_t>(*pid), SIGKILL);
  }
}

/// A child's children become ours as it dies, so this goes on until there is none.
void end_descendants() {
  for (pid_t reaped = 0; (reaped = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (reaped > 0) continue;
    kill_children();
    usleep(2000);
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

int await_end(pid_t child, const Fd& signals) {
  for (;;) {
    std::array<pollfd, 2> watched{{{kLifelineFd, POLLIN}, {signals.get(), POLLIN}}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    signalfd_siginfo caught{};
    if (watched[0].revents != 0 || read(signals.get(), &caught, sizeof caught) < 0 || caught.ssi_signo != SIGCHLD)
      return 128 + SIGTERM;
    int status = 0;
    for (pid_t reaped = 0; (reaped = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (reaped == child) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
}

}  // namespace

KeptProcess::KeptProcess(Command command)
    : lifeline_(Pipe::open()), keeper_(under_keeper(std::move(command), lifeline_)) {
  lifeline_.read.close();
}

int run_keeper(char** argv) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
  sigprocmask(SIG_BLOCK, &handled, nullptr);
  const bool passes_fd = fcntl(kPassedFd, F_GETFD) >= 0;
  const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC), "cannot watch signals");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "fleet-keeper");
  fcntl(kLifelineFd, F_SETFD, FD_CLOEXEC);

  pid_t child = 0;
  if (const int error = spawn_unblocked(child, argv)) {
    fmt::print(stderr, "cannot run {}: {}\n", argv[0], std::strerror(error));
    return kNotFound;
  }
  if (passes_fd) close(kPassedFd);
  const int code = await_end(child, signals);
  end_descendants();
  return code;
}

}  // namespace fleet
