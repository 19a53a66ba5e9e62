#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/protocol/agent.hpp"
#include "shared/protocol/result.hpp"
#include "shared/spec/benchmark_spec.hpp"

// What people and their programs send to a coordinator, and get back.
#include "shared/base/members.hpp"

namespace fleet {

/// The part of the matrix to run. An empty list leaves that axis to the config.
struct Selection {
  bool quick = false;
  Strings ops;
  Strings dtypes;
  Strings archs;
  BenchmarkChoice benchmarks;
  /// The id of the one case to run.
  std::string only_case;
  Strings tags;
  Strings environments;
  RunEvent event = RunEvent::manual;
  /// The names of the only tests of suites to run.
  Strings tests;
  /// Whether earlier verdicts may stand in. Unset: in a pull request.
  std::optional<bool> reuse;
  FLEET_MEMBERS(quick, ops, dtypes, archs, benchmarks, only_case, tags, environments, event, tests, reuse);
};

FLEET_ENUM(Priority, merge_queue, pull_request, nightly);

/// Where a run goes, whether it is new or a rerun.
struct Placement {
  /// Empty: the default pool, or for a rerun, that of its run.
  std::string pool;
  /// Overrides the config's and the coordinator's.
  std::optional<double> no_agent_timeout;
  /// A request that repeats a key gets the run that the first one made.
  std::string idempotency_key;
  /// Unset: that of a pull request, or for a rerun, that of its run.
  std::optional<Priority> priority;
  FLEET_MEMBERS(pool, no_agent_timeout, idempotency_key, priority);
};

/// Where in git a snapshot came from. Outside a repository, everything is empty.
struct Source {
  std::string commit;
  std::string branch;
  /// In seconds since 1970. It orders a history.
  std::int64_t committed_at = 0;
  /// The snapshot holds changes that the commit lacks.
  bool dirty = false;
  /// The snapshot's folder in the repository, such as "kernels/"; empty at its top.
  std::string folder;
  /// On GitHub, as "owner/name"; empty if unknown.
  std::string repository;
  /// The pull request's number; 0 if there is none.
  std::int64_t pull = 0;
  /// What named the files on the command line, where they had no config of their own.
  Strings arguments;
  /// How many of the commit and its ancestors are no older. It orders commits of one second, as a rebase makes them.
  int rank = 0;
  FLEET_MEMBERS(commit, branch, committed_at, dirty, folder, repository, pull, arguments, rank);
};

/// What a run is compared with: a snapshot, or a baseline of its project.
struct BaseChoice {
  std::string snapshot;
  /// The config file's path in that snapshot. Empty: the same as the run's.
  std::string config;
  std::string commit;
  std::string baseline;
  FLEET_MEMBERS(snapshot, config, commit, baseline);
};

struct RunRequest {
  std::string snapshot;
  /// The config file's path in the snapshot.
  std::string config;
  /// Gives a file of any name gpuemu's defaults.
  bool gpuemu_defaults = false;
  Strings overrides;
  Selection selection;
  bool trusted = true;
  Placement placement;
  Source source;
  std::optional<BaseChoice> base;
  /// The source's commit and its line of first parents. Without them, commits' dates tell which came before.
  Strings ancestors;
  FLEET_MEMBERS(snapshot, config, gpuemu_defaults, overrides, selection, trusted, placement, source, base, ancestors);
};
constexpr std::size_t kMostAncestors = 1000;
FLEET_DECLARE_JSON(RunRequest);

FLEET_ENUM(RunStatus, queued, running, passed, failed, incomplete);
inline bool is_final(RunStatus status) {
  return status != RunStatus::queued && status != RunStatus::running;
}

/// The device that ran a cell.
struct Whereabouts {
  std::string agent;
  std::string device;
  std::string arch;
  std::string family;
  std::string card;
  std::string product;
  std::string driver;
  FLEET_MEMBERS(agent, device, arch, family, card, product, driver);
};

enum class FailureAge : std::uint8_t { recent, old };

constexpr auto enum_names(FailureAge /*tag*/) {
  return std::array{"new", "old"};
}

/// What an earlier run made of a cell's op, dtype and arch.
struct PastResult {
  std::int64_t run = 0;
  std::int64_t cell = 0;
  std::string commit;
  std::string branch;
  CellStatus status = CellStatus::queued;
  std::string created_at;
  FLEET_MEMBERS(run, cell, commit, branch, status, created_at);
};

/// The first failure after the last pass.
struct RedSince : PastResult {
  /// That pass's commit; unset if none is known, so it may have failed earlier still.
  std::optional<std::string> last_passed;
  FLEET_MEMBERS(run, cell, commit, branch, status, created_at, last_passed);
};

/// In JSON, the result's members stand beside the cell's own.
struct CellReport {
  std::int64_t id = 0;
  std::string op;
  DType dtype = DType::float32;
  /// The selector, as the matrix has it.
  std::string arch;
  bool optional = false;
  int attempts = 0;
  std::optional<Whereabouts> ran_on;
  CellResult result;
  /// Of its op in the config; 0 if unknown.
  int line = 0;
  /// Empty for the agent's default.
  std::string environment;
  /// These two are the coordinator's word on a failure; each is unset where nothing earlier tells.
  std::optional<FailureAge> age;
  std::optional<RedSince> since;
  FLEET_MEMBERS(id, op, dtype, arch, optional, attempts, ran_on, line, environment, age, since);
};
FLEET_DECLARE_JSON(CellReport);

struct WaitingCells {
  int cells = 0;
  std::string reason;
  FLEET_MEMBERS(cells, reason);
};

struct RunReport {
  std::int64_t id = 0;
  std::string project;
  std::string version;
  RunStatus status = RunStatus::queued;
  /// Why it did not pass.
  std::string reason;
  std::string submitted_by;
  std::string created_at;
  double seconds = 0;
  std::string snapshot;
  std::optional<std::int64_t> rerun_of;
  /// Goes up with every change to a cell.
  std::int64_t revision = 0;
  Strings notices;
  std::vector<WaitingCells> waiting;
  std::vector<CellReport> cells;
  Source source;
  std::optional<BaseChoice> base;
  /// The config file's path in the snapshot.
  std::string config;
  /// Who said that its regressions are meant; empty if nobody has.
  std::string accepted_by;
  /// How many of its cells have each status.
  std::map<std::string, int> tally;
  /// What --set changed in its config, but for the matrix, policies and variables.
  Strings overrides;
  /// The keys of the variables that it set. Their values may be secrets.
  Strings withheld_overrides;
  Priority priority = Priority::pull_request;
  /// Set once a run with suites has ended.
  std::optional<Untested> untested;
  /// Of all attempts that were reported.
  GpuSeconds gpu_seconds;
  /// The first cell or test that failed, known before its suite or the run has ended; may be empty.
  std::string first_failure;
  RunEvent event = RunEvent::manual;
  /// What its command line gave.
  std::optional<double> min_effect;
  FLEET_MEMBERS(id, project, version, status, reason, submitted_by, created_at, seconds, snapshot, rerun_of, revision,
                notices, waiting, cells, source, base, config, accepted_by, tally, overrides, withheld_overrides,
                priority, untested, gpu_seconds, first_failure, event, min_effect);
};
FLEET_DECLARE_JSON(RunReport);

struct AttemptLog {
  std::int64_t cell = 0;
  std::string op;
  DType dtype = DType::float32;
  std::string arch;
  std::int64_t attempt = 0;
  std::string agent;
  std::string device;
  /// "open", "reported", "machine_fault", "lost", "released", "compared" or "discarded".
  std::string outcome;
  std::string detail;
  std::optional<std::string> started_at;
  std::optional<std::string> finished_at;
  std::string log;
  FLEET_MEMBERS(cell, op, dtype, arch, attempt, agent, device, outcome, detail, started_at, finished_at, log);
};

struct DeviceUse {
  std::string id;
  int shards = 0;
  int faults = 0;
  /// The evidence for which it is given no work; empty if it is not quarantined.
  std::string quarantine;
  std::int64_t quarantine_id = 0;
  FLEET_MEMBERS(id, shards, faults, quarantine, quarantine_id);
};

/// In JSON, the profile's members stand beside these.
struct AgentStatus {
  AgentProfile profile;
  bool connected = false;
  std::string last_seen;
  std::vector<DeviceUse> use;
  /// It finishes what it holds, and is given nothing more.
  bool draining = false;
  /// Why it has asked for no work, or how the starting of an on-demand one goes; may be empty.
  std::string pause;
  /// An on-demand one would be started, or is being started, for cells that it can run.
  bool expected = false;
  FLEET_MEMBERS(connected, last_seen, use, draining, pause, expected);
};
FLEET_DECLARE_JSON(AgentStatus);

}  // namespace fleet
