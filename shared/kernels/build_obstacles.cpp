#include "shared/kernels/build_obstacles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "shared/protocol/build_failure.hpp"

namespace fleet {
namespace {

constexpr const char* kKilled = "the build was killed, as when the machine runs out of memory";
/// As GCC, Clang, nvcc, make and ninja tell of it. pytest indents their lines.
constexpr std::array kWordsOfAKill{"Killed signal terminated program",
                                   "terminated with signal 9 ",
                                   "unable to execute command: Killed",
                                   "died due to signal 9 ",
                                   "] Killed\n",
                                   "\nKilled\n",
                                   "  Killed\n",
                                   "] Error 137\n",
                                   "FAILED: [code=137]"};
constexpr std::array kWordsOfAnExtension{"RuntimeError: Error building extension",
                                         "RuntimeError: Error compiling objects for extension"};
/// That file compiles Triton's own C, and nothing of the user's. Where a trace leaves it out, its products tell.
constexpr std::array kWordsOfTritonsOwnBuild{"triton/runtime/build.py", "/cuda_utils.cpython-", "/hip_utils.cpython-",
                                             "/spirv_utils.cpython-", "/__triton_launcher.cpython-"};
/// PyTorch gives an extension the paths to these. Any other may be a misspelling.
constexpr std::array kHeadersOfTheMachine{"Python.h", "torch/extension.h", "torch/types.h", "pybind11/pybind11.h"};
/// These are the machine's where PyTorch's own headers ask for them.
constexpr std::array kHeadersOfCuda{"cusparse.h", "cublas_v2.h", "cublasLt.h", "cusolverDn.h"};
/// As dash, bash and ccache tell of it.
constexpr std::array kWordsOfNoCompiler{": not found\n", ": command not found\n", "Could not find compiler"};

bool says(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

template <std::size_t kCount>
bool says_any(std::string_view text, const std::array<const char*, kCount>& words) {
  return std::ranges::any_of(words, [&](const char* each) { return says(text, each); });
}

template <std::size_t kCount>
const char* find_missing(std::string_view line, const std::array<const char*, kCount>& headers) {
  const auto found = std::ranges::find_if(headers, [&](const char* header) {
    return says(line, fmt::format("fatal error: {}: No such file", header)) ||
           says(line, fmt::format("fatal error: '{}' file not found", header));
  });
  return found != headers.end() ? *found : nullptr;
}

std::string tell_of_lack(const std::string& lacking) {
  return "this machine lacks " + lacking + ", which a PyTorch extension needs";
}

/// What PyTorch finds before it starts to build.
std::optional<std::string> find_lack_of_tool(std::string_view text) {
  if (says(text, "RuntimeError: Ninja is required")) return tell_of_lack("ninja");
  if (says(text, "OSError: CUDA_HOME environment variable is not set")) return tell_of_lack("the CUDA toolkit");
  if (says(text, "CalledProcessError: Command '['which', ")) return tell_of_lack("a compiler");
  return std::nullopt;
}

std::optional<std::string> find_lack_in_extension(std::string_view output) {
  for (const std::string& line : split(output, '\n')) {
    const char* header = find_missing(line, kHeadersOfTheMachine);
    if (header == nullptr && says(line, "/include/ATen/")) header = find_missing(line, kHeadersOfCuda);
    if (header != nullptr) return tell_of_lack(fmt::format("the header {}", header));
  }
  return says_any(output, kWordsOfNoCompiler) ? std::optional(tell_of_lack("a compiler")) : std::nullopt;
}

}  // namespace

void refuse_obstructed_build(const ExitStatus& status, std::string_view output) {
  const bool was_killed =
      status.signal == SIGKILL || status.code == kKilledBySignal + SIGKILL || says_any(output, kWordsOfAKill);
  std::optional<std::string> obstacle = was_killed ? kKilled : find_lack_of_tool(output);
  if (!obstacle && says_any(output, kWordsOfAnExtension)) obstacle = find_lack_in_extension(output);
  if (obstacle) throw BuildFailure(CellStatus::error, *obstacle, std::string(output));
}

std::optional<std::string> find_obstacle_to_jit(std::string_view exception, std::string_view printed) {
  // Code that has caught the failure, and has gone on, answers for what came of that.
  if (const std::size_t last = exception.rfind("During handling of the above exception"); last != std::string::npos)
    exception.remove_prefix(last);
  if ((says(exception, "CalledProcessError: Command") && says_any(exception, kWordsOfTritonsOwnBuild)) ||
      says(exception, "RuntimeError: Failed to find C compiler. Please specify via CC"))
    return "this machine cannot build Triton's launcher, which needs a C compiler, Python.h and the driver's library";
  // A long exception may have lost its start. A verbose build prints its errors, and leaves them out of it.
  const bool has_output = says(exception, "ninja: build stopped");
  if (!has_output && !says_any(exception, kWordsOfAnExtension)) return find_lack_of_tool(exception);
  const std::string output = fmt::format("{}\n{}", exception, has_output ? "" : printed);
  return says_any(output, kWordsOfAKill) ? kKilled : find_lack_in_extension(output);
}

}  // namespace fleet
