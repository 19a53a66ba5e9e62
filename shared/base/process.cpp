#include "shared/base/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

constexpr int kAboveTargets = 64;

std::vector<char*> c_strings(Strings& strings) {
  std::vector<char*> pointers;
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A copy that placing the child's descriptors cannot overwrite.
Fd parked_copy(int fd) {
  return {fcntl(fd, F_DUPFD_CLOEXEC, kAboveTargets), "cannot copy a descriptor"};
}

void close_others_on_exec() {
  // The archive's glibc has no close_range, nor its numbers, which x86 and Arm share.
  constexpr long kCloseRange = 436;
  constexpr unsigned kOnExec = 4;
  if (syscall(kCloseRange, 3U, ~0U, kOnExec) == 0) return;
  for (int fd = 3; fd < 4096; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);  // Kernels before 5.11.
}

/// Stands in for sigabbrev_np, which the archive's glibc lacks.
const char* signal_name(int signal) {
  static constexpr std::array kNames{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                     "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                     "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                     "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  static_assert(SIGBUS == 7 && SIGSYS == kNames.size());
  return signal >= 1 && signal <= SIGSYS ? kNames.at(static_cast<std::size_t>(signal) - 1) : nullptr;
}

/// Runs between fork and exec, so it allocates nothing.
bool prepare_child(const Command& command, const std::map<int, Fd>& descriptors, pid_t parent) {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  close_others_on_exec();
  for (const auto& [target, source] : descriptors) {
    if (dup2(source.get(), target) < 0) return false;
  }
  if (setsid() < 0 || (!command.directory.empty() && chdir(command.directory.c_str()) != 0)) return false;
  if (const auto& account = command.account) {
    if (setgroups(0, nullptr) != 0 || setgid(account->group) != 0 || setuid(account->user) != 0) return false;
  }
  return !command.ends_with_parent || (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent);
}

}  // namespace

ExitStatus ExitStatus::from_wait_status(int status) {
  return WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)} : ExitStatus{.code = WEXITSTATUS(status)};
}

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  const char* name = signal_name(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name) : fmt::format("was killed by signal {}", signal);
}

Process::Process(const Command& command) {
  const std::string action = "cannot run " + command.argv.at(0);
  const auto program = find_program(command.argv[0]);
  if (!program) throw std::system_error(ENOENT, std::generic_category(), action);

  Strings arguments = command.argv;
  Strings assignments;
  for (const auto& [name, value] : command.variables.value_or(current_variables())) {
    assignments.push_back(fmt::format("{}={}", name, value));
  }
  const auto argv = c_strings(arguments);
  const auto envp = c_strings(assignments);

  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC), "cannot open /dev/null");
  std::map<int, Fd> descriptors;
  for (const int standard : {0, 1, 2}) descriptors[standard] = parked_copy(null.get());
  for (const auto& [target, source] : command.descriptors) descriptors[target] = parked_copy(source);
  Pipe failure = Pipe::open();
  failure.write = parked_copy(failure.write.get());

  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw_errno(action);
  if (pid_ == 0) {
    if (prepare_child(command, descriptors, parent)) execve(program->c_str(), argv.data(), envp.data());
    const auto cause = static_cast<char>(errno);
    [[maybe_unused]] const auto written = write(failure.write.get(), &cause, 1);
    _exit(127);
  }
  failure.write.close();
  if (const std::string cause = read_all(failure.read.get()); !cause.empty()) {
    wait();
    throw std::system_error(static_cast<unsigned char>(cause[0]), std::generic_category(), action);
  }
}

Process::~Process() {
  if (!detached_) stop(Seconds(10));
}

std::optional<ExitStatus> Process::reap(int options) {
  while (!status_) {
    int status = 0;
    const pid_t result = waitpid(pid_, &status, options);
    if (result == 0) break;
    if (result == pid_) {
      status_ = ExitStatus::from_wait_status(status);
    } else if (errno != EINTR) {
      status_ = ExitStatus{.code = 127};
    }
  }
  return status_;
}

std::optional<ExitStatus> Process::poll() {
  return reap(WNOHANG);
}

ExitStatus Process::wait() {
  return reap(0).value_or(ExitStatus{});
}

ExitStatus Process::stop(Seconds grace) {
  if (!poll()) kill(pid_, SIGTERM);
  const Deadline deadline = after(grace);
  while (!poll() && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  if (!poll()) kill(-pid_, SIGKILL);
  return wait();
}

Captured capture(Command command, std::string_view input, const std::stop_token& stop) {
  const Fd in = memory_file(input);
  const Fd out = memory_file();
  const Fd err = memory_file();
  command.descriptors[0] = in.get();
  command.descriptors[1] = out.get();
  command.descriptors[2] = err.get();
  Process child(command);
  while (stop.stop_possible() && !child.poll()) {
    if (!sleep_for(Seconds(0.002), stop)) throw Stopped();
  }
  const ExitStatus status = child.wait();
  lseek(out.get(), 0, SEEK_SET);
  lseek(err.get(), 0, SEEK_SET);
  return {status, read_all(out.get()), read_all(err.get())};
}

}  // namespace fleet
