#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "shared/protocol/runs.hpp"

namespace fleet {

constexpr int kExitPassed = 0;
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitIncomplete = 3;

/// Every command's arguments. Each reads those that it declares.
struct Options {
  std::string directory = ".";
  Selection selection;
  Strings overrides;
  bool json = false;
  std::string junit;
  std::string sarif;
  std::string save;
  bool detach = false;
  bool follow = false;
  bool local = false;
  bool untrusted = false;
  std::string pool;
  std::optional<std::int64_t> run;
  std::string forget;
  std::string drain;
  std::string resume;
  bool invite = false;
  std::string priority;
  std::string agent;
  Ailment ailment;
  std::int64_t quarantine = 0;
  std::string actor;
  std::string action;
  std::optional<std::int64_t> before;
  std::string html;
  int port = 0;
  bool no_browser = false;
  std::optional<std::string> base;
  std::optional<std::string> baseline;
  std::optional<std::string> branch;
  std::optional<std::string> project;
  std::string good;
  std::string bad;
  Strings base_files;
  Strings head_files;
  std::string side = "head";
  int limit = 100;
  bool replace = false;
  std::stop_token stop;
};

// Each returns the exit code, and throws InputError for bad usage or a bad config.

int run_locally(const Options& options);
int submit(const Options& options);
int reproduce(const Options& options);
int rerun(const Options& options);

int show_status(const Options& options);
int show_logs(const Options& options);
int show_artifacts(const Options& options);
int cancel(const Options& options);
int show_agents(const Options& options);
int list_quarantines(const Options& options);
int add_quarantine(const Options& options);
int release_quarantine(const Options& options);
int show_audit(const Options& options);
int open_dashboard(const Options& options);
int write_report(const Options& options);

int compare_files(const Options& options);
int show_timings(const Options& options);
int show_history(const Options& options);
int bisect(const Options& options);
int list_baselines(const Options& options);
int pin_baseline(const Options& options);
int delete_baseline(const Options& options);

int lint(const Options& options);
int check(const Options& options);
int show_plan(const Options& options);
int init(const Options& options);
int doctor(const Options& options);

/// Tells of an error on stderr, and in the reports that were asked for.
void report_error(const Options& options, const std::exception& error);

}  // namespace fleet
