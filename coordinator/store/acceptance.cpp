#include "coordinator/store/acceptance.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {

Regressions regressions_of(Transaction& transaction, std::int64_t run) {
  return json_column<Regressions>(transaction.run("runs.regressions", {run}).at(0), "regressions");
}

void add_regressions(Regressions& known, const Regressions& more) {
  for (const Regression& each : more) {
    if (std::ranges::count(known, each) == 0) known.push_back(each);
  }
}

void require_seen(Transaction& transaction, std::int64_t run, std::optional<std::int64_t> revision) {
  if (revision && !transaction.run("runs.regressed_after", {run, *revision}).empty())
    throw HttpError(409, "another regression has appeared; look at it, and accept again");
}

bool are_accepted(const CellResult& result, const Regressions& accepted) {
  const auto reaches = [&](const std::optional<std::string>& benchmark, std::optional<double> size) {
    return std::ranges::any_of(
        accepted, [&](const Regression& each) { return each.benchmark == benchmark && each.size >= size; });
  };
  const auto is_covered = [&](const BenchmarkResult& benchmark) {
    if (benchmark.verdict != SpeedVerdict::slower) return true;
    const double at_least = benchmark.interval ? (*benchmark.interval)[0] : benchmark.change.value_or(0);
    return reaches(benchmark.name, ((1 + at_least) / (1 + benchmark.min_effect)) - 1);
  };
  // A kernel that adds in no fixed order errs a little differently each time.
  constexpr double kErrorSlack = 1.25;
  const bool is_less_accurate = result.accuracy && result.accuracy->regressed;
  // The regression hides that the cell would be incomplete without it.
  const auto is_open = [](const BenchmarkResult& benchmark) { return !benchmark.head || benchmark.looks_slower; };
  if (std::ranges::any_of(result.benchmarks, is_open) || (result.survey && result.survey->falls_short)) return false;
  return !accepted.empty() && std::ranges::all_of(result.benchmarks, is_covered) &&
         (!is_less_accurate || reaches(std::nullopt, result.worst_error.value_or(0) / kErrorSlack));
}

}  // namespace fleet
