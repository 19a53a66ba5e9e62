#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/arch/table.hpp"
#include "shared/config/place.hpp"
#include "shared/spec/op_spec.hpp"
#include "shared/spec/run_settings.hpp"

namespace fleet {

/// What an op asks of a device.
struct Requirements {
  /// Selectors, of which any one will do.
  Strings archs;
  Capabilities capabilities;
  int compute_capability = 0;
  std::int64_t memory_bytes = 0;
  Strings labels;
  /// Of one model on one machine. With 0, it runs once, on a CPU.
  int gpus = 1;
  FLEET_MEMBERS(archs, capabilities, compute_capability, memory_bytes, labels, gpus);
};

/// One row of the matrix: an op, a kernel or a suite.
struct Subject {
  OpSpec spec;
  ConfigPlace where;
  /// Empty: the config's.
  std::vector<DType> dtypes;
  Requirements requirements;
  /// Why nothing can be run; empty if something can.
  std::string untestable;
  /// Globs of the files that affect it, relative to the config's folder. Empty: any file may.
  Strings paths;
  Strings tags;
  /// Empty: always.
  std::vector<RunEvent> when;
  /// The names of the subjects that must pass first.
  Strings needs;
};

/// A file that the config names, relative to the config's folder.
struct FileReference {
  std::string path;
  ConfigPlace where;
  /// Whose it is: a subject's, by its family, or an environment's.
  std::string subject;
  std::string environment;
};

/// A KernelFoundry config's task, which lies in a checkout of KernelBench or robust-kbench.
struct BorrowedTask {
  std::string origin;
  std::string name;
  ConfigPlace where;
};

struct Config {
  /// A gpuemu.toml keeps gpuemu's defaults.
  bool is_gpuemu = false;
  std::string project = "unnamed";
  std::string version;
  /// How many folders above the config's the snapshot starts.
  int levels_below_root = 0;

  Strings archs;
  Strings optional_archs;
  std::vector<DType> dtypes{DType::float32};
  /// Unset in a fleet.toml that does not give them.
  std::optional<std::vector<DType>> quick_dtypes;
  std::optional<int> parallel_jobs;
  /// In pull requests.
  bool reuses = true;
  double run_timeout = 3600;
  /// Unset: the coordinator's.
  std::optional<double> no_agent_timeout;
  RunSettings settings;
  /// Globs of the files that the build reads for every op.
  std::optional<Strings> build_paths;
  /// Where [policies] is written; empty if it is not.
  std::string policies_at;

  std::map<std::string, EnvironmentSpec> environments;
  std::vector<Subject> subjects;
  /// Set in place of any subjects.
  std::optional<BorrowedTask> borrowed_task;
  std::vector<FileReference> files;
  /// Keys that were read and not applied, each with its place.
  Strings notices;
};

/// `file_name` appears in messages, and decides the defaults unless `is_gpuemu` says so.
/// Throws InputError naming the file and line.
Config parse_config(std::string_view bytes, const std::string& file_name, const Strings& overrides = {},
                    bool is_gpuemu = false);

}  // namespace fleet
