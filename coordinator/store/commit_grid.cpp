#include "coordinator/store/commit_grid.hpp"

#include <fmt/core.h>

#include <map>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/breaks.hpp"

namespace fleet {
namespace {

struct OpPast {
  std::vector<RunVerdict> runs;
  bool is_removed = false;
};

/// As text, since a grid has tens of thousands of verdicts.
std::string write_grid_row(const std::string& name, OpPast past, const Json& commits) {
  const std::vector<CommitVerdict> judged = judge_commits(std::move(past.runs));
  Strings verdicts(commits.size(), "null");
  for (const CommitVerdict& each : judged) {
    verdicts[each.commit] =
        fmt::format(R"({{"status":"{}","run":{},"is_break":{}}})", name_of(each.status), each.run, each.is_break);
  }
  Json since;
  if (const auto spell = find_red_spell(judged); spell && !past.is_removed) {
    since = commits.at(spell->first.commit);
    since["run"] = spell->first.run;
    since["last_passed"] = spell->last_pass ? commits.at(spell->last_pass->commit).at("commit") : Json();
  }
  return fmt::format(R"({{"op":{},"is_removed":{},"since":{},"verdicts":[{}]}})", json_param(name), past.is_removed,
                     dump_json(since), join(verdicts, ","));
}

}  // namespace

std::string write_grid(Transaction& transaction, const GridChoice& choice) {
  Strings runs;
  Json commits = Json::array();
  std::map<std::string, OpPast> pasts;
  // Several configs may share a project's name, and none speaks for another's ops.
  std::map<std::string, Strings> declared;
  for (const Row& row :
       transaction.run("views.grid", {choice.project, choice.branch, choice.commits, choice.repository})) {
    const Json run = Json::parse(runs.emplace_back(row.text("run")));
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
  Strings ops;
  for (auto& [name, past] : pasts) ops.push_back(write_grid_row(name, std::move(past), commits));
  return fmt::format(R"({{"runs":[{}],"commits":{},"ops":[{}]}})"
                     "\n",
                     join(runs, ","), dump_json(commits), join(ops, ","));
}

}  // namespace fleet
