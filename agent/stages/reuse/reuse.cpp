#include "agent/stages/reuse/reuse.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/stages/reuse/footprints.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Otherwise the run wants something that only running gives, or a secret's value may have changed.
bool is_only_a_verdict(const OpSpec& op, const RunSettings& settings) {
  const auto* suite = op.as<SuiteSpec>();
  const bool has_timings = suite != nullptr ? !suite->timings.empty() || suite->task : !op.benchmark.cases.empty();
  return (!has_timings || settings.benchmarks.skip) && (suite == nullptr || suite->artifacts.empty()) &&
         settings.sanitizers.empty() && settings.profilers.empty() && settings.only_case.empty() &&
         settings.only_tests.empty() && op.secrets.empty();
}

}  // namespace

Reuse::Reuse(const Shard& shard, const CellAssignment& assignment, const Cell& cell, const Workshop& workshop)
    : shard_(shard),
      cell_(cell),
      workshop_(workshop),
      is_possible_(is_only_a_verdict(cell.op, shard.settings)),
      setup_(is_possible_ ? describe_setup(cell, assignment.earlier_failures, workshop.host) : ""),
      began_at_(Seconds(std::chrono::system_clock::now().time_since_epoch()).count()) {}

const std::vector<Holding>& Reuse::look_back() {
  if (holdings_) return *holdings_;
  try {
    const Json question{
        {"setup", setup_}, {"op", cell_.op.name}, {"dtype", cell_.dtype}, {"arch", cell_.at.device.arch}};
    precedents_ = workshop_.ask("/precedents", question).get<Precedents>();
    // An op's accuracy is judged against the base's.
    const bool is_compared = shard_.base && !cell_.op.is<SuiteSpec>();
    std::erase_if(precedents_.cells, [&](const Precedent& each) {
      return each.barred.contains("") ||
             (is_compared && each.snapshot != shard_.base->snapshot && each.base != shard_.base->snapshot);
    });
    return holdings_.emplace(compare_precedents(precedents_.cells, cell_, shard_.snapshot, workshop_));
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    cell_.at.log.remark(std::string("nothing can be reused: ") + error.what());
    return holdings_.emplace();
  }
}

std::optional<CellResult> Reuse::find_whole() {
  for (const Holding& holding : look_back()) {
    const Precedent& precedent = *holding.precedent;
    if (!holding.units.contains("") || !precedent.barred.empty() || precedent.result.status != CellStatus::passed)
      continue;
    CellResult result = precedent.result;
    result.reused_from = precedent.run;
    for (TestResult& test : result.tests) test.reused_from = precedent.run;
    result.seconds = 0;
    result.accuracy.reset();
    result.grade.reset();
    if (result.survey) result.survey->order = FileOrder::unknown;
    return result;
  }
  return std::nullopt;
}

std::optional<Footprint> Reuse::record(std::vector<ReuseUnit> units, bool was_seen, bool has_collected) const {
  if (!is_possible_ || !cell_.workspace->opens || cell_.at.ledger->is_unsteady) return std::nullopt;
  Footprint footprint = take_footprint(cell_, was_seen, workshop_.host);
  if (!has_collected) footprint.late_modules = footprint.modules;
  footprint.setup = setup_;
  footprint.began_at = began_at_;
  footprint.has_collected = has_collected;
  footprint.units = std::move(units);
  return footprint;
}

void note_misses(int count, CellResult& result) {
  result.missed_by_reuse = count;
  if (count > 0)
    result.notes.push_back(
        fmt::format("reuse would have missed {}", count_of(static_cast<std::size_t>(count), "failure")));
}

}  // namespace fleet
