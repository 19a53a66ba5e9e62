#include "agent/system/user_command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "agent/system/processes.hpp"
#include "shared/arch/selector.hpp"
#include "shared/base/names.hpp"

namespace fleet {
namespace {

constexpr int kCommandNotFound = 127;
constexpr std::size_t kLongestLine = std::size_t{1} << 20U;
constexpr std::int64_t kTrickleBytes = 16384;
constexpr std::chrono::milliseconds kNap{4};

class OutputReader {
 public:
  OutputReader(const UserCommand& command, JobLog& log, OutputTail& tail) : command_(command), log_(log), tail_(tail) {}

  /// False if there was nothing to read.
  bool read_from(int fd) {
    std::array<char, 65536> buffer;
    const ssize_t count = sign == Sign::enough ? 0 : read(fd, buffer.data(), buffer.size());
    for (const char c : std::string_view(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
      if (sign == Sign::enough) break;
      line_ += c;
      if (c == '\n' || line_.size() == kLongestLine) pass_on();
    }
    if (!command_.watch) pass_on();
    bytes += std::max<ssize_t>(count, 0);
    return count > 0;
  }

  void pass_on() {
    if (command_.watch) sign = std::max(sign, command_.watch(line_));
    if (!line_.empty()) log_.write(line_);
    tail_.append(std::exchange(line_, {}));
  }

  Sign sign = Sign::none;
  std::int64_t bytes = 0;

 private:
  const UserCommand& command_;
  JobLog& log_;
  OutputTail& tail_;
  std::string line_;
};

}  // namespace

bool CommandEnd::lacks_program() const {
  // A program that is named by a relative path is the snapshot's to bring.
  const std::string line = output.last_line();
  const Strings words = split(line, ' ');
  const auto is_relative = [](const std::string& word) {
    return word.find('/') != std::string::npos && word.front() != '/';
  };
  return status && ((status->code == kCommandNotFound && std::ranges::none_of(words, is_relative)) ||
                    (status->code == 1 && line.ends_with(": No module named pytest")));
}

int CommandEnd::signal() const {
  const ExitStatus ending = status.value_or(ExitStatus{});
  const int passed_on = ending.code - kKilledBySignal;
  return passed_on > 0 && passed_on < 32 ? passed_on : ending.signal;
}

std::string CommandEnd::describe() const {
  if (!breach.empty()) return breach;
  return (signal() != 0 ? ExitStatus{.signal = signal()} : status.value_or(ExitStatus{})).describe();
}

Strings by_way_of_shell(const Strings& argv) {
  Strings words{"/bin/sh", "-c", "exec \"$@\"", "sh"};
  words.insert(words.end(), argv.begin(), argv.end());
  return words;
}

Variables arch_variables(const Device& device, const Strings& run_archs) {
  Strings plain;
  Strings dotted;
  std::vector<Arch> archs{arch_of(device)};
  for (const auto& name : device.is_gpu() ? Strings{} : run_archs) archs.push_back(arches_of(name).front());
  for (const Arch& arch : archs) {
    if (arch.compute_capability == 0) continue;
    plain.push_back(std::to_string(arch.compute_capability));
    dotted.push_back(fmt::format("{}.{}", arch.compute_capability / 10, arch.compute_capability % 10));
  }
  Variables variables{{"FLEET_ARCH", device.arch}};
  if (!plain.empty()) variables.insert({{"CUDAARCHS", join(plain, ";")}, {"TORCH_CUDA_ARCH_LIST", join(dotted, ";")}});
  return variables;
}

Variables run_variables(const RunFacts& facts) {
  return {{"FLEET_EVENT", name_of(facts.event)},
          {"FLEET_COMMIT", facts.commit},
          {"FLEET_BASE_COMMIT", facts.base_commit},
          {"FLEET_BRANCH", facts.branch},
          {"FLEET_PULL_REQUEST", facts.pull > 0 ? std::to_string(facts.pull) : ""},
          {"FLEET_ARCHS", join(facts.archs, ",")}};
}

CommandEnd run_kept_command(KeptCommand kept, const UserCommand& command, JobLog& log, const std::stop_token& stop) {
  const Fd input = memory_file(command.input);
  Pipe output = Pipe::open();
  fcntl(output.read.get(), F_SETFL, O_NONBLOCK);
  kept.command.descriptors = {{0, input.get()}, {1, output.write.get()}, {2, output.write.get()}};
  KeptProcess process(kept);

  CommandEnd end;
  OutputReader reader(command, log, end.output);
  std::int64_t bytes_before = 0;
  for (Deadline deadline = after(command.patience); !end.status && reader.sign != Sign::enough;) {
    if (stop.stop_requested()) throw Stopped();
    if (std::exchange(reader.sign, Sign::none) == Sign::progress) deadline = after(command.patience);
    end.has_timed_out = Clock::now() > deadline;
    if (end.has_timed_out) break;
    // Waking for each short line would cost a suite of quick tests more than reading them does.
    if (reader.bytes - std::exchange(bytes_before, reader.bytes) < kTrickleBytes) std::this_thread::sleep_for(kNap);
    pollfd readable{output.read.get(), POLLIN};
    poll(&readable, 1, 10);
    end.status = process.poll();
    while (reader.read_from(output.read.get()) && end.status) {
    }
    end.breach =
        kept.limits && reader.bytes > kept.limits->output_bytes ? kept.limits->output_breach() : process.breach();
    if (!end.breach.empty()) end.status = {.code = kKilledBySignal + SIGKILL};
  }
  if (process.was_interrupted()) throw std::runtime_error("a command was ended from outside");
  if (reader.sign == Sign::enough) end.status.reset();
  if (reader.sign != Sign::enough) reader.pass_on();
  return end;
}

}  // namespace fleet
