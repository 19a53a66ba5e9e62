#include "agent/workspace/build.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "agent/host/keeper.hpp"

namespace fleet {
namespace {

constexpr int kCommandNotFound = 127;

Variables variables_for(const Device& device) {
  Variables variables{{"FLEET_ARCH", device.arch}};
  if (const int capability = arch_of(device).compute_capability) {
    variables["CUDAARCHS"] = std::to_string(capability);
    variables["TORCH_CUDA_ARCH_LIST"] = fmt::format("{}.{}", capability / 10, capability % 10);
  }
  return variables;
}

}  // namespace

void run_build(Host& host, const Confinement& confinement, const RunSettings& settings, const Device& device,
               const fs::path& directory, CellLog& log, const std::stop_token& stop) {
  Variables variables = settings.build_variables;
  variables.merge(variables_for(device));
  // The config's variables are for the build, not for the sandbox that is started around it.
  Strings argv{"/usr/bin/env"};
  for (const auto& [name, value] : variables) argv.push_back(fmt::format("{}={}", name, value));
  // By way of the shell, a missing program gives the same status inside and outside the sandbox.
  argv.insert(argv.end(), {"/bin/sh", "-c", "exec \"$@\"", "build"});
  argv.insert(argv.end(), settings.build_command.begin(), settings.build_command.end());
  Command command = host.confine(confinement, argv, directory);

  Pipe output = Pipe::open();
  fcntl(output.read.get(), F_SETFL, O_NONBLOCK);
  command.descriptors = {{1, output.write.get()}, {2, output.write.get()}};
  log.remark(fmt::format("building for {}: {}", device.arch, join(settings.build_command, " ")));
  KeptProcess build(command);
  output.write.close();

  OutputTail tail;
  std::optional<ExitStatus> status;
  for (const Deadline deadline = after(Seconds(settings.build_timeout)); !status;) {
    if (stop.stop_requested()) throw Stopped();
    if (Clock::now() > deadline) {
      throw BuildFailure(CellStatus::timed_out,
                         fmt::format("the build took longer than build_timeout = {:g} s", settings.build_timeout),
                         tail.text());
    }
    pollfd readable{output.read.get(), POLLIN};
    poll(&readable, 1, 20);
    status = build.poll();
    drain_output(output.read.get(), log, tail);
  }
  if (status->ok()) return;
  // A program that is named by a relative path is the snapshot's to bring.
  if (status->code == kCommandNotFound && tail.last_line().find(" ./") == std::string::npos) {
    throw BuildFailure(CellStatus::error, "the build needs a program that is not installed: " + tail.last_line(),
                       tail.text());
  }
  const bool disk_full = tail.text().find("No space left on device") != std::string::npos;
  throw BuildFailure(disk_full ? CellStatus::error : CellStatus::failed, "the build " + status->describe(),
                     tail.text());
}

}  // namespace fleet
