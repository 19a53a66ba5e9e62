#pragma once

#include <map>

#include "cli/commands/coordinator.hpp"
#include "cli/project/project.hpp"
#include "shared/base/json.hpp"

namespace fleet {

/// What every bisection does: it runs commits of a range, and tells what came of it. The good one is number 0.
class CommitSearch {
 public:
  /// `overrides` come before those of the command line.
  CommitSearch(const BisectArgs& args, const Console& console, Coordinator& coordinator, Strings overrides = {});

  std::size_t last() const { return commits_.size() - 1; }
  /// Its id, shortened.
  std::string name(std::size_t commit) const;
  /// A commit whose config is refused gives a run without cells, unless it is the first that is run.
  RunReport run(std::size_t commit, const Selection& selection, std::optional<std::size_t> base = std::nullopt);

  void say(const std::string& line) const;
  /// Adds to what --json prints.
  void note(const Json& members) { report_.update(members); }

  // These end the search, and return the exit code.

  /// `deed` is such as "made f slower". If commits lie between the two, none is blamed, since they `could_not` so.
  int blame(std::size_t good, std::size_t bad, const std::string& deed, const std::string& could_not);
  int give_up(const std::string& reason);

 private:
  const BaseChoice& uploaded(std::size_t commit);
  int finish(RunStatus status, const std::string& reason);

  const BisectArgs& args_;
  const Console& console_;
  Coordinator& coordinator_;
  Strings overrides_;
  Project project_;
  Strings commits_;
  std::map<std::size_t, BaseChoice> uploaded_;
  Json report_{{"commit", nullptr}, {"suspects", Json::array()}, {"runs", Json::array()}};
};

}  // namespace fleet
