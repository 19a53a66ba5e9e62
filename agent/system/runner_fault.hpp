#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace fleet {

/// Why a runner did not do what it was asked. The runner is of no more use.
class RunnerFault : public std::runtime_error {
 public:
  /// A `crash` is a fault of the code too: a signal, or an error from the device. The device is `occupied` where
  /// another process has its only context. A `mistake` lies in how code and config fit together, and its message is
  /// whole. Code that `needs_gpu` can be neither run nor simulated on the CPU.
  enum class Kind : std::uint8_t {
    code,
    crash,
    out_of_memory,
    timeout,
    outside_snapshot,
    missing_package,
    machine,
    occupied,
    mistake,
    needs_gpu
  };

  RunnerFault(Kind kind, const std::string& message, std::string trace = {})
      : std::runtime_error(message), kind_(kind), trace_(std::move(trace)) {}

  Kind kind() const { return kind_; }
  const std::string& trace() const { return trace_; }

  /// An exception's class, and the line that raised it if it has no message. Both are empty for any other fault.
  std::string exception;
  std::string statement;

 private:
  Kind kind_;
  std::string trace_;
};

constexpr auto enum_names(RunnerFault::Kind /*tag*/) {
  return std::array{"code",    "crash",    "out_of_memory", "timeout",  "outside_snapshot", "missing_package",
                    "machine", "occupied", "mistake",       "needs_gpu"};
}

}  // namespace fleet
