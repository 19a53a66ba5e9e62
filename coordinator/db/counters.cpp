#include "coordinator/db/counters.hpp"

#include <spdlog/spdlog.h>

#include "shared/base/names.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {
namespace {

struct Counters : Metrics {
  Counters() {
    declare_counter("fleet_cells_total", "Cells that got a result after they were queued, by status");
    declare_counter("fleet_runs_total", "Runs that finished, by verdict");
    declare_counter("fleet_lost_leases_total", "Agents that stopped answering");
    declare_counter("fleet_device_faults_total", "Attempts that a machine spoiled or lost, by its device's arch");
    declare_counter("fleet_http_errors_total", "Requests that were refused or failed, by status code");
    declare_counter("fleet_gpu_seconds_total", "For how long cards were held, by their arch and by what went on");
    declare_counter("fleet_reused_cells_total", "Cells whose verdict was that of an earlier run");
    declare_counter("fleet_reuse_misses_total", "Failures in runs of everything that reuse would have passed over");
    declare_histogram("fleet_queue_wait_seconds", "From a run's submission until a device takes cells of an arch",
                      work_buckets());
    declare_histogram("fleet_cell_duration_seconds", "What a cell took, without its waits, by its device's arch",
                      work_buckets());
    declare_histogram("fleet_run_duration_seconds", "From a run's submission to its verdict", work_buckets());
    declare_histogram("fleet_database_transaction_seconds", "What a committed transaction took",
                      {0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10});
    // A rate misses the first event of a series that did not start at 0.
    for (const char* name : {"fleet_lost_leases_total", "fleet_reused_cells_total", "fleet_reuse_misses_total"})
      add(name, 0);
    for (const char* code : {"500", "503"}) add("fleet_http_errors_total", 0, {{"code", code}});
    for (const char* status : {"passed", "failed", "incomplete"}) add("fleet_runs_total", 0, {{"status", status}});
    for (const std::string& status : all_names<CellStatus>()) {
      if (is_final(parse_name<CellStatus>("status", status))) add("fleet_cells_total", 0, {{"status", status}});
    }
  }
};

}  // namespace

Metrics& counters() {
  static Counters all;
  return all;
}

void count_on_commit(Transaction& transaction, const char* name, double value, const Labels& labels) {
  transaction.after_commit([=] { counters().add(name, value, labels); });
}

void log_on_commit(Transaction& transaction, LogIds ids, const std::string& message) {
  transaction.after_commit([=] {
    const LogContext context(ids);
    spdlog::info("{}", printable(message));
  });
}

}  // namespace fleet
