#include "agent/stages/build/kernel.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "agent/system/keeper.hpp"
#include "shared/base/digest.hpp"

namespace fleet {

Scratch::Scratch(const Cell& cell, Host& host)
    : cell_(cell), host_(host), path_(cell.workspace->scope->scratch() / random_hex(8)) {
  run({"mkdir", "-p", path_}, "/");
}

Scratch::~Scratch() {
  try {
    if (fs::canonical(path_) == path_) remove_tree(path_);
  } catch (const std::exception& error) {
    spdlog::warn("cannot remove a scratch folder: {}", error.what());
  }
}

Captured Scratch::run(const Strings& argv, const fs::path& directory, std::string_view input) const {
  const Fd in = memory_file(input);
  const Fd out = memory_file();
  KeptCommand kept = host_.confine(cell_.confinement(), argv, directory);
  kept.command.descriptors = {{0, in.get()}, {1, out.get()}, {2, out.get()}};
  KeptProcess program(kept);
  const double timeout = cell_.settings.build_timeout;
  for (const Deadline deadline = after(Seconds(timeout)); !program.poll();) {
    if (!sleep_for(Seconds(0.005), cell_.at.stop)) throw Stopped();
    if (Clock::now() > deadline) throw BuildFailure::for_timeout(timeout);
  }
  if (!program.breach().empty()) throw BuildFailure(CellStatus::failed, "the build " + program.breach());
  if (program.was_interrupted()) throw std::runtime_error("a build was ended from outside");
  if (kept.limits && lseek(out.get(), 0, SEEK_END) > kept.limits->output_bytes)
    throw BuildFailure(CellStatus::failed, "the build " + kept.limits->output_breach());
  lseek(out.get(), 0, SEEK_SET);
  return {program.poll().value_or(ExitStatus{}), read_all(out.get())};
}

std::shared_ptr<const BuiltKernel> compile_kernel(const Cell& cell, Host& host) {
  const Workspace& workspace = *cell.workspace;
  const Scratch scratch(cell, host);
  const auto run = [&](const Strings& argv, const fs::path& directory) {
    Captured result = scratch.run(argv, directory);
    if (!contains(argv, "--version")) cell.at.log.write(result.out);
    return result;
  };
  const auto write = [&](const fs::path& path, std::string_view content) {
    scratch.run({"/bin/sh", "-c", "cat >\"$0\"", path}, "/", content);
  };
  const Workbench bench{workspace.root,
                        (workspace.root / cell.settings.directory / "").lexically_normal().parent_path(),
                        scratch.path(),
                        workspace.scope->kernels(),
                        cell.python().variables,
                        own_executable(),
                        run,
                        write,
                        cell.at.stop};
  auto built = std::make_shared<BuiltKernel>(build_kernel(cell.op, cell.dtype, arch_of(cell.at.device), bench));
  cell.at.log.remark(fmt::format("{} {} with {}", built->cached ? "reusing the build of" : "built", built->source.path,
                                 built->compiler));
  return built;
}

}  // namespace fleet
