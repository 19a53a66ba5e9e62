#include "shared/kernels/killed_build.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <string>

#include "shared/protocol/build_failure.hpp"

namespace fleet {
namespace {

constexpr int kKilledUnderShell = 128 + SIGKILL;
/// As GCC, Clang, nvcc, make and ninja tell of it.
constexpr std::array kWordsOfAKill{"Killed signal terminated program",
                                   "terminated with signal 9 ",
                                   "unable to execute command: Killed",
                                   "died due to signal 9 ",
                                   "] Killed\n",
                                   "\nKilled\n",
                                   "] Error 137\n",
                                   "FAILED: [code=137]"};

}  // namespace

void refuse_killed_build(const ExitStatus& status, std::string_view output) {
  const auto is_said = [&](std::string_view words) { return output.find(words) != std::string_view::npos; };
  if (status.signal == SIGKILL || status.code == kKilledUnderShell || std::ranges::any_of(kWordsOfAKill, is_said))
    throw BuildFailure(CellStatus::error, "the build was killed, as when the machine runs out of memory",
                       std::string(output));
}

}  // namespace fleet
