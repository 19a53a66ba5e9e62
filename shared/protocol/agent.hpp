#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/arch/device.hpp"
#include "shared/protocol/reuse.hpp"
#include "shared/spec/op_spec.hpp"
#include "shared/spec/run_settings.hpp"

// The messages between an agent and a coordinator. Every one can be repeated without harm.
#include "shared/base/members.hpp"

namespace fleet {

/// Goes up when an agent that ignored a change could give a wrong result.
constexpr int kAgentProtocol = 7;
constexpr const char* kDefaultPool = "default";
/// The most that is kept of one attempt's output.
constexpr std::int64_t kMaxLogBytes = std::int64_t{1} << 20U;
/// A shorter one would be masked in ordinary words, and could be guessed from where it was.
constexpr std::size_t kShortestSecret = 4;

/// What a machine offers.
struct AgentProfile {
  std::string name;
  /// Runs go only to agents of their own pool.
  std::string pool = kDefaultPool;
  std::string version;
  Strings labels;
  Strings environments;
  bool sandboxed = false;
  bool accepts_untrusted = false;
  /// Forgotten once it is gone, so that its arches leave the default matrix.
  bool ephemeral = false;
  std::vector<Device> devices;
  /// No machine, but a kind of them that the coordinator starts when cells wait.
  bool on_demand = false;
  /// The machine's own name.
  std::string host;
  FLEET_MEMBERS(name, pool, version, labels, environments, sandboxed, accepts_untrusted, ephemeral, devices, on_demand,
                host);
};
FLEET_DECLARE_JSON(AgentProfile);

struct Enrolment {
  int protocol = 0;
  /// A secret that the agent's process makes up, and that names it in later calls.
  std::string session;
  AgentProfile agent;
  FLEET_MEMBERS(protocol, session, agent);
};

/// Exchanges an invitation for the machine's own token, which the agent makes up and keeps before it asks.
struct JoinRequest {
  std::string invitation;
  std::string name;
  /// Its SHA-256.
  std::string token_hash;
  FLEET_MEMBERS(invitation, name, token_hash);
};

/// A share of a suite's work, once its tests are known.
struct SuitePart {
  /// Empty: the part that times it, or that counts the base's tests.
  Strings tests;
  /// Some of them have so far passed only after all the tests that come before them.
  bool is_untried = false;
  bool counts_base = false;
  /// For that, the tests that were skipped.
  Strings skipped;
  /// It runs the tests of all the parts before it again, and its results replace theirs.
  bool joins_parts = false;
  FLEET_MEMBERS(tests, is_untried, counts_base, skipped, joins_parts);
};

struct CellAssignment {
  std::int64_t attempt = 0;
  std::string op;
  DType dtype = DType::float32;
  /// The ids of cases that failed in earlier runs, the latest first.
  Strings earlier_failures;
  std::optional<SuitePart> part;
  /// An agent was lost while it held this cell, so its start is to be on record before it runs.
  bool was_lost = false;
  SuiteMode mode = SuiteMode::split;
  /// No run has shown which of a suite's tests its base runs.
  bool counts_base = false;
  /// Those in force for a suite's tests.
  std::vector<TestQuarantine> quarantines;
  FLEET_MEMBERS(attempt, op, dtype, earlier_failures, part, was_lost, mode, counts_base, quarantines);
};

/// The code that a run is compared with.
struct BaseCode {
  std::string snapshot;
  RunSettings settings;
  /// Those of the shard's ops that the base has too.
  std::vector<OpSpec> ops;
  /// Why nothing can be compared with it; empty if something can.
  std::string fault;
  FLEET_MEMBERS(snapshot, settings, ops, fault);
};

/// Cells that one device runs one after another.
struct Shard {
  /// Fences every report.
  std::string token;
  std::int64_t run = 0;
  std::string device;
  std::string snapshot;
  bool trusted = true;
  RunSettings settings;
  std::vector<OpSpec> ops;
  std::vector<CellAssignment> cells;
  std::optional<BaseCode> base;
  /// Cells that have not begun after so long are handed back.
  double seconds = 0;
  /// The further devices of a cell that has several.
  Strings companions;
  /// Those that its ops name, as far as they are set.
  Variables secrets;
  FLEET_MEMBERS(token, run, device, snapshot, trusted, settings, ops, cells, base, seconds, companions, secrets);
};
FLEET_DECLARE_JSON(Shard);

/// Renews the agent's lease, and asks what it should be holding.
struct SyncRequest {
  std::string session;
  /// The tokens of the shards that it holds.
  Strings held;
  /// How long the coordinator may wait for something to tell.
  double wait_seconds = 0;
  /// Why it takes no more work for now; empty if it does.
  std::string pause;
  FLEET_MEMBERS(session, held, wait_seconds, pause);
};

struct SyncReply {
  std::vector<Shard> granted;
  Strings revoked;
  /// Counted from when the request was sent.
  double lease_seconds = 0;
  FLEET_MEMBERS(granted, revoked, lease_seconds);
};

FLEET_ENUM(ShardPhase, building, running);

/// News of one attempt: any of a new phase, more log, and its end.
struct AttemptReport {
  std::string token;
  std::int64_t attempt = 0;
  std::optional<ShardPhase> phase;
  /// The bytes of log that came before `log`.
  std::int64_t log_offset = 0;
  std::string log;
  std::optional<CellResult> result;
  /// The result is the machine's doing, so the cell should be tried elsewhere.
  bool machine_fault = false;
  /// They come with the result.
  std::vector<Recording> recordings;
  /// Above 0, the result only lists a suite's tests, which are to run in so many parts at most.
  int most_parts = 0;
  /// Why the cell goes back to the queue, with nothing held against it or the machine; empty if it does not.
  std::string handed_back;
  /// A test that has failed in a suite that is still running; may be empty.
  std::string first_failure;
  /// These two come with the result.
  std::optional<Footprint> footprint;
  std::vector<CompileRecipe> recipes;
  FLEET_MEMBERS(token, attempt, phase, log_offset, log, result, machine_fault, recordings, most_parts, handed_back,
                first_failure, footprint, recipes);
};

/// What shows that a device cannot be trusted.
struct Ailment {
  std::string device;
  std::string evidence;
  FLEET_MEMBERS(device, evidence);
};

struct ReportBatch {
  std::string session;
  std::vector<AttemptReport> reports;
  /// They count before the reports.
  std::vector<Ailment> ailments;
  FLEET_MEMBERS(session, reports, ailments);
};
FLEET_DECLARE_JSON(ReportBatch);

}  // namespace fleet
