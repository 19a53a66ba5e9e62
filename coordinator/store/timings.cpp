#include "coordinator/store/timings.hpp"

#include <fmt/core.h>

#include <set>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/run_reports.hpp"
#include "shared/config/benchmark.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kMostObservations = 200'000;

auto identity_of(const Series& series) {
  return std::tie(series.op, series.dtype, series.benchmark, series.product, series.branch);
}

}  // namespace

void validate(const std::vector<Recording>& recordings) {
  std::set<std::pair<Side, std::string>> seen;
  for (const Recording& recording : recordings) {
    require_min_effect("a recording's min_effect", recording.min_effect);
    if (!are_times(recording.processes)) throw InputError("a recording needs processes, each with positive times");
    if (!seen.emplace(recording.side, recording.name).second) throw InputError("a benchmark is recorded twice");
  }
}

void store_recordings(Transaction& transaction, std::int64_t cell, const std::vector<Recording>& recordings) {
  for (const Recording& recording : recordings) {
    Json facts = recording;
    Json samples;
    for (const char* bulky : {"processes", "card_states"}) {
      samples[bulky] = std::move(facts[bulky]);
      facts.erase(bulky);
    }
    transaction.run("timings.add", {cell, recording.side, recording.name, summarise(recording.processes).median,
                                    dump_json(facts), dump_json(samples)});
  }
  if (!recordings.empty()) transaction.run("timings.file", {cell});
}

Json load_timings(Transaction& transaction, std::int64_t run, Side side, std::optional<std::int64_t> cell) {
  require_run(transaction, run);
  Json benchmarks = Json::array();
  for (const Row& row : transaction.run("timings.of_run", {run, side, cell})) {
    Json entry = json_column<Json>(row, "facts");
    const std::string benchmark = entry.at("name");
    entry.update(json_column<Json>(row, "samples"));
    entry.update({{"name", join({row.text("op"), row.text("dtype"), row.text("arch"), benchmark}, " ")},
                  {"unit", "us"},
                  {"op", row.text("op")},
                  {"dtype", row.text("dtype")},
                  {"arch", row.text("arch")},
                  {"benchmark", benchmark}});
    benchmarks.push_back(std::move(entry));
  }
  return {{"benchmarks", benchmarks}};
}

std::vector<ObservedSeries> load_history(Transaction& transaction, const HistoryFilter& filter) {
  const Rows rows =
      transaction.run("timings.history", {filter.project, filter.branch, filter.op, filter.dtype, filter.benchmark,
                                          filter.limit + 1, kMostObservations + 1, filter.skip, filter.repository});
  if (std::ssize(rows) > kMostObservations)
    throw InputError(fmt::format("that history has more than {} points; ask for one op or branch", kMostObservations));
  std::vector<ObservedSeries> all;
  for (const Row& row : rows) {
    Series series{row.text("op"), parse_dtype(row.text("dtype")), row.text("name"), row.text("product"),
                  row.text("branch")};
    if (all.empty() || identity_of(all.back().series) != identity_of(series)) all.push_back({std::move(series)});
    auto facts = json_column<Recording>(row, "facts");
    all.back().min_effect = facts.min_effect;
    all.back().observations.push_back({row.text("commit"), row.integer("run"), row.real("median"), facts.definition,
                                       std::move(facts.platform), facts.timer, facts.timer_version, row.integer("cell"),
                                       row.integer("committed_at")});
  }
  for (ObservedSeries& each : all) {
    each.series.has_earlier = std::ssize(each.observations) > filter.limit;
    if (each.series.has_earlier) each.observations.erase(each.observations.begin());
  }
  return all;
}

}  // namespace fleet
