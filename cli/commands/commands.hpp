#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "shared/protocol/runs.hpp"
#include "shared/protocol/test_quarantines.hpp"

namespace fleet {

constexpr int kExitPassed = 0;
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitIncomplete = 3;

/// How a command reports, and how its user stops it.
struct Console {
  bool json = false;
  std::string junit;
  std::string sarif;
  std::stop_token stop;
  /// Prints a finished run in place of the usual report, and returns the exit code.
  std::function<int(const RunReport&)> tell;
};

// Arguments that several commands share.

struct CoordinatorChoice {
  bool local = false;
};
struct PoolChoice : CoordinatorChoice {
  std::string pool;
  std::string pool_or_default() const { return pool.empty() ? kDefaultPool : pool; }
};
struct RunChoice : CoordinatorChoice {
  std::optional<std::int64_t> run;
};
struct ProjectChoice {
  std::string directory = ".";
  Strings overrides;
  /// With it, `directory` names KernelBench's tasks, and no config is needed.
  std::optional<std::string> solution;
  std::string checkout;
};
struct MatrixChoice : ProjectChoice {
  Selection selection;
};
struct Queueing {
  std::string priority;
  bool detach = false;
};
struct NamedProject : CoordinatorChoice {
  /// Unset: that of the config which `directory` leads to.
  std::optional<std::string> project;
  std::string directory = ".";
};

// Each command returns the exit code, and throws InputError for bad usage or a bad config.

struct StartArgs : MatrixChoice, PoolChoice, Queueing {
  std::optional<std::string> base, baseline, branch;
  bool untrusted = false;
  std::string save;
};
int run_locally(const StartArgs& args, const Console& console);
int submit(const StartArgs& args, const Console& console);
int reproduce(const StartArgs& args, const Console& console);

struct RerunArgs : RunChoice, Queueing {};
int rerun(const RerunArgs& args, const Console& console);
int cancel(const RunChoice& args, const Console& console);

struct StatusArgs : RunChoice {
  bool follow = false;
};
int show_status(const StatusArgs& args, const Console& console);

struct LogsArgs : RunChoice {
  Selection selection;
};
int show_logs(const LogsArgs& args, const Console& console);

struct ExportArgs : RunChoice {
  std::string destination;
};
int show_artifacts(const ExportArgs& args, const Console& console);
int write_report(const ExportArgs& args, const Console& console);

struct DashboardArgs : RunChoice {
  int port = 0;
  bool no_browser = false;
};
int open_dashboard(const DashboardArgs& args, const Console& console);

struct CompareArgs {
  Strings base_files, head_files;
  std::string unit;
  std::optional<std::size_t> sizes;
  std::optional<double> min_effect;
};
int compare_files(const CompareArgs& args, const Console& console);

struct TimingsArgs : RunChoice {
  std::string side = "head";
};
int show_timings(const TimingsArgs& args, const Console& console);

struct HistoryArgs : NamedProject {
  Selection selection;
  std::optional<std::string> repository;
  std::optional<std::string> branch;
  int limit = 100;
  int skip = 0;
};
int show_history(const HistoryArgs& args, const Console& console);

struct BisectArgs : MatrixChoice, PoolChoice {
  std::string good, bad;
  /// In place of those: a run in which something is red.
  std::optional<std::int64_t> run;
  /// It looks for a failure, even if a benchmark is slower too.
  bool failure = false;
  /// How often more the commit to blame for a failure, and the one before it, must give the same answer.
  int confirmations = 2;
};
int bisect(const BisectArgs& args, const Console& console);

struct FlakyArgs : NamedProject {
  Strings ops, archs, branches;
  int days = 30;
  int limit = 100;
};
int show_flaky_tests(const FlakyArgs& args, const Console& console);

struct TestQuarantineArgs : NamedProject {
  TestQuarantineRequest request;
};
int list_quarantined_tests(const TestQuarantineArgs& args, const Console& console);
int add_quarantined_test(const TestQuarantineArgs& args, const Console& console);
int lift_quarantined_test(const TestQuarantineArgs& args, const Console& console);

struct BaselineArgs : NamedProject {
  std::string name;
  std::optional<std::int64_t> run;
  bool replace = false;
};
int list_baselines(const BaselineArgs& args, const Console& console);
int pin_baseline(const BaselineArgs& args, const Console& console);
int delete_baseline(const BaselineArgs& args, const Console& console);

struct SecretArgs {
  std::optional<std::string> project;
  std::string name;
  std::string repository;
};
int list_secrets(const SecretArgs& args, const Console& console);
int set_secret(const SecretArgs& args, const Console& console);
int delete_secret(const SecretArgs& args, const Console& console);

struct AgentsArgs : PoolChoice {
  std::string drain, resume, forget;
  bool invite = false;
};
int show_agents(const AgentsArgs& args, const Console& console);

struct QuarantineArgs : PoolChoice {
  std::string agent;
  Ailment ailment;
  std::int64_t id = 0;
};
int list_quarantines(const QuarantineArgs& args, const Console& console);
int add_quarantine(const QuarantineArgs& args, const Console& console);
int release_quarantine(const QuarantineArgs& args, const Console& console);

struct AuditArgs : CoordinatorChoice {
  std::string actor, action;
  std::optional<std::int64_t> before;
  int limit = 100;
};
int show_audit(const AuditArgs& args, const Console& console);

struct PlanArgs : MatrixChoice, PoolChoice {};
int show_plan(const PlanArgs& args, const Console& console);
int lint(const MatrixChoice& args, const Console& console);
int check(const ProjectChoice& args, const Console& console);
int init(const ProjectChoice& args, const Console& console);

struct PruneArgs {
  std::optional<double> keep_days, keep_files_days;
};
int prune_local(const PruneArgs& args, const Console& console);

struct DoctorArgs : ProjectChoice, CoordinatorChoice {};
int doctor(const DoctorArgs& args, const Console& console);

/// Tells of an error on stderr, and in the reports that were asked for.
void report_error(const Console& console, const std::exception& error);

}  // namespace fleet
