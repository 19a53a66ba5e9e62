#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// A folder that a job's tools can write, and that goes with this object.
class Scratch {
 public:
  Scratch(const Job& job, Host& host);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  /// Runs a program in the sandbox, within the build's timeout, with `input` on its stdin. Both of its streams come
  /// back in `out`. Throws CompileError for the timeout, or Stopped.
  Captured run(const Strings& argv, const fs::path& directory, std::string_view input = {}) const;

 private:
  const Job& job_;
  Host& host_;
  fs::path path_;
};

/// Builds the kernel of `op`, which lies in `workspace`, for the job's dtype and device. It holds no slot. Throws
/// CompileError, InputError for a launch that cannot be, or Stopped.
std::shared_ptr<const BuiltKernel> compile_kernel(const Job& job, Host& host, const OpSpec& op,
                                                  const RunSettings& settings, const Workspace& workspace);

/// The device's preferred one among those that can run the source.
Api choose_api(const KernelSource& source, const Device& device);

}  // namespace fleet
