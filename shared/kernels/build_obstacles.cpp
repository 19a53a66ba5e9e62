#include "shared/kernels/build_obstacles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "shared/protocol/build_failure.hpp"

namespace fleet {
namespace {

constexpr const char* kKilled = "the build was killed, as when the machine runs out of memory";
/// As GCC, Clang, nvcc, make and ninja tell of it.
constexpr std::array kWordsOfAKill{"Killed signal terminated program",
                                   "terminated with signal 9 ",
                                   "unable to execute command: Killed",
                                   "died due to signal 9 ",
                                   "] Killed\n",
                                   "\nKilled\n",
                                   "] Error 137\n",
                                   "FAILED: [code=137]"};
constexpr std::array kWordsOfAnExtension{"RuntimeError: Error building extension",
                                         "RuntimeError: Error compiling objects for extension"};
/// PyTorch gives an extension the paths to these, and its own headers include them. Any other may be a misspelling.
constexpr std::array kHeadersOfTheMachine{"Python.h",   "torch/extension.h", "torch/types.h", "pybind11/pybind11.h",
                                          "cusparse.h", "cublas_v2.h",       "cublasLt.h",    "cusolverDn.h"};
constexpr std::array kCompilers{"c++", "g++", "nvcc", "hipcc"};

bool says(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

template <std::size_t kCount>
bool says_any(std::string_view text, const std::array<const char*, kCount>& words) {
  return std::ranges::any_of(words, [&](const char* each) { return says(text, each); });
}

std::optional<std::string> find_lack_of_extension(std::string_view text) {
  if (says(text, "RuntimeError: Ninja is required")) return "ninja";
  if (says(text, "OSError: CUDA_HOME environment variable is not set")) return "the CUDA toolkit";
  if (says(text, "CalledProcessError: Command '['which', ")) return "a C++ compiler";
  if (!says_any(text, kWordsOfAnExtension)) return std::nullopt;
  for (const char* header : kHeadersOfTheMachine) {
    if (says(text, fmt::format("fatal error: {}: No such file", header)) ||
        says(text, fmt::format("fatal error: '{}' file not found", header)))
      return fmt::format("the header {}", header);
  }
  for (const char* compiler : kCompilers) {
    if (says(text, fmt::format("{}: not found", compiler)) ||
        says(text, fmt::format("{}: command not found", compiler)))
      return compiler;
  }
  return std::nullopt;
}

std::optional<std::string> describe_lack_of_extension(std::string_view text) {
  const std::optional<std::string> lacking = find_lack_of_extension(text);
  return lacking ? std::optional("this machine lacks " + *lacking + ", which a PyTorch extension needs") : lacking;
}

}  // namespace

void refuse_obstructed_build(const ExitStatus& status, std::string_view output) {
  const bool was_killed =
      status.signal == SIGKILL || status.code == kKilledBySignal + SIGKILL || says_any(output, kWordsOfAKill);
  if (const auto obstacle = was_killed ? kKilled : describe_lack_of_extension(output))
    throw BuildFailure(CellStatus::error, *obstacle, std::string(output));
}

std::optional<std::string> find_obstacle_to_jit(std::string_view exception, std::string_view printed) {
  // That file compiles Triton's own C, and nothing of the user's.
  if (says(exception, "triton/runtime/build.py") &&
      (says(exception, "CalledProcessError: Command") || says(exception, "RuntimeError: Failed to find C compiler")))
    return "this machine cannot build Triton's launcher, which needs a C compiler, Python.h and the driver's library";
  if (!says_any(exception, kWordsOfAnExtension)) return describe_lack_of_extension(exception);
  // A verbose build prints its errors, and leaves them out of its exception.
  const std::string told = fmt::format("{}\n{}", exception, printed);
  return says_any(told, kWordsOfAKill) ? kKilled : describe_lack_of_extension(told);
}

}  // namespace fleet
