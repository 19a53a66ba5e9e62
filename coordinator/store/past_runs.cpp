#include "coordinator/store/past_runs.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"

namespace fleet {
namespace {

/// Each may bring a row for every past run.
constexpr std::size_t kCellsTracedAtOnce = 200;
/// Most failures are young, so the commits are read in stretches that grow by this factor.
constexpr std::size_t kGrowthOfStretches = 4;

}  // namespace

PastRuns::PastRuns(Transaction& transaction, std::int64_t run, const std::string& past)
    : transaction_(transaction), run_(run) {
  std::map<std::string, std::size_t> commits;
  for (const Row& row : transaction.run("views.past_runs", {past})) {
    const std::int64_t id = order_.emplace_back(row.integer("id"));
    runs_[id] = {
        {.commit = commits.emplace(row.text("commit"), commits.size()).first->second,
         .run = id,
         .rerun_of = json_column<std::optional<std::int64_t>>(row, "rerun_of")},
        {.run = id, .commit = row.text("commit"), .branch = row.text("branch"), .created_at = row.text("created_at")}};
  }
  commits_ = commits.size();
}

std::vector<PastResult> PastRuns::list_results(std::int64_t cell, std::size_t most) const {
  Results results;
  std::vector<Result>& own = results[cell];
  read(order_, results, false);
  own.resize(std::min(own.size(), most));
  return {own.begin(), own.end()};
}

std::map<std::int64_t, RedSince> PastRuns::find_red_since(const std::vector<std::int64_t>& cells) const {
  std::map<std::int64_t, RedSince> found;
  for (auto next = cells.begin(); next != cells.end();) {
    Results open;
    while (next != cells.end() && open.size() < kCellsTracedAtOnce) open.try_emplace(*next++);
    for (std::size_t from = 0, to = kGrowthOfStretches; !open.empty(); from = to, to *= kGrowthOfStretches) {
      std::vector<std::int64_t> stretch;
      for (const auto& [id, run] : runs_) {
        if (run.verdict.commit >= from && run.verdict.commit < to) stretch.push_back(id);
      }
      read(stretch, open, true);
      // Nothing before a commit that passed can change the answer.
      std::erase_if(open, [&](const auto& entry) {
        const auto has_passed = [](const CommitVerdict& each) { return is_pass(each.status); };
        if (to < commits_ && std::ranges::none_of(judge(entry.second), has_passed)) return false;
        if (std::optional<RedSince> since = red_since(entry.second)) found[entry.first] = std::move(*since);
        return true;
      });
    }
  }
  return found;
}

void PastRuns::read(const std::vector<std::int64_t>& runs, Results& results, bool only_telling) const {
  std::vector<std::int64_t> cells;
  cells.reserve(results.size());
  for (const auto& entry : results) cells.push_back(entry.first);
  for (const Row& row : transaction_.run("views.past_cells", {cells, runs})) {
    if (only_telling && row.boolean("says_nothing")) continue;
    Result& result = results.at(row.integer("id"))
                         .emplace_back(Result{runs_.at(row.integer("run")).result, row.boolean("fails_at_base")});
    result.cell = row.integer("cell");
    result.status = row.named<CellStatus>("status");
  }
}

std::vector<CommitVerdict> PastRuns::judge(const std::vector<Result>& results) const {
  std::vector<RunVerdict> verdicts;
  verdicts.reserve(results.size());
  for (const PastResult& each : results) verdicts.emplace_back(runs_.at(each.run).verdict).status = each.status;
  return judge_commits(std::move(verdicts));
}

std::optional<RedSince> PastRuns::red_since(const std::vector<Result>& results) const {
  const auto own = std::ranges::find(results, run_, &PastResult::run);
  if (own != results.end() && (is_pass(own->status) || results.size() == 1)) return std::nullopt;
  const std::optional<RedSpell> spell = find_red_spell(judge(results));
  if (!spell) return std::nullopt;
  const Result& first = *std::ranges::find(results, spell->first.run, &PastResult::run);
  RedSince since{static_cast<const PastResult&>(first)};
  // What its base shares began before it.
  if (spell->last_pass && !first.fails_at_base) since.last_passed = runs_.at(spell->last_pass->run).result.commit;
  return since;
}

}  // namespace fleet
