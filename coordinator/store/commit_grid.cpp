#include "coordinator/store/commit_grid.hpp"

#include <map>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/breaks.hpp"

namespace fleet {
namespace {

struct OpPast {
  std::vector<RunVerdict> runs;
  bool is_removed = false;
};

Json describe_op(const std::string& name, OpPast past, const Json& commits) {
  const std::vector<CommitVerdict> judged = judge_commits(std::move(past.runs));
  Json verdicts(commits.size(), Json());
  for (const CommitVerdict& each : judged)
    verdicts[each.commit] = {{"status", each.status}, {"run", each.run}, {"is_break", each.is_break}};
  Json since;
  if (const auto spell = find_red_spell(judged); spell && !past.is_removed) {
    since = commits.at(spell->first.commit);
    since["run"] = spell->first.run;
    since["last_passed"] = spell->last_pass ? commits.at(spell->last_pass->commit).at("commit") : Json();
  }
  return {{"op", name}, {"is_removed", past.is_removed}, {"since", since}, {"verdicts", std::move(verdicts)}};
}

}  // namespace

Json load_grid(Transaction& transaction, const GridChoice& choice) {
  Json runs = Json::array();
  Json commits = Json::array();
  std::map<std::string, OpPast> pasts;
  // Several configs may share a project's name, and none speaks for another's ops.
  std::map<std::string, Strings> declared;
  for (const Row& row :
       transaction.run("views.grid", {choice.project, choice.branch, choice.commits, choice.repository})) {
    const Json& run = runs.emplace_back(json_column<Json>(row, "run"));
    if (commits.empty() || commits.back().at("commit") != run.at("commit"))
      commits.push_back(
          {{"commit", run.at("commit")}, {"committed_at", run.at("committed_at")}, {"run", run.at("id")}});
    if (row.field("declared_ops")) declared.emplace(row.text("config"), json_column<Strings>(row, "declared_ops"));
    const auto latest = declared.find(row.text("config"));
    RunVerdict verdict{.commit = commits.size() - 1,
                       .run = run.at("id").get<std::int64_t>(),
                       .rerun_of = run.at("rerun_of").get<std::optional<std::int64_t>>(),
                       .narrowing = run.at("narrowing").get<std::string>()};
    for (const auto& item : run.at("ops").items()) {
      OpPast& past = pasts[item.key()];
      if (past.runs.empty()) past.is_removed = latest != declared.end() && !contains(latest->second, item.key());
      verdict.status = item.value().get<CellStatus>();
      past.runs.push_back(verdict);
    }
  }
  Json ops = Json::array();
  for (auto& [name, past] : pasts) ops.push_back(describe_op(name, std::move(past), commits));
  return {{"runs", std::move(runs)}, {"commits", std::move(commits)}, {"ops", std::move(ops)}};
}

}  // namespace fleet
